//! The conformance cases of `attention`.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, OutputForm, Value};

const F32: DType = DType::F32;

/// A batch of 2, in which 4 heads of the query share 2 of the key and the value.
fn tensors(dtype: DType, [queries, keys]: [usize; 2], [key_size, value_size]: [usize; 2]) -> [Input; 3] {
    let query = Input::new(dtype, &[2, 4, queries, key_size]).filled(|draw| 6.0 * draw.uniform());
    [query, Input::new(dtype, &[2, 2, keys, key_size]), Input::new(dtype, &[2, 2, keys, value_size])]
}

fn case(name: &str, tensors: [Input; 3], mask: Option<Input>, is_causal: bool) -> Case {
    let case = Case::new(format!("{}/{name}", tensors[0].dtype));
    let case = tensors.into_iter().fold(case, Case::tensor);
    match mask {
        Some(mask) => case.tensor(mask),
        None => case.value(Value::None),
    }
    .value(Value::Bool(is_causal))
}

fn additive(dtype: DType, shape: &[usize], hidden: f64) -> Input {
    Input::new(dtype, shape).filled(move |draw| if draw.bits % 3 == 0 { hidden } else { 3.0 * draw.uniform() })
}

pub(super) fn attention() -> Vec<Case> {
    let usual = |dtype| tensors(dtype, [3, 37], [16, 16]);
    let plain = |name: &str, tensors| case(name, tensors, None, false);
    let mut cases: Vec<_> =
        DType::FLOATS.iter().map(|&dtype| plain("usual", usual(dtype)).effort(Effort::Quick)).collect();
    for sizes in [[1, 1], [0, 4], [7, 5], [24, 40], [80, 6], [256, 256]] {
        cases.push(plain(&format!("sizes={}x{}", sizes[0], sizes[1]), tensors(F32, [1, 11], sizes)));
    }
    for lengths in [[5, 5], [3, 9], [6, 2], [2, 0], [0, 3]] {
        let name = format!("causal/{}x{}", lengths[0], lengths[1]);
        cases.push(case(&name, tensors(F32, lengths, [16, 16]), None, true));
    }
    for &arrangement in &Arrangement::ALL[1..] {
        let mask = Input::new(DType::Bool, &[2, 4, 3, 37]).arranged(arrangement);
        let case = case(&arrangement.name(), usual(F32).map(|input| input.arranged(arrangement)), Some(mask), false);
        cases.push(if arrangement == Arrangement::Expanded {
            case
        } else {
            case.outputs(OutputForm::Given(arrangement))
        });
    }
    let masked = |name, dtype, mask| case(name, usual(dtype), Some(mask), false);
    let no_second_row = Input::new(DType::Bool, &[3, 1]).filled(|draw| (draw.index[0] != 1).into());
    // As in a cache that is not yet full.
    let [query, key, value] = usual(F32);
    let unwritten = |input: Input| input.filled(|draw| if draw.index[2] < 20 { draw.uniform() } else { f64::NAN });
    let cache = || [query.clone(), unwritten(key.clone()), unwritten(value.clone())];
    let written = Input::new(DType::Bool, &[37]).filled(|draw| (draw.index[0] < 20).into());
    let other = |shape: &[usize]| Input::new(F32, shape);
    cases.extend([
        masked("row-with-no-key", DType::BF16, no_second_row).effort(Effort::Quick),
        masked("additive", F32, additive(F32, &[2, 1, 3, 37], f64::NEG_INFINITY)),
        masked("additive-lowest", F32, additive(F32, &[2, 1, 1, 37], f32::MIN.into())),
        masked("additive", DType::F16, additive(DType::F16, &[4, 3, 37], -65504.0)),
        masked("additive-f32", DType::BF16, additive(F32, &[3, 37], f64::NEG_INFINITY)),
        case("causal-and-masked", usual(F32), Some(Input::new(DType::Bool, &[2, 1, 1, 37])), true),
        case("hidden-nan", cache(), Some(written), false),
        plain("seen-nan", [query.clone(), unwritten(key.clone()), value.clone()]),
        plain("large-scores", usual(F32)).value(Value::Float(30.0)),
        plain("decoding", tensors(DType::BF16, [1, 300], [128, 128])),
        plain("sweep", tensors(F32, [1, 150], [16, 16])).sweep_heuristics(),
        plain("refused/integers", usual(DType::I32)).refused("query"),
        plain("refused/rank", [other(&[4, 3, 16]), key.clone(), value.clone()]).refused("query"),
        plain("refused/heads", [other(&[2, 3, 3, 16]), key.clone(), value.clone()]).refused("key"),
        plain("refused/size", [other(&[2, 4, 3, 8]), key.clone(), value.clone()]).refused("key"),
        plain("refused/length", [query.clone(), key.clone(), other(&[2, 2, 36, 16])]).refused("value"),
        masked("refused/mask-shape", F32, other(&[3, 36])).refused("mask"),
        masked("refused/mask-dtype", F32, Input::new(DType::I32, &[3, 37])).refused("mask"),
    ]);
    cases
}
