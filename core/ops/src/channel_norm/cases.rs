//! The conformance cases of the ops, which are the same calls.

use gemcut_runtime::DType::{BF16, F16, F32, F64, I32};
use gemcut_runtime::{Arrangement, Case, CaseArg, DType, Effort, Input, OutputForm, Value};

use super::call::Kind;
use crate::common::{channels_last, name_of};
use crate::indexing::cases::{changed, reshaped};

/// A group norm has 2 groups. A batch norm is in training.
fn case(kind: Kind, what: &str, input: Input, parameters: DType) -> Case {
    let is_batch = matches!(kind, Kind::Batch | Kind::BatchRelu | Kind::BatchBackward);
    let (batch, channels) = (input.shape[0], input.shape.get(1).copied().unwrap_or(1));
    let vector = || Input::new(parameters, &[channels]);
    let statistic = || if is_batch { vector() } else { Input::new(parameters, &[batch, 2]) };
    let positive = || statistic().filled(|draw| 1.5 + draw.uniform());
    let case = Case::new(format!("{}/{what}", name_of(&input))).tensor(input.clone());
    match kind {
        Kind::BatchRelu => {
            self::case(Kind::Batch, what, input.clone(), parameters).value(Value::None).value(Value::None).tensor(input)
        }
        Kind::Batch => case
            .tensor(vector())
            .tensor(vector())
            .tensor(vector())
            .tensor(positive())
            .value(true.into())
            .value(0.25.into()),
        Kind::BatchBackward => [input, vector(), vector(), positive(), vector(), positive()]
            .into_iter()
            .fold(case, Case::tensor)
            .value(true.into()),
        Kind::Group => case.value(Value::Int(2)).tensor(vector()).tensor(vector()),
        Kind::GroupBackward => {
            case.tensor(input).value(Value::Int(2)).tensor(statistic()).tensor(positive()).tensor(vector())
        }
    }
}

pub(super) fn cases(kind: Kind) -> Vec<Case> {
    let plain = |dtype, shape: &[usize]| case(kind, "plain", Input::new(dtype, shape), dtype);
    let last = |dtype, shape: &[usize]| case(kind, "channels-last", channels_last(Input::new(dtype, shape)), dtype);
    let in_turn = |case| changed(case, "in-turn", 0, |input| input).pin("channel_norm", "USE", 0);
    let usual = || plain(F32, &[3, 6, 4, 5]);
    let with = |name: &str, changes: &[(usize, Value<'static>)]| {
        let mut case = changed(usual(), name, 0, |input| input);
        changes.iter().for_each(|&(position, value)| case.args[position] = CaseArg::Plain(value));
        case
    };
    let filled = |what, fill: fn(f64, &[usize]) -> f64| {
        case(kind, what, Input::new(F32, &[2, 4, 600]).filled(move |draw| fill(draw.uniform(), draw.index)), F32)
    };
    let mut cases = vec![
        usual().effort(Effort::Quick),
        in_turn(usual()),
        case(kind, "f32-weights", channels_last(Input::new(BF16, &[3, 16, 9, 7])), F32).effort(Effort::Quick),
        plain(F16, &[2, 4, 3, 8]),
        plain(F64, &[2, 4, 5]),
        plain(F32, &[700, 8]),
        last(F32, &[2, 72, 3, 5, 4]),
        last(F32, &[2, 6, 50, 31]),
        in_turn(plain(F32, &[2, 2, 4400])),
        changed(usual(), "out", 0, |input| input).outputs(OutputForm::Given(Arrangement::Sliced)),
        plain(I32, &[2, 4, 3]).refused("input"),
        plain(F32, &[4]).refused("input"),
        plain(F32, &[2, 4, 0]).refused("input"),
    ];
    let hard = [
        filled("far-from-zero", |value, _| 1000.0 + value),
        filled("constant", |_, index| index[1] as f64 / 3.0),
        filled("first-is-far", |value, index| if index[0] + index[2] == 0 { 1e4 } else { value }),
        filled("nan", |value, index| if index == [0, 1, 77] { f64::NAN } else { value }),
    ];
    cases.extend(hard.into_iter().flat_map(|case| [case.clone(), in_turn(case)]));
    for arrangement in [Arrangement::Sliced, Arrangement::Expanded, Arrangement::Reversed] {
        let change = |case, position: usize| {
            changed(case, &format!("{position}-{}", arrangement.name()), position, |input| input.arranged(arrangement))
        };
        cases.extend([change(usual(), 0), change(usual(), if kind == Kind::GroupBackward { 5 } else { 2 })]);
    }
    let short = |position| changed(usual(), "short", position, |input| reshaped(input, F32, &[5]));
    cases.extend(match kind {
        Kind::Batch => vec![
            with("running", &[(5, false.into())]),
            with("bare", &[1, 2, 3, 4].map(|position| (position, Value::None))),
            with("in-place", &[]).outputs(OutputForm::Updated),
            last(F32, &[2, 8, 9, 10]).sweep_heuristics(),
            with("no-statistics", &[(3, Value::None), (5, false.into())]).refused("running_mean"),
            short(4).refused("running_var"),
        ],
        Kind::BatchRelu => vec![
            with("running", &[(5, false.into())]),
            with("no-addend", &[(9, Value::None)]),
            in_turn(with("no-addend", &[(9, Value::None)])),
            changed(usual(), "sliced-addend", 9, |input| input.arranged(Arrangement::Sliced)),
            short(9).refused("addend"),
        ],
        Kind::BatchBackward => vec![
            with("running", &[(7, false.into())]),
            with("weight-alone", &[]).value(Value::None).ints(&[0, 1, 0]),
            with("no-statistics", &[(6, Value::None)]).refused("rstd"),
            short(0).refused("grad_output"),
        ],
        Kind::Group => vec![
            with("bare", &[(2, Value::None), (3, Value::None)]),
            plain(F32, &[2, 4, 900]).sweep_heuristics(),
            with("groups", &[(1, Value::Int(4))]).refused("num_groups"),
            short(2).refused("weight"),
        ],
        Kind::GroupBackward => vec![
            with("input-alone", &[(5, Value::None)]).ints(&[1, 0, 0]),
            plain(F32, &[0, 4, 3]),
            short(3).refused("mean"),
        ],
    });
    cases
}
