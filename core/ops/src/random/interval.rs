//! The bounds of a uniform distribution, as a dtype holds them.

use gemcut_runtime::{DType, Error, Result, bf16, f16};

/// A word stands for `min(fma(fraction, width, from), last)`, worked out in the dtype's accumulator. The fraction is
/// the word's top 24 bits over 2^24, or in f64 the word over 2^32.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    /// The lowest value.
    pub from: f64,
    /// The distance to the upper bound.
    pub width: f64,
    /// The dtype's last value below the upper bound, to which anything that would round up to that is clamped.
    pub last: f64,
}

impl Interval {
    /// Of `[from, to)` in the floating-point `dtype`.
    pub fn new(dtype: DType, from: f64, to: f64) -> Result<Self> {
        let rounded = |name: &str, bound: f64| match dtype.round(bound.into()).to_f64() {
            rounded if rounded.is_finite() => Ok(rounded),
            _ => Err(Error::invalid(name, format!("must be finite in {dtype}, got {bound:?}"))),
        };
        let (low, high) = (rounded("from", from)?, rounded("to", to)?);
        let width = dtype.accumulator().round((high - low).into()).to_f64();
        if to < from || !width.is_finite() {
            return Err(Error::invalid("to", format!("must be a finite distance above `from`, {from:?}, got {to:?}")));
        }
        Ok(Self { from: low, width, last: below(dtype, high).max(low) })
    }

    pub(super) fn value(&self, dtype: DType, word: u32) -> f64 {
        let value = match dtype {
            DType::F64 => (f64::from(word) * 0.5f64.powi(32)).mul_add(self.width, self.from),
            _ => ((word >> 8) as f32 * 0.5f32.powi(24)).mul_add(self.width as f32, self.from as f32).into(),
        };
        if value > self.last { self.last } else { value }
    }
}

fn below(dtype: DType, value: f64) -> f64 {
    // A half type's bits are a sign and a magnitude.
    let step = |bits: u16| if value > 0.0 { bits - 1 } else { (bits | 0x8000) + 1 };
    match dtype {
        DType::F16 => f16::from_bits(step(f16::from_f64(value).to_bits())).into(),
        DType::BF16 => bf16::from_bits(step(bf16::from_f64(value).to_bits())).into(),
        DType::F32 => (value as f32).next_down().into(),
        _ => value.next_down(),
    }
}

#[test]
fn the_extreme_words_stay_within_the_bounds() {
    for &dtype in DType::FLOATS {
        for (from, to) in [(0.0, 1.0), (-3.0, 0.0), (-2.0, -1.0), (100.0, 101.0)] {
            let interval = Interval::new(dtype, from, to).unwrap();
            let [first, last] = [0, u32::MAX].map(|word| dtype.round(interval.value(dtype, word).into()).to_f64());
            assert!(first == from && from < last && last < to, "{dtype} [{from}, {to}): {first} to {last}");
        }
    }
}
