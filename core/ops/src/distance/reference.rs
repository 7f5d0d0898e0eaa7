//! Distances and their gradients, computed plainly in f64.

use gemcut_runtime::{DType, Dims, Expected, Inputs, Reference, Sample};

use super::call::{CdistArgs, CdistBackwardArgs, last_two};

pub(super) fn forward(inputs: &Inputs) -> Reference<'_> {
    let CdistArgs { x1, x2, p } = inputs.args.read();
    // Below 1, the root magnifies the sum's error by 1/p. A count is exact.
    let relative = if p == 0.0 { 0.0 } else { relative_tolerance(x1.dtype()) / p.min(1.0) };
    let [x1, x2] = [x1, x2].map(|arg| &inputs[arg]);
    Box::new(move |_, index| {
        let distance = distance(x1, x2, index, p);
        Expected::within(distance, relative * distance)
    })
}

pub(super) fn backward(inputs: &Inputs) -> Reference<'_> {
    let CdistBackwardArgs { grad, x1, x2, p, cdist, .. } = inputs.args.read();
    let [grad, x1, x2, distances] = [grad, x1, x2, cdist].map(|arg| &inputs[arg]);
    let dtype = grad.layout().dtype();
    let shape = grad.layout().shape();
    let rank = shape.len();
    // A half type's given distances are too imprecise to use, so they are recomputed, with their own error.
    let accumulator = dtype.accumulator();
    let distance = move |pair: &[usize]| match dtype == accumulator {
        true => distances.at(pair).to_f64(),
        false => accumulator.round(distance(x1, x2, pair, p).into()).to_f64(),
    };
    let ratio_error = if dtype == accumulator { 4.0 * dtype.epsilon() } else { relative_tolerance(dtype) };
    let magnified = if p.is_finite() { p * ratio_error } else { 0.0 };
    Box::new(move |side, index| {
        // The distances that this element took part in: fixed where its own rows say so, and free elsewhere.
        let own_shape = [x1, x2][side].layout().shape();
        let fixed = |dim: usize| match (dim + index.len()).checked_sub(rank) {
            _ if dim >= rank - 2 => (dim == rank - 2 + side).then(|| index[index.len() - 2]),
            own => own.filter(|&own| own_shape[own] != 1).map(|own| index[own]),
        };
        let count: usize = (0..rank).filter(|&dim| fixed(dim).is_none()).map(|dim| shape[dim]).product();
        let (mut sum, mut magnitude) = (0.0, 0.0);
        for mut rest in 0..count {
            let mut next = |size: usize| {
                let digit = rest % size;
                rest /= size;
                digit
            };
            let pair: Dims = (0..rank).map(|dim| fixed(dim).unwrap_or_else(|| next(shape[dim]))).collect();
            let d = difference(x1, x2, &pair, index[index.len() - 1]) * [1.0, -1.0][side];
            let term = term(grad.at(&pair).to_f64(), d, distance(&pair), p, accumulator);
            sum += term;
            magnitude += term.abs();
        }
        // A term that is too small for the accumulator may be lost.
        let lost = count as f64 * if dtype == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        Expected::within(sum, (relative_tolerance(dtype) + magnified) * magnitude + lost)
    })
}

/// One pair's share of a gradient: `grad` times the slope of its distance along the difference `d`.
fn term(grad: f64, d: f64, distance: f64, p: f64, accumulator: DType) -> f64 {
    let sign = if d == 0.0 { 0.0 } else { d.signum() };
    let ratio = d.abs() / distance;
    match p {
        0.0 => 0.0,
        1.0 => grad * sign,
        f64::INFINITY => grad * sign * f64::from(u8::from(accumulator.round(d.abs().into()).to_f64() == distance)),
        _ if distance == 0.0 => 0.0,
        _ if ratio == 0.0 => grad * 0.0,
        _ => grad * (if p > 2.0 && ratio > 1.0 { 1.0 } else { ratio }).powf(p - 1.0).copysign(d),
    }
}

pub(crate) fn relative_tolerance(dtype: DType) -> f64 {
    if dtype == DType::F64 { 1e-12 } else { 1e-5 }
}

/// Feature `k` of the difference between the two rows whose distance is at `index`.
fn difference(x1: &Sample, x2: &Sample, index: &[usize], k: usize) -> f64 {
    let feature = |points: &Sample, row: usize| {
        points.broadcast_at(&index[..index.len() - 2].iter().copied().chain([row, k]).collect::<Dims>())
    };
    let [i, j] = last_two(index);
    feature(x1, i) - feature(x2, j)
}

/// The distance at `index` of `cdist`'s output.
pub(super) fn distance(x1: &Sample, x2: &Sample, index: &[usize], p: f64) -> f64 {
    let features = last_two(x1.layout().shape())[1];
    norm((0..features).map(|k| difference(x1, x2, index, k)), p)
}

pub(crate) fn norm(values: impl Iterator<Item = f64>, p: f64) -> f64 {
    let gaps: Vec<f64> = values.map(f64::abs).collect();
    let largest = gaps.iter().copied().fold(0.0, f64::max);
    if gaps.iter().any(|gap| gap.is_nan()) {
        f64::NAN
    } else if p == 0.0 {
        gaps.iter().filter(|&&gap| gap != 0.0).count() as f64
    } else if largest == 0.0 || largest.is_infinite() || p.is_infinite() {
        largest
    } else {
        let sum: f64 = gaps.chunks(1024).map(|part| part.iter().map(|gap| (gap / largest).powf(p)).sum::<f64>()).sum();
        largest * sum.powf(1.0 / p)
    }
}
