//! The functions that float formulas may call, beyond those that `math_f64.rs` and `math_f32.rs` each define.

/// Defines them for the type `$T`. `math_float.cuh` has the same in C++.
macro_rules! functions {
    ($T:ident) => {
        pub const ZERO: $T = 0.0;
        pub const INF: $T = $T::INFINITY;
        pub const NOT_A_NUMBER: $T = $T::NAN;
        pub use std::$T::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E, PI};

        super::math_float::inlined! { $T;
            abs(x) = x.abs();
            sqrt(x) = x.sqrt();
            floor(x) = x.floor();
            ceil(x) = x.ceil();
            trunc(x) = x.trunc();
            rint(x) = x.round_ties_even();
            copysign(x, y) = x.copysign(y);
            fmod(x, y) = x % y;
            hypot(x, y) = x.hypot(y);
            asin(x) = x.asin();
            acos(x) = x.acos();
            atan(x) = x.atan();
            atan2(x, y) = x.atan2(y);
            sinh(x) = x.sinh();
            cosh(x) = x.cosh();
            asinh(x) = libm::Libm::<$T>::asinh(x);
            acosh(x) = if x < 1.0 { NOT_A_NUMBER } else { libm::Libm::<$T>::acosh(x) };
            atanh(x) = libm::Libm::<$T>::atanh(x);
            erfc(x) = libm::Libm::<$T>::erfc(x);
            lgamma(x) = libm::Libm::<$T>::lgamma(x);
        }

        super::math_float::derived! { $T;
            rsqrt(x) = 1.0 / sqrt(x);
            pick(mask, x, y) = select(mask != 0.0, x, y);
            maximum(x, y) = select(x < y || is_nan(y), y, x);
            minimum(x, y) = select(y < x || is_nan(y), y, x);
            gap(x, y) = select(x == y, 0.0, abs(x - y));
            lerp(x, y, weight) = select(abs(weight) < 0.5, x + weight * (y - x), y - (y - x) * (1.0 - weight));
            logit(x) = log(x / (1.0 - x));
            sigmoid(x) = {
                let exponential = exp(-abs(x));
                select(x < 0.0, exponential, 1.0) / (1.0 + exponential)
            };
            silu_slope(x) = sigmoid(x) * (1.0 + x * (1.0 - sigmoid(x)));
            normal_below(x) = 0.5 * (1.0 + erf(x * FRAC_1_SQRT_2));
            gelu_slope(x) = normal_below(x) + x * exp(-0.5 * x * x) * (0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2);
            gelu_odds(x) = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * x * (1.0 + 0.044715 * x * x);
            gelu_tanh_slope(x) = {
                let odds_slope = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (1.0 + 3.0 * 0.044715 * x * x);
                sigmoid(gelu_odds(x)) * (1.0 + x * sigmoid(-gelu_odds(x)) * odds_slope)
            };
            divide_toward_zero(x, y) = trunc(x / y);
            modulo(x, y) = select(x % y != 0.0 && (x % y < 0.0) != (y < 0.0), x % y + y, x % y);
            // As Python does it, so that the quotient and `modulo` agree.
            divide_down(x, y) = {
                let quotient = rint((x - x % y) / y - truth(x % y != 0.0 && (x % y < 0.0) != (y < 0.0)));
                select(y == 0.0, x / y, select(quotient == 0.0, copysign(0.0, x / y), quotient))
            };
        }

        super::special::functions!($T);

        #[inline(always)]
        pub fn select(condition: bool, x: $T, y: $T) -> $T {
            if condition { x } else { y }
        }

        #[inline(always)]
        pub fn truth(condition: bool) -> $T {
            select(condition, 1.0, 0.0)
        }

        #[inline(always)]
        pub fn is_nan(x: $T) -> bool {
            x.is_nan()
        }
    };
}

/// Functions of one type that take their caller's instruction set.
macro_rules! inlined {
    ($T:ty; $($name:ident($($operand:ident),*) = $body:expr;)*) => {$(
        #[inline(always)]
        pub fn $name($($operand: $T),*) -> $T {
            $body
        }
    )*};
}

/// The same for functions that are formulas of the others, whose texts an expression is built from.
macro_rules! derived {
    ($T:ty; $($name:ident($($operand:ident),*) = $body:expr;)*) => {
        super::math_float::inlined! { $T; $($name($($operand),*) = $body;)* }

        #[allow(dead_code)]
        pub(crate) const DERIVED: &[(&str, &[&str], &str)] =
            &[$((stringify!($name), &[$(stringify!($operand)),*], stringify!($body))),*];
    };
}

pub(super) use {derived, functions, inlined};
