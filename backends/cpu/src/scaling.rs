//! Sums of squares and other powers leave a float's range long before their results do. The rare row whose sum is out
//! of range is summed again, divided by a scale near its dominant element.

use std::ops::RangeInclusive;

use gemcut_runtime::DType;

/// The sums of powers in `dtype` that have neither overflowed nor lost anything to underflow.
pub(crate) fn safe_sums(dtype: DType) -> RangeInclusive<f64> {
    if dtype == DType::F64 { 1e-270..=f64::MAX } else { 1e-21..=f32::MAX.into() }
}

/// A power of two near `magnitude`, which is positive. It and its reciprocal are normal in `dtype`.
pub(crate) fn scale_for(magnitude: f64, dtype: DType) -> f64 {
    let smallest = dtype.smallest_subnormal() / dtype.epsilon();
    f64::from_bits(magnitude.clamp(smallest, 1.0 / smallest).to_bits() >> 52 << 52)
}
