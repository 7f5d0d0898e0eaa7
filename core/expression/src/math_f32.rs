//! What formulas call in f32 on a CPU. Nothing here branches or calls out, so a loop over it becomes vector code.

use std::f32::consts::{LN_2, LOG10_E};
use std::f64::consts as f64_consts;
use std::ops::{Add, Mul};

super::math_float::functions!(f32);

/// Adding it rounds a small number to an integer, which is left in the low bits.
const ROUNDER: f32 = 12_582_912.0;
/// ln 2 in two parts, the first of which has so few bits that a small integer times it is exact.
const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

/// From the highest coefficient down.
#[inline(always)]
fn polynomial<T: Copy + Add<Output = T> + Mul<Output = T>, const N: usize>(x: T, coefficients: [T; N]) -> T {
    let (mut sum, mut next) = (coefficients[0], 1);
    while next < N {
        sum = sum * x + coefficients[next];
        next += 1;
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
    let (rounded, exponent) = nearest(x * LOG2_E);
    (exponent, small_expm1(x - rounded * LN_2_PARTS[0] - rounded * LN_2_PARTS[1]))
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

/// `|x|^y`, in f64, so that a power that f32 can hold comes out exactly.
#[inline(always)]
fn power_of_magnitude(x: f32, y: f32) -> f32 {
    const F64_ROUNDER: f64 = (3_u64 << 51) as f64;
    let bits = f64::from(abs(x)).to_bits();
    let exponent = (bits.wrapping_sub(f64_consts::FRAC_1_SQRT_2.to_bits()) >> 32) as i32 >> 20;
    let mantissa = f64::from_bits(bits.wrapping_sub((exponent as u64) << 52));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let artanh = s * polynomial(s * s, [1.0 / 13.0, 1.0 / 11.0, 1.0 / 9.0, 1.0 / 7.0, 0.2, 1.0 / 3.0, 1.0]);
    let exponent = select(x == 0.0, -INF, select(abs(x) < INF, exponent as f32, abs(x)));
    let doublings = (f64::from(y) * (f64::from(exponent) + artanh * (2.0 * f64_consts::LOG2_E))).clamp(-160.0, 160.0);
    let scale = f64::from_bits((doublings + F64_ROUNDER).to_bits().wrapping_add(1023) << 52);
    let rest = (doublings - (doublings + F64_ROUNDER - F64_ROUNDER)) * f64_consts::LN_2;
    let series = [1.0 / 40320.0, 1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    (polynomial(rest, series) * scale) as f32
}

/// The 32 bits of 2/π from the `start`th, for a `start` below 160 and `word` words on. Selects stand in for a lookup.
#[inline(always)]
fn bits_of_two_over_pi(start: u32, word: usize) -> u64 {
    const WORDS: [u32; 8] =
        [0, 0xa2f9_836e, 0x4e44_1529, 0xfc27_57d1, 0xf534_ddc0, 0xdb62_9599, 0x3c43_9041, 0xfe51_63ab];
    let (mut high, mut low, mut skipped) = (WORDS[word], WORDS[word + 1], 1);
    while skipped < 5 {
        if start >= 32 * skipped as u32 {
            (high, low) = (WORDS[word + skipped], WORDS[word + skipped + 1]);
        }
        skipped += 1;
    }
    (high << (start & 31) | low >> 1 >> (!start & 31)).into()
}

/// `(n, sin r, cos r)`, where `|x| = n π/2 + r`. The fraction of a turn is a product of integers, as in Payne and
/// Hanek's method, so `r` keeps its precision however large `x` is.
#[inline(always)]
fn split_angle(x: f32) -> (u32, f32, f32) {
    let (start, mantissa) =
        ((x.to_bits() >> 23 & 0xff).saturating_sub(120), u64::from(x.to_bits() << 8 >> 8 | 1 << 23));
    let turn = ((mantissa * bits_of_two_over_pi(start, 0)) << 32)
        .wrapping_add(mantissa * bits_of_two_over_pi(start, 1))
        .wrapping_add((mantissa * bits_of_two_over_pi(start, 2)) >> 32);
    let rest = f64::from((turn >> 30) as i32) + f64::from(turn as i32 & 0x3fff_ffff) / f64::from(1 << 30);
    let rest = select(abs(x) < INF, (rest * (f64_consts::FRAC_PI_2 / 4_294_967_296.0)) as f32, NOT_A_NUMBER);
    let (quadrant, r) =
        if abs(x) < 0.75 { (0, abs(x)) } else { (((turn >> 32) as u32).wrapping_add(1 << 29) >> 30, rest) };
    let sin = r + r * r * r * polynomial(r * r, [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0]);
    (quadrant, sin, polynomial(r * r, [-1.0 / 3_628_800.0, 1.0 / 40320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0]))
}

/// The sine of `|x|` and that many quarter turns more.
#[inline(always)]
fn shifted_sine(x: f32, quarters: u32) -> f32 {
    let (quadrant, sin, cos) = split_angle(x);
    let magnitude = select((quadrant + quarters) & 1 == 0, sin, cos);
    select((quadrant + quarters) & 2 == 0, magnitude, -magnitude)
}

super::math_float::inlined! { f32;
    exp2(x) = {
        let x = x.clamp(-152.0, 130.0);
        let (rounded, exponent) = nearest(x);
        scaled(1.0 + small_expm1((x - rounded) * LN_2), exponent)
    };
    expm1(x) = {
        let (exponent, rest) = split_exp(x.clamp(-20.0, 89.0));
        let half = power_of_two(exponent.wrapping_sub(1));
        select(exponent == 0, copysign(rest, x), 2.0 * (half * rest + (half - 0.5)))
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
    pow(x, y) = {
        let (is_integer, is_even) = (trunc(y) == y, trunc(0.5 * y) == 0.5 * y);
        let integer_sign = select(is_even, 1.0, copysign(1.0, x));
        let sign = select(is_integer, integer_sign, select(x < 0.0 && x > -INF, NOT_A_NUMBER, 1.0));
        select(y == 0.0 || x == 1.0 || (x == -1.0 && abs(y) == INF), 1.0, sign * power_of_magnitude(x, y))
    };
    sin(x) = copysign(1.0, x) * shifted_sine(x, 0);
    cos(x) = shifted_sine(x, 1);
    tan(x) = {
        let (quadrant, sin, cos) = split_angle(x);
        copysign(1.0, x) * select(quadrant & 1 == 0, sin, -cos) / select(quadrant & 1 == 0, cos, sin)
    };
    tanh(x) = {
        let grown = expm1(2.0 * abs(x).clamp(0.0, 10.0));
        copysign(grown / (grown + 2.0), x)
    };
    // The Taylor series near zero, and Abramowitz and Stegun's 7.1.26 beyond.
    erf(x) = {
        let series = [
            1.0 / 685_440.0, -1.0 / 75_600.0, 1.0 / 9360.0, -1.0 / 1320.0, 1.0 / 216.0, -1.0 / 42.0,
            0.1, -1.0 / 3.0, 1.0,
        ];
        let t = 1.0 / (1.0 + 0.327_591_1 * abs(x));
        let coefficients = [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6];
        let tail = t * polynomial(t, coefficients) * exp(-x * x);
        select(abs(x) < 0.875, FRAC_2_SQRT_PI * x * polynomial(x * x, series), copysign(1.0 - tail, x))
    };
}

#[cfg(test)]
mod tests {
    use crate::math_f64;

    #[test]
    fn each_function_is_close_over_the_full_range() {
        macro_rules! check {
            ($($name:ident $epsilons:literal),*) => {$(
                for x in (0..=u32::MAX).step_by(20_011).map(f32::from_bits).chain([-0.0]) {
                    let (ours, truth) = (f64::from(super::$name(x)), math_f64::$name(x.into()));
                    assert!(x != 0.0 || ours.to_bits() == truth.to_bits(), "{}({x:?}) is {ours:?}", stringify!($name));
                    let close = (ours - truth).abs() <= $epsilons * f64::from(f32::EPSILON) * truth.abs() + 2e-45;
                    let same = ours as f32 == truth as f32 || (ours.is_nan() && truth.is_nan());
                    assert!(close || same, "{}({x:e}) is {ours:e}, not {truth:e}", stringify!($name));
                }
            )*};
        }
        check!(exp 2.0, exp2 2.0, expm1 2.0, log 2.0, log2 2.0, log10 2.0, log1p 3.0, tanh 3.0, erf 3.0);
        check!(sin 2.0, cos 2.0, tan 3.0);
    }

    #[test]
    fn an_angle_that_is_nearly_a_multiple_of_a_quarter_turn_keeps_its_precision() {
        // The second is the f32 that comes nearest of all.
        for x in [std::f32::consts::PI, 16_367_173.0 * 2_f32.powi(72), 252.898_21, 505.796_42] {
            for (ours, truth) in [(super::sin(x), f64::from(x).sin()), (super::cos(x), f64::from(x).cos())] {
                assert!((f64::from(ours) / truth - 1.0).abs() <= f64::from(f32::EPSILON), "{x}: {ours}, not {truth}");
            }
        }
    }

    #[test]
    fn a_power_is_the_c_librarys_in_every_corner_and_exact_where_it_can_be() {
        let corners =
            [0.0, 1e-45, 1e-39, 0.5, 1.0, 2.0, 3.0, 4.0, 10.0, 16_777_215.0, f32::MAX, f32::INFINITY, f32::NAN];
        let spread = (0..0x7f80_0000).step_by(9_000_011).map(f32::from_bits);
        let near_one = (-40..40).map(|step| 1.0 + step as f32 / 64.0 / 7.0);
        let values: Vec<f32> = corners.into_iter().chain(spread).chain(near_one).flat_map(|x| [x, -x]).collect();
        for (x, y) in values.iter().flat_map(|&x| values.iter().map(move |&y| (x, y))) {
            let (ours, truth) = (super::pow(x, y), math_f64::pow(x.into(), y.into()));
            let ulps = if f64::from(truth as f32) == truth { 0 } else { 1 };
            let close = ours.to_bits().abs_diff((truth as f32).to_bits()) <= ulps;
            assert!(close || (ours.is_nan() && truth.is_nan()), "{x:e} to the {y:e} is {ours:e}, not {truth:e}");
        }
    }
}
