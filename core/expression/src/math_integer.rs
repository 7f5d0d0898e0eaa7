//! What formulas call on integers. `math_integer.cuh` has the same in C++. A quotient or remainder by zero is 0.

use std::num::Wrapping;

/// The type in which integer formulas work.
pub type Integer = Wrapping<i64>;

pub const ZERO: Integer = Wrapping(0);
pub const ONE: Integer = Wrapping(1);

super::math_float::derived! { Integer;
    abs(x) = select(x < ZERO, -x, x);
    floor(x) = x;
    ceil(x) = x;
    trunc(x) = x;
    rint(x) = x;
    pick(mask, x, y) = select(mask != ZERO, x, y);
    maximum(x, y) = select(x < y, y, x);
    minimum(x, y) = select(y < x, y, x);
    modulo(x, y) = fmod(x, y) + y * rounds_up(x, y);
    divide_down(x, y) = divide_toward_zero(x, y) - rounds_up(x, y);
    rounds_up(x, y) = truth(fmod(x, y) != ZERO && (x < ZERO) != (y < ZERO));
    lcm(x, y) = divide_toward_zero(abs(x), gcd(x, y)) * abs(y);
}

super::math_float::inlined! { Integer;
    fmod(x, y) = if y == ZERO { ZERO } else { x % y };
    divide_toward_zero(x, y) = if y == ZERO { ZERO } else { x / y };
    shift_left(x, y) = if y.0 as u64 >= 64 { ZERO } else { x << y.0 as usize };
    shift_right(x, y) = x >> (y.0 as u64).min(63) as usize;
    gcd(x, y) = {
        let (mut a, mut b) = (x.0.unsigned_abs(), y.0.unsigned_abs());
        while b != 0 {
            (a, b) = (b, a % b);
        }
        Wrapping(a as i64)
    };
    pow(x, y) = {
        let (mut result, mut square, mut rest) = (truth(y >= ZERO || abs(x) == ONE), x, y.0.unsigned_abs());
        while rest != 0 {
            result = select(rest & 1 == 1, result * square, result);
            square *= square;
            rest >>= 1;
        }
        result
    };
}

#[inline(always)]
pub fn select(condition: bool, x: Integer, y: Integer) -> Integer {
    if condition { x } else { y }
}

#[inline(always)]
pub fn truth(condition: bool) -> Integer {
    Wrapping(condition.into())
}

#[inline(always)]
pub fn is_nan(_: Integer) -> bool {
    false
}
