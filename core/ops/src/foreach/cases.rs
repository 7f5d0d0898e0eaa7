//! The conformance cases. The formulas have their own, so most ops here take one list, and `addcmul` stands for all in hard ones.

use gemcut_runtime::DType::{BF16, F16, F32, F64, I32};
use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, OutputForm, Value};

use super::call::Foreach;
use crate::pointwise::Role;

/// An empty tensor, a small one, and some with whole chunks and a rest.
const SHAPES: [&[usize]; 4] = [&[3, 5], &[0], &[2, 2100], &[4096]];

fn inputs(dtype: DType) -> Vec<Input> {
    SHAPES.iter().map(|shape| Input::new(dtype, shape)).collect()
}

pub(super) fn cases(op: Foreach) -> Vec<Case> {
    let Some(formula) = op.formula else { return reductions(op) };
    // Each operand is a number if `other` gives none.
    let case = |name: &str, inputs: Vec<Input>, other: &dyn Fn(&Input) -> Option<Input>| {
        let mut case = Case::new(name);
        for (number, input) in inputs.iter().enumerate() {
            case = case.tensor(input.clone());
            for &(_, role, _) in &formula.operands[1..] {
                case = match other(input).filter(|_| role == Role::Value) {
                    Some(tensor) => case.tensor(tensor),
                    None => case.value(Value::Int(number as i64 + 2)),
                };
            }
        }
        case
    };
    let same = |input: &Input| Some(input.clone());
    let mut cases = vec![case("f32", inputs(F32), &same).outputs(OutputForm::Updated)];
    if op.inner != "addcmul" {
        return cases;
    }
    let arranged = |arrangement| inputs(F32).into_iter().map(|input| input.arranged(arrangement)).collect();
    cases.extend([
        case("bf16", inputs(BF16), &same).effort(Effort::Quick),
        case("mixed", [inputs(F64), inputs(F16), inputs(I32)].concat(), &same),
        case("numbers", inputs(F32), &|_| None),
        case("one-value", inputs(F32), &|_| Some(Input::new(F32, &[]))),
        case("many", (1..150).map(|length| Input::new(F32, &[length])).collect(), &same).outputs(OutputForm::Updated),
        case("swept", inputs(F32), &same).sweep_heuristics(),
        case("refused/shape", inputs(F32), &|_| Some(Input::new(F32, &[7]))).refused("tensor1"),
        case("refused/length", inputs(F32), &same).tensor(Input::new(F32, &[7])).refused("value"),
    ]);
    for arrangement in [Arrangement::Misaligned, Arrangement::Transposed, Arrangement::Sliced, Arrangement::Reversed] {
        cases.push(case(&arrangement.name(), arranged(arrangement), &same).outputs(OutputForm::Updated));
    }
    cases
}

fn reductions(op: Foreach) -> Vec<Case> {
    let case = |name: &str, ord: f64, inputs: Vec<Input>| {
        let case = Case::new(format!("{name}/ord={ord}"));
        let case = if op.inner == "amax" { case } else { case.value(Value::Float(ord)).value(Value::None) };
        inputs.into_iter().fold(case, Case::tensor)
    };
    let scaled = |dtype, by: f64| {
        [3, 9001].map(|count| Input::new(dtype, &[count]).filled(move |draw| by * (draw.uniform() - 2.0))).to_vec()
    };
    let with_nan = Input::new(F32, &[70]).filled(|draw| if draw.index[0] == 9 { f64::NAN } else { 1.0 });
    let mut cases = vec![
        case("f32", 2.0, scaled(F32, 1.0)).effort(Effort::Quick),
        case("bf16", 2.0, scaled(BF16, 1.0)),
        case("many", 2.0, (1..150).map(|length| Input::new(F32, &[length])).chain([with_nan]).collect()),
        case("misaligned", 2.0, vec![Input::new(F32, &[9001]).arranged(Arrangement::Misaligned)]),
        case("sliced", 2.0, vec![Input::new(F32, &[5, 6]).arranged(Arrangement::Sliced)]),
        case("refused/empty", f64::INFINITY, inputs(F32)).refused("input"),
    ];
    if op.inner == "vector_norm" {
        cases.extend([1.0, 3.0, f64::INFINITY].map(|ord| case("f32", ord, scaled(F32, 1.0))));
        cases.extend([
            case("huge", 2.0, scaled(F32, 1e30)),
            case("tiny", 2.0, scaled(F32, 1e-30)),
            case("f64", 2.0, inputs(F64)),
            case("swept", 2.0, scaled(F32, 1.0)).sweep_heuristics(),
            case("three-passes", 2.0, vec![Input::new(F32, &[70_000])]).pin("foreach_reduce", "BLOCK", 64).pin(
                "foreach_reduce",
                "ITEMS",
                1,
            ),
        ]);
    }
    cases
}
