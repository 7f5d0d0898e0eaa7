//! The cases of the softmaxes and their gradients.

use gemcut_runtime::{Arrangement, Case, DType, Draw, Effort, Input, OutputForm, Value};

use super::stages::{renamed, short, stages, streamed};
use crate::common::name_of;

fn along(input: Input, dim: i64) -> Case {
    Case::new(format!("{}/dim={dim}", name_of(&input))).tensor(input).value(Value::Int(dim))
}

fn spread(input: Input) -> Input {
    input.filled(|draw| 12.0 * draw.uniform())
}

/// A row of each kind that is apt to go wrong.
fn special_rows(draw: Draw<'_>) -> f64 {
    let (x, masked) = (draw.uniform(), f64::NEG_INFINITY);
    match (draw.index[0], draw.index[1]) {
        (0, _) | (1 | 2, ..500) | (3, 3..) => masked,
        (2, 600) => f64::NAN,
        (4, 300) => f64::INFINITY,
        (5, _) => -1e7 + 3.0 * x,
        (6, _) => 1e30 * x,
        (7, _) => f32::MIN.into(),
        (8, column) => column as f64 / 4.0,
        // The exponentials of the others are subnormal.
        (9, 0) => 0.0,
        (9, _) => -95.0 + 8.0 * x,
        _ => x,
    }
}

pub(crate) fn forward() -> Vec<Case> {
    let mut cases = stages(|input| along(spread(input), -1));
    let special = || renamed(along(Input::new(DType::F32, &[10, 701]).filled(special_rows), 1), "special");
    let f32 = |shape: &[usize], dim| along(Input::new(DType::F32, shape), dim);
    cases.extend([special().effort(Effort::Quick), streamed(special(), 1), streamed(special(), 4)]);
    cases.extend([f32(&[], 0), f32(&[2, 19, 12], 1)]);
    cases.extend(DType::FLOATS.iter().map(|&dtype| short(along(spread(Input::new(dtype, &[301, 33])), 1))));
    // Every tenth column of those rows.
    let thinned = |draw: Draw<'_>| special_rows(Draw::new(&[draw.index[0], draw.index[1] * 10], draw.bits, &[]));
    cases.push(short(renamed(along(Input::new(DType::F32, &[10, 63]).filled(thinned), 1), "special")));
    cases.push(renamed(along(Input::new(DType::F16, &[3, 200]), 1), "upcast").value(Value::DType(DType::F32)));
    cases.extend([
        renamed(f32(&[2, 3], 2), "refused").refused("dim"),
        renamed(f32(&[], i64::MIN), "refused").refused("dim"),
        renamed(f32(&[2, 3], 0), "refused").value(Value::DType(DType::F16)).refused("dtype"),
        renamed(along(Input::new(DType::I32, &[3]), 0), "refused").refused("input"),
    ]);
    cases
}

/// The layouts and sizes, which only the shared kernel has to do with, so that one op's cases serve all.
pub(crate) fn layouts() -> Vec<Case> {
    let input = |shape: &[usize]| spread(Input::new(DType::F32, shape));
    let mut cases = Vec::new();
    for &arrangement in Arrangement::ALL {
        cases.extend([0, 1].map(|dim| along(input(&[12, 72]).arranged(arrangement), dim)));
        if arrangement != Arrangement::Expanded {
            let into = along(input(&[12, 72]), 1).outputs(OutputForm::Given(arrangement));
            cases.push(renamed(into, &format!("out-{}", arrangement.name())));
        }
    }
    cases.extend([1, 2, 3, 4, 5, 31, 32, 33, 64, 65, 66, 127, 1023, 1024].map(|width| along(input(&[37, width]), 1)));
    cases.extend([[1, 4096], [2, 50257], [1, 262_147]].map(|shape| along(input(&shape), 1)));
    cases.extend([[3, 1000], [3000, 3], [600, 40]].map(|shape| along(input(&shape), 0)));
    cases.extend([along(Input::new(DType::BF16, &[11, 77]), 1), along(Input::new(DType::BF16, &[300, 12]), 0)]);
    cases.extend([along(input(&[5, 333]), 1).sweep_heuristics(), along(input(&[2, 150, 12]), 1).sweep_heuristics()]);
    cases.extend([[1501, 3], [99, 127]].map(|shape| short(along(input(&shape), 1)).sweep_heuristics()));
    cases.extend(Arrangement::ALL.iter().map(|&arrangement| short(along(input(&[70, 7]).arranged(arrangement), 1))));
    for (dtype, channels) in [(DType::F32, 64), (DType::BF16, 64), (DType::F32, 77), (DType::F32, 300)] {
        let channels_last =
            Input::new(dtype, &[2, channels, 20]).strided(&[20 * channels as isize, 1, channels as isize], false);
        let case = renamed(along(spread(channels_last), 1), "channels-last");
        cases.push(if channels == 300 { case.sweep_heuristics() } else { case });
    }
    cases.push(streamed(along(input(&[2, 150, 12]), 1), 4));
    cases.push(along(Input::new(DType::F16, &[(1 << 21) + 1, 1024]), 1).effort(Effort::Large));
    cases
}

/// The outputs lie between zero and `farthest`.
pub(crate) fn backward(farthest: f64) -> Vec<Case> {
    let case = |grad: Input, dim: i64| {
        let output = grad.clone().arranged(Arrangement::Contiguous).filled(move |draw| draw.uniform().abs() * farthest);
        Case::new(format!("{}/dim={dim}", name_of(&grad))).tensor(grad).tensor(output).value(Value::Int(dim))
    };
    let f32 = |shape: &[usize]| Input::new(DType::F32, shape);
    let mut cases = stages(|grad| case(grad, -1));
    cases.extend([
        case(f32(&[]), 0),
        case(f32(&[2, 19, 12]), 1),
        case(f32(&[7, 72]).arranged(Arrangement::Transposed), 1),
    ]);
    cases.extend([
        renamed(case(f32(&[3, 200]), 1), "downcast").value(Value::DType(DType::F16)),
        renamed(case(f32(&[3]), 0), "refused").value(Value::DType(DType::F64)).refused("output"),
        renamed(case(f32(&[3]), 1), "refused").refused("dim"),
        Case::new("refused/shape").tensor(f32(&[1])).tensor(f32(&[3])).value(Value::Int(0)).refused("grad_output"),
    ]);
    cases
}
