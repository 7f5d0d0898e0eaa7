//! The two types that formulas are compiled for.

use std::ops::{Add, Mul, Neg, Sub};

use gemcut_runtime::Element;

pub(crate) trait Real:
    Element + PartialOrd + Into<f64> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    const LOWEST: Self;
    fn of(value: f64) -> Self;
    fn exp(self) -> Self;
    fn recip(self) -> Self;
}

macro_rules! real {
    ($type:ty, $exp:path) => {
        impl Real for $type {
            const LOWEST: Self = Self::MIN;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn exp(self) -> Self {
                $exp(self)
            }

            #[inline(always)]
            fn recip(self) -> Self {
                1.0 / self
            }
        }
    };
}

real!(f32, exp);
real!(f64, f64::exp);

/// It skips what would underflow to zero, which takes many CPUs a hundred cycles, as each masked score would.
#[inline(always)]
fn exp(x: f32) -> f32 {
    let vanishes = x < -104.0;
    let value = gemcut_expression::math_f32::exp(if vanishes { 0.0 } else { x });
    if vanishes { 0.0 } else { value }
}
