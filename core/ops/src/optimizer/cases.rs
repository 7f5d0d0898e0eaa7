//! The conformance cases of the optimisers.

use gemcut_runtime::DType::{BF16, F32, F64, I32};
use gemcut_runtime::{Arrangement, Case, CaseArg, DType, Effort, Input, OutputForm, Value};

use super::call::{Entry, SETTINGS};

fn single(value: f64) -> Input {
    Input::new(F32, &[]).filled(move |_| value)
}

pub(super) fn cases(entry: Entry) -> Vec<Case> {
    let make = |name: &str, params: &[Input], flags: bool| {
        let numbers = [0.05.into(), 0.1.into(), flags.into(), Value::None, Value::None, 0.8.into(), 0.25.into()];
        let last: [Value<'_>; 2] = [if entry.is_adam { 1e-3.into() } else { flags.into() }, flags.into()];
        let mut case = numbers.into_iter().chain(last).fold(Case::new(name), Case::value);
        for (number, param) in params.iter().enumerate() {
            for list in entry.lists {
                let is_square = list.ends_with("_sq");
                case = case.tensor(
                    param.clone().filled(move |draw| if is_square { draw.uniform().abs() } else { draw.uniform() }),
                );
            }
            case = if entry.is_adam { case.tensor(single(1.0 + 40.0 * number as f64)) } else { case };
        }
        case.outputs(OutputForm::Updated)
    };
    let usual = |dtype: DType| [&[3, 5][..], &[], &[2, 1100]].map(|shape| Input::new(dtype, shape));
    let with = |name: &str, changes: &[(usize, Input)]| {
        let mut case = make(name, &usual(F32), false);
        changes.iter().for_each(|(position, input)| case.args[*position] = CaseArg::Tensor(input.clone()));
        case
    };
    let scaled = |name, found_inf| with(name, &[(0, single(0.5)), (3, single(4.0)), (4, single(found_inf))]);
    let mut cases = vec![
        make("f32", &usual(F32), false).effort(Effort::Quick),
        make("f32/flags", &usual(F32), true).outputs(OutputForm::Inferred),
        make("misaligned", &usual(F32).map(|input| input.arranged(Arrangement::Misaligned)), false),
        make("sliced", &usual(F32).map(|input| input.arranged(Arrangement::Sliced))[..1], true),
        scaled("scaled", 0.0),
        scaled("overflowed", 1.0),
        make("refused/integers", &usual(I32), false).refused("param"),
        with("refused/shape", &[(SETTINGS + 1, Input::new(F32, &[5, 3]))]).refused("grad"),
        with("refused/rates", &[(0, Input::new(F32, &[2]))]).refused("lr"),
    ];
    if entry.name == "fused_adam" {
        cases.extend([
            make("bf16", &usual(BF16), false),
            make("f64", &usual(F64), true),
            make("many", &(1..90).map(|length| Input::new(F32, &[length])).collect::<Vec<_>>(), false),
            make("swept", &usual(F32), false).sweep_heuristics(),
        ]);
    }
    cases
}
