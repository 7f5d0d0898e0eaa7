//! What the families share.

pub(crate) mod staging;
pub mod strides;
pub mod vector;

use gemcut_runtime::{DType, Error, Result};

/// `reduce_lanes`, for kernels whose threads combine their values.
pub(crate) const LANES_SOURCE: &str = include_str!("kernels/lanes.cuh");

/// `Scaled`, for kernels that sum powers.
pub(crate) const SCALED_SOURCE: &str = include_str!("kernels/scaled.cuh");

pub(crate) fn require_float(name: &str, dtype: DType) -> Result<()> {
    match dtype.is_float() {
        true => Ok(()),
        false => Err(Error::invalid(name, format!("must be f64, f32, f16 or bf16, got {dtype}"))),
    }
}

/// For references: exact enough to judge a sum in f64.
pub(crate) fn compensated_sum(values: impl Iterator<Item = f64>) -> f64 {
    let (total, lost) = values.fold((0.0_f64, 0.0), |(total, lost), x| {
        let (next, taken) = (total + x, total + x - total);
        (next, lost + (total - (next - taken)) + (x - taken))
    });
    if total.is_finite() { total + lost } else { total }
}
