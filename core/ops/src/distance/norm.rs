//! The kinds of p that get their own arithmetic.

use gemcut_runtime::{DType, Error, Kernel, Result};

/// How `|d|^p` is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    /// p = 0: counts the features that differ.
    Count,
    /// p = 1.
    One,
    /// p = 2.
    Two,
    /// p = infinity: the largest difference.
    Largest,
    /// An integer p from 3 to 16, by squaring.
    Integer(u32),
    /// This integer and a half, by squaring and one square root.
    Half(u32),
    /// Any other p above 1, through a logarithm.
    General,
    /// Any p between 0 and 1, where even a subnormal difference counts.
    Fraction,
}

/// A checked p.
#[derive(Clone, Copy, Debug)]
pub struct Norm {
    /// Capped where a larger one changes no result, so that f32 can hold it.
    pub p: f64,
    /// Its kind.
    pub power: Power,
}

impl Norm {
    pub(crate) fn new(p: f64) -> Result<Self> {
        let power = match p {
            0.0 => Power::Count,
            1.0 => Power::One,
            2.0 => Power::Two,
            f64::INFINITY => Power::Largest,
            3.0..=16.0 if p.fract() == 0.0 => Power::Integer(p as u32),
            1.5 | 2.5 | 3.5 => Power::Half(p as u32),
            1.0.. => Power::General,
            0.0.. => Power::Fraction,
            _ => return Err(Error::invalid("p", format!("must be from 0 to infinity, got {p}"))),
        };
        Ok(Self { p: p.clamp(1e-30, 1e30), power })
    }

    /// The sums of `features` powers that are accurate. Outside them a power may have overflowed or underflowed,
    /// or a logarithm was too large to be precise, and the pair is recomputed, scaled by its largest difference.
    pub fn safe_sums(self, features: usize, accumulator: DType) -> [f64; 2] {
        let (smallest, largest) = match accumulator {
            DType::F64 => (f64::MIN_POSITIVE, f64::MAX),
            _ => (f32::MIN_POSITIVE.into(), f32::MAX.into()),
        };
        let lowest = features as f64 * smallest / accumulator.epsilon();
        match self.power {
            Power::Count | Power::One | Power::Largest => [0.0, largest],
            Power::General => [lowest.max((-20.0 * self.p).exp2()), largest.min((20.0 * self.p).exp2())],
            _ => [lowest, largest],
        }
    }

    /// The cap on `|d| / distance` in a gradient. Rounding can push it past 1, which a large p would magnify.
    pub fn ratio_limit(self) -> f64 {
        if self.p > 2.0 { 1.0 } else { f64::INFINITY }
    }

    /// Gives a kernel what `norm.cuh` needs.
    pub(super) fn declare(self, kernel: &mut Kernel<'_>, dtype: DType) {
        let (kind, integer_part) = match self.power {
            Power::Count => (0, 0),
            Power::One => (1, 0),
            Power::Two => (2, 0),
            Power::Largest => (3, 0),
            Power::Integer(n) => (4, n),
            Power::Half(n) => (5, n),
            Power::General => (6, 0),
            Power::Fraction => (7, 0),
        };
        kernel.alias("T", dtype).alias("Acc", dtype.accumulator());
        kernel.constant("NORM", kind).constant("INTEGER_PART", integer_part as usize);
        kernel.number("power", dtype.accumulator(), self.p.into());
    }
}
