//! Vector math that the SIMD library lacks. Everything is inlined, so that it takes its caller's instruction set.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, SimdFloatElement};
use gemcut_runtime::Element;

/// The widest vector of `A` at level `S`.
pub(crate) type Vector<A, S> = <A as SimdFloatElement>::Native<S>;

/// A type in which arithmetic is done.
pub(crate) trait Real: SimdFloatElement + Element {
    const SMALLEST_NORMAL: Self;

    /// `x^p` for `x` that is not negative.
    fn pow<S: Simd>(simd: S, x: Vector<Self, S>, p: Self) -> Vector<Self, S>;

    /// The same for one value, to full precision.
    fn powf(self, p: Self) -> Self;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        Self::from_scalar(value.into())
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self.to_scalar().to_f64()
    }
}

impl Real for f64 {
    const SMALLEST_NORMAL: Self = Self::MIN_POSITIVE;

    #[inline(always)]
    fn pow<S: Simd>(simd: S, x: S::f64s, p: f64) -> S::f64s {
        S::f64s::from_fn(simd, |lane| x[lane].powf(p))
    }

    fn powf(self, p: Self) -> Self {
        self.powf(p)
    }
}

impl Real for f32 {
    const SMALLEST_NORMAL: Self = Self::MIN_POSITIVE;

    #[inline(always)]
    fn pow<S: Simd>(simd: S, x: S::f32s, p: f32) -> S::f32s {
        let subnormal = x.simd_lt(Self::MIN_POSITIVE);
        let logarithm = log2(simd, subnormal.select(x * 16_777_216.0, x));
        let power = exp2(simd, subnormal.select(logarithm - 24.0, logarithm) * p);
        (x.simd_gt(0.0) & x.is_finite()).select(power, x)
    }

    fn powf(self, p: Self) -> Self {
        self.powf(p)
    }
}

/// Evaluates a polynomial, given from its highest coefficient down.
#[inline(always)]
pub(crate) fn polynomial<S: Simd, const N: usize>(simd: S, x: S::f32s, coefficients: [f32; N]) -> S::f32s {
    let mut sum = S::f32s::splat(simd, coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// For positive normal `x`: splits off the exponent, then sums the series of artanh on [1/√2, √2).
#[inline(always)]
pub(crate) fn log2<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let bits: S::i32s = x.bitcast();
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa: S::f32s = (bits - (exponent << 23)).bitcast();
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    const SCALE: f32 = 2.0 * std::f32::consts::LOG2_E;
    polynomial(simd, s * s, [SCALE / 7.0, SCALE / 5.0, SCALE / 3.0, SCALE]).mul_add(s, exponent.to_float::<S::f32s>())
}

/// Splits off the nearest integer, and sums the series of exp on the rest. It is 0 below 2^-126.5 and infinite
/// from 2^127.5.
#[inline(always)]
fn exp2<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let x = x.max(-127.0).min(128.0);
    let nearest = x.round_ties_even();
    let scale: S::f32s = ((nearest.to_int::<S::i32s>() + 127) << 23).bitcast();
    let series = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    polynomial(simd, (x - nearest) * std::f32::consts::LN_2, series) * scale
}

/// The cosine and sine of `turns / 2^32` of a full turn. The top bits give the quadrant exactly.
#[inline(always)]
pub(crate) fn cos_sin<S: Simd>(simd: S, turns: S::u32s) -> [S::f32s; 2] {
    let quadrant = (turns + (1 << 29)) >> 30;
    let angle =
        (turns - (quadrant << 30)).cast_signed().to_float::<S::f32s>() * (std::f32::consts::TAU / 4_294_967_296.0);
    let square = angle * angle;
    let cos = polynomial(simd, square, [1.0 / 40320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0]);
    let sin = polynomial(simd, square, [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0]) * angle;
    let (odd, sign) = ((quadrant & 1).simd_eq(1), (quadrant >> 1) << 31);
    [
        S::f32s::from_bits(odd.select(-sin, cos).to_bits() ^ sign),
        S::f32s::from_bits(odd.select(cos, sin).to_bits() ^ sign),
    ]
}

/// Does nothing but f32 multiply-adds for a few milliseconds, for the benchmark's ceiling, and says how many.
pub fn multiply_adds() -> usize {
    const CHAINS: usize = 12;
    const ROUNDS: usize = 1 << 21;
    #[inline(always)]
    fn spin<S: Simd>(simd: S) -> usize {
        let mut sums = std::hint::black_box([S::f32s::splat(simd, 1.0); CHAINS]);
        let zero = std::hint::black_box(S::f32s::splat(simd, 0.0));
        for _ in 0..ROUNDS {
            for sum in &mut sums {
                *sum = sum.mul_add(*sum, zero);
            }
        }
        std::hint::black_box(sums);
        ROUNDS * CHAINS * S::f32s::LEN
    }
    fearless_simd::dispatch!(*crate::simd::LEVEL, simd => spin(simd))
}
