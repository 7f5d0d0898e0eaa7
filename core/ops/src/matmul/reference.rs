//! The right answers, in f64, with a bound on each one's rounding.

use gemcut_runtime::{DType, Dims, Expected, Inputs, Reference, ScalarArg};

use super::call::Operands;
use super::table::Entry;
use crate::common::sum_error;
use crate::pointwise::Unary;

/// What truncating an f32 to ten bits of mantissa may lose.
const TF32_EPSILON: f64 = 1.0 / 1024.0;

/// The slope of `gelu`, at its greatest.
const STEEPEST_EPILOGUE: f64 = 1.13;

pub(super) fn reference<'a>(entry: &Entry, inputs: &'a Inputs) -> Reference<'a> {
    let Operands { left, right, addend, alpha, beta, allow_tf32 } = Operands::new(entry, &inputs.args);
    let dtype = left.dtype();
    let last = left.rank() - 1;
    let depth = left.shape()[last];
    let batch_dims = usize::from(last == 2);
    let scale = |scale: Option<ScalarArg>| scale.map_or(1.0, |scale| dtype.accumulator().round(inputs[scale]).to_f64());
    let (alpha, beta) = (scale(alpha), scale(beta));
    let (left, right) = (&inputs[left], &inputs[right]);
    let addend = addend.filter(|_| beta != 0.0).map(|addend| &inputs[addend]);
    let error = relative_error(dtype, depth, allow_tf32);
    let smallest_normal = if dtype == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
    let epilogue = entry.epilogue.map(Unary::named);
    Box::new(move |_, index| {
        let mut in_left: Dims = index[..last].iter().copied().chain([0]).collect();
        let mut in_right: Dims = index[..batch_dims].iter().chain(&[0]).chain(&index[last..]).copied().collect();
        let (mut sum, mut size) = (0.0, 0.0);
        for k in 0..depth {
            (in_left[last], in_right[batch_dims]) = (k, k);
            let term = left.at(&in_left).to_f64() * right.at(&in_right).to_f64();
            sum += term;
            size += term.abs();
        }
        let added = addend.map_or(0.0, |addend| beta * addend.broadcast_at(index));
        let (value, bound) = (alpha * sum + added, error * (alpha.abs() * size + added.abs()) + smallest_normal);
        let Some(epilogue) = epilogue else { return Expected::within(value, bound) };
        let own = 6.0 * dtype.accumulator().epsilon() * value.abs().max(1.0);
        Expected::within(epilogue.of(value), STEEPEST_EPILOGUE * bound + own)
    })
}

/// Relative to the sum of the terms' magnitudes. TF32 is summed as a half type is.
fn relative_error(dtype: DType, depth: usize, allow_tf32: bool) -> f64 {
    match allow_tf32 && dtype == DType::F32 {
        true => sum_error(DType::F16, depth) + 2.0 * TF32_EPSILON,
        false => sum_error(dtype, depth),
    }
}
