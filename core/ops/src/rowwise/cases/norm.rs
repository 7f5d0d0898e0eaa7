//! The cases of the norms and their gradients.

use gemcut_runtime::{Arrangement, Case, DType, Draw, Effort, Input, OutputForm, Value};

use super::stages::{renamed, short, stages, streamed};
use crate::common::name_of;

fn f32(shape: &[usize]) -> Input {
    Input::new(DType::F32, shape)
}

/// A weight or bias for the last `dims` dimensions.
fn parameter(input: &Input, dims: usize) -> Input {
    Input::new(input.dtype, &input.shape[input.shape.len() - dims..])
}

fn normalized(input: &Input, dims: usize) -> Vec<i64> {
    parameter(input, dims).shape.iter().map(|&size| size as i64).collect()
}

/// With no weight yet.
fn bare(input: &Input, dims: usize) -> Case {
    Case::new(format!("{}/dims={dims}", name_of(input))).tensor(input.clone()).ints(&normalized(input, dims))
}

/// A row of each kind that is apt to go wrong.
fn special_rows(draw: Draw<'_>) -> f64 {
    match (draw.index[0], draw.index[1]) {
        (0, _) => 1e6 + draw.uniform(),
        (1, _) => 1234.567,
        (2, _) => 0.0,
        (3, 0) => 1e4,
        (4, 300) => f64::NAN,
        (5, 300) => f64::INFINITY,
        (6, column) => column as f64 - 1e5,
        _ => draw.uniform(),
    }
}

/// Rows whose squares overflow or underflow between ordinary ones, in each stage of the kernel and across rows.
fn extremes(case: impl Fn(Input) -> Case) -> Vec<Case> {
    let rows = |dtype: DType, width: usize| {
        let highest = if dtype == DType::F64 { 1010.0 } else { 127.0 };
        Input::new(dtype, &[12, width]).filled(move |draw| {
            let share = match draw.index[0] {
                row @ ..10 => [1.0, 0.0, 0.8, 0.55, 0.3, -0.3, 0.0, -0.55, -0.8, 0.0][row],
                10 => (draw.bits % 9) as f64 / 10.0,
                _ => f64::from(draw.index[1] == 3) * 0.6,
            };
            draw.uniform() * (highest * share).round().exp2()
        })
    };
    let of = |dtype, width| renamed(case(rows(dtype, width)), "extremes");
    let mut cases = vec![of(DType::F32, 40).effort(Effort::Quick), of(DType::F64, 40), of(DType::BF16, 40)];
    cases.extend([of(DType::F32, 701), streamed(of(DType::F32, 701), 1), streamed(of(DType::F32, 701), 4)]);
    cases.push(short(of(DType::F32, 33)));
    cases.push(renamed(case(rows(DType::F32, 40).arranged(Arrangement::Transposed)), "extremes"));
    cases
}

fn forward(case: impl Fn(Input, usize) -> Case) -> Vec<Case> {
    let mut cases = stages(|input| case(input, 1));
    cases.extend(extremes(|input| case(input, 1)));
    cases.extend(extremes(|input| renamed(case(input, 1), "no-eps").value(Value::Float(0.0))));
    let special = || renamed(case(f32(&[7, 701]).filled(special_rows), 1), "special");
    cases.extend([
        special(),
        streamed(special(), 1),
        streamed(special(), 4),
        case(f32(&[2, 5, 40]), 2),
        case(f32(&[9]), 1),
    ]);
    cases.extend(DType::FLOATS.iter().map(|&dtype| short(case(Input::new(dtype, &[301, 33]), 1))));
    // Every tenth column of those rows.
    let thinned = |draw: Draw<'_>| special_rows(Draw::new(&[draw.index[0], draw.index[1] * 10], draw.bits, &[]));
    cases.extend([
        short(renamed(case(f32(&[7, 127]).filled(thinned), 1), "special")),
        short(renamed(bare(&f32(&[4, 50, 3, 5]), 2), "bare")),
    ]);
    cases.extend([1, 2].map(|dims| case(f32(&[12, 3, 20]).arranged(Arrangement::Transposed), dims)));
    cases.extend([
        renamed(case(f32(&[5, 72]), 1), "out-sliced").outputs(OutputForm::Given(Arrangement::Sliced)),
        renamed(bare(&f32(&[3, 200]), 1), "bare"),
        renamed(bare(&Input::new(DType::BF16, &[3, 200]), 1), "f32-weight").tensor(f32(&[200])),
        case(Input::new(DType::BF16, &[(1 << 19) + 1, 4096]), 1).effort(Effort::Large),
        Case::new("refused/no-dims").tensor(f32(&[3])).ints(&[]).refused("normalized_shape"),
        Case::new("refused/sizes").tensor(f32(&[2, 3])).ints(&[2]).refused("normalized_shape"),
        Case::new("refused/rank").tensor(f32(&[3])).ints(&[1, 3]).refused("normalized_shape"),
        renamed(bare(&f32(&[2, 3]), 1), "refused").tensor(f32(&[1])).refused("weight"),
        renamed(bare(&Input::new(DType::I32, &[3]), 1), "refused").refused("input"),
    ]);
    cases
}

pub(crate) fn layer_norm() -> Vec<Case> {
    let case = |input: Input, dims| bare(&input, dims).tensor(parameter(&input, dims)).tensor(parameter(&input, dims));
    let half_stats =
        case(Input::new(DType::BF16, &[3, 200]), 1).value(Value::Float(0.5)).value(Value::DType(DType::BF16));
    let far = case(Input::new(DType::F64, &[3, 200]).filled(|draw| 1e12 + draw.uniform()), 1);
    forward(case).into_iter().chain([renamed(half_stats, "bf16-stats"), renamed(far, "far")]).collect()
}

pub(crate) fn rms_norm() -> Vec<Case> {
    let case = |input: Input, dims| bare(&input, dims).tensor(parameter(&input, dims));
    forward(case).into_iter().chain([renamed(case(f32(&[3, 200]), 1), "eps").value(Value::Float(0.5))]).collect()
}

pub(crate) fn add_rms_norm() -> Vec<Case> {
    let pair =
        |input: &Input| Case::new(name_of(input)).tensor(input.clone()).tensor(Input::new(input.dtype, &input.shape));
    let case = |input: Input| pair(&input).tensor(parameter(&input, 1)).value(Value::Float(0.01));
    let mut cases = [stages(case), extremes(case)].concat();
    cases.extend([
        case(f32(&[12, 20]).arranged(Arrangement::Transposed)),
        renamed(pair(&f32(&[200])), "bare"),
        renamed(pair(&f32(&[])), "refused").refused("input"),
        Case::new("refused/residual").tensor(f32(&[2, 3])).tensor(f32(&[3])).refused("residual"),
    ]);
    cases
}

/// Those of `layer_norm_backward` if `centred`, and else of `rms_norm_backward`.
pub(crate) fn backward(centred: bool) -> Vec<Case> {
    let bare = |input: &Input, dims: usize| {
        let kept = [&input.shape[..input.shape.len() - dims], &vec![1; dims]].concat();
        let stats = Input::new(input.dtype.accumulator(), &kept);
        let case = Case::new(format!("{}/dims={dims}", name_of(input))).tensor(Input::new(input.dtype, &input.shape));
        let case = case.tensor(input.clone()).ints(&normalized(input, dims));
        if centred { case.tensor(stats.clone()) } else { case }.tensor(stats.filled(|draw| 2.0 + draw.uniform()))
    };
    let case = |input: Input, dims| {
        let case = bare(&input, dims).tensor(parameter(&input, dims));
        if centred { case.tensor(parameter(&input, dims)) } else { case }
    };
    let masked = |mask: &[i64]| {
        renamed(case(f32(&[9, 200]), 1), &mask.iter().map(i64::to_string).collect::<String>()).ints(mask)
    };
    let mut cases = stages(|input| case(input, 1));
    cases.extend([case(f32(&[2, 5, 40]), 2), case(f32(&[9]), 1), streamed(case(f32(&[150, 40]), 1), 4)]);
    cases
        .extend([case(f32(&[72, 20]).arranged(Arrangement::Transposed), 1), renamed(bare(&f32(&[3, 200]), 1), "bare")]);
    let masks: &[&[i64]] = if centred { &[&[1, 0, 0], &[0, 1, 0], &[0, 0, 1], &[0; 3]] } else { &[&[1, 0], &[0, 1]] };
    cases.extend(masks.iter().map(|mask| masked(mask)));
    cases.push(masked(&[1]).refused("output_mask"));
    let flat_stats = Case::new("refused/stats").tensor(f32(&[2, 3])).tensor(f32(&[2, 3])).ints(&[3]).tensor(f32(&[2]));
    cases.push(if centred { flat_stats.tensor(f32(&[2, 1])).refused("mean") } else { flat_stats.refused("rstd") });
    cases
}

pub(crate) fn add_rms_norm_backward() -> Vec<Case> {
    let pair = |sum: &Input| Case::new(name_of(sum)).tensor(sum.clone()).tensor(sum.clone());
    let case = |sum: Input| pair(&sum).tensor(sum.clone()).tensor(parameter(&sum, 1)).value(Value::Float(0.01));
    let mut cases = stages(case);
    let alone = |sum: Input| Case::new(name_of(&sum)).tensor(Input::new(sum.dtype, &sum.shape)).tensor(sum);
    cases.extend(extremes(alone));
    cases.extend([
        renamed(pair(&f32(&[3, 200])), "bare"),
        renamed(case(f32(&[3, 200])), "weight-only").ints(&[0, 1]),
        renamed(pair(&f32(&[2, 3])), "refused").tensor(f32(&[3])).refused("grad_sum"),
    ]);
    cases
}
