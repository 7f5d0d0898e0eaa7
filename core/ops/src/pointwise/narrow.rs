//! What formulas call in f32 on a CPU. Nothing here branches or calls out, so a loop over it becomes vector code.

use std::f32::consts::{LN_2, LOG10_E};

super::real::functions!(f32);

/// Adding it rounds a small number to an integer, which is left in the low bits.
const ROUNDER: f32 = 12_582_912.0;
/// ln 2 in two parts, the first of which has so few bits that a small integer times it is exact.
const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

/// From the highest coefficient down.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let (mut sum, mut next) = (coefficients[0], 1);
    while next < N {
        (sum, next) = (sum * x + coefficients[next], next + 1);
    }
    sum
}

/// The integer nearest to `x`, as a float and as an integer.
#[inline(always)]
fn nearest(x: f32) -> (f32, i32) {
    (x + ROUNDER - ROUNDER, (x + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32)
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits((exponent.wrapping_add(127) << 23) as u32)
}

/// `e^r - 1` for `r` within ln 2 / 2 of zero.
#[inline(always)]
fn small_expm1(r: f32) -> f32 {
    r + r * r * polynomial(r, [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5])
}

/// `(n, e^r - 1)`, where `x = n ln 2 + r`.
#[inline(always)]
fn split_exp(x: f32) -> (i32, f32) {
    let (whole, exponent) = nearest(x * LOG2_E);
    (exponent, small_expm1(x - whole * LN_2_PARTS[0] - whole * LN_2_PARTS[1]))
}

/// In two steps, so that it reaches subnormals and infinity.
#[inline(always)]
fn scaled(x: f32, exponent: i32) -> f32 {
    x * power_of_two(exponent >> 1) * power_of_two(exponent.wrapping_sub(exponent >> 1))
}

/// e to the `x`, within 2 epsilons.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let (exponent, rest) = split_exp(x.clamp(-105.0, 90.0));
    scaled(1.0 + rest, exponent)
}

/// `(n, ln m)`, where `x = 2^n m` and m is from 1/√2 to √2. Zero, infinity and what is negative go in `n`.
#[inline(always)]
fn split_log(x: f32) -> (f32, f32) {
    let subnormal = x < f32::MIN_POSITIVE;
    let bits = select(subnormal, x * 16_777_216.0, x).to_bits() as i32;
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let rest = f32::from_bits(bits.wrapping_sub(exponent << 23) as u32) - 1.0;
    // Twice the series of artanh s, rearranged so that its first term is exact.
    let s = rest / (rest + 2.0);
    let tail = s * s * polynomial(s * s, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0]);
    let exponent = select(x < INF, exponent as f32 - select(subnormal, 24.0, 0.0), x);
    (select(x == 0.0, -INF, select(x < 0.0, NOT_A_NUMBER, exponent)), rest - s * (rest - tail))
}

super::real::inlined! { f32;
    exp2(x) = {
        let x = x.clamp(-152.0, 130.0);
        let (whole, exponent) = nearest(x);
        scaled(1.0 + small_expm1((x - whole) * LN_2), exponent)
    };
    expm1(x) = {
        let (exponent, rest) = split_exp(x.clamp(-20.0, 89.0));
        let half = power_of_two(exponent.wrapping_sub(1));
        select(exponent == 0, rest, 2.0 * (half * rest + (half - 0.5)))
    };
    log(x) = {
        let (exponent, rest) = split_log(x);
        exponent * LN_2 + rest
    };
    log2(x) = {
        let (exponent, rest) = split_log(x);
        exponent + rest * LOG2_E
    };
    log10(x) = log(x) * LOG10_E;
    // The quotient makes up for what the sum lost to rounding.
    log1p(x) = select(1.0 + x == 1.0 || x == INF, x, log(1.0 + x) * (x / (1.0 + x - 1.0)));
    tanh(x) = {
        let grown = expm1(2.0 * abs(x).clamp(0.0, 10.0));
        copysign(grown / (grown + 2.0), x)
    };
    // The Taylor series near zero, and Abramowitz and Stegun's 7.1.26 beyond.
    erf(x) = {
        let series = [1.0 / 685_440.0, -1.0 / 75_600.0, 1.0 / 9360.0, -1.0 / 1320.0, 1.0 / 216.0, -1.0 / 42.0, 0.1, -1.0 / 3.0, 1.0];
        let t = 1.0 / (1.0 + 0.327_591_1 * abs(x));
        let tail = t * polynomial(t, [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6]) * exp(-x * x);
        select(abs(x) < 0.875, FRAC_2_SQRT_PI * x * polynomial(x * x, series), copysign(1.0 - tail, x))
    };
}

#[cfg(test)]
mod tests {
    use super::super::wide;

    #[test]
    fn each_function_is_close_over_the_whole_range() {
        macro_rules! check {
            ($($name:ident $epsilons:literal),*) => {$(
                for x in (0..=u32::MAX).step_by(20_011).map(f32::from_bits) {
                    let (ours, truth) = (f64::from(super::$name(x)), wide::$name(x.into()));
                    let close = (ours - truth).abs() <= $epsilons * f64::from(f32::EPSILON) * truth.abs() + 2e-45;
                    let same = ours as f32 == truth as f32 || (ours.is_nan() && truth.is_nan());
                    assert!(close || same, "{}({x:e}) is {ours:e}, not {truth:e}", stringify!($name));
                }
            )*};
        }
        check!(exp 2.0, exp2 2.0, expm1 2.0, log 2.0, log2 2.0, log10 2.0, log1p 3.0, tanh 3.0, erf 3.0);
    }
}
