//! Special functions, by series that serve f32 and f64 alike. `special.cuh` has the same in C++.

macro_rules! functions {
    ($T:ident) => {
        /// The Bernoulli numbers B2, B4 and so on.
        const BERNOULLI: [$T; 8] =
            [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0, -3617.0 / 510.0];

        /// Reflected, then raised by its recurrence until the asymptotic series is exact.
        pub fn digamma(x: $T) -> $T {
            if x <= 0.0 && x == floor(x) {
                return select(x == 0.0, copysign(INF, -x), NOT_A_NUMBER);
            }
            let offset = x - rint(x);
            let (mut sum, mut x) =
                if x < 0.0 { (-PI * sin(PI * (0.5 - abs(offset))) / sin(PI * offset), 1.0 - x) } else { (0.0, x) };
            while x < 10.0 {
                (sum, x) = (sum - 1.0 / x, x + 1.0);
            }
            let tail = (0..8).rev().fold(0.0, |tail, k| (tail + BERNOULLI[k] / (2 * k + 2) as $T) / (x * x));
            sum + log(x) - 0.5 / x - tail
        }

        /// Hurwitz's, by the Euler-Maclaurin formula.
        pub fn zeta(s: $T, q: $T) -> $T {
            if s == 1.0 || s > 1.0 && q <= 0.0 && q == floor(q) {
                return INF;
            }
            if s < 1.0 || q <= 0.0 && s != floor(s) {
                return NOT_A_NUMBER;
            }
            // The terms below -4096 are each next to nothing, and are left to the integral.
            let first = select(q < -4096.0, q - floor(q) - 4096.0, q);
            let skipped = select(q < first, (pow(first - 0.5, 1.0 - s) - pow(q - 0.5, 1.0 - s)) / (1.0 - s), 0.0);
            let terms = 12 + select(first < 0.0, -first, 0.0) as i32;
            let (end, sum) = (first + terms as $T, (0..terms).rev().map(|k| pow(first + k as $T, -s)).sum::<$T>());
            if pow(end, -s) == 0.0 {
                return sum + skipped + select(end == INF, 0.0, pow(end, 1.0 - s) / (s - 1.0));
            }
            let (mut tail, mut term) = (end / (s - 1.0) + 0.5, s / (2.0 * end));
            for (k, bernoulli) in (1..9).map(|k| k as $T).zip(BERNOULLI) {
                tail += bernoulli * term;
                term *= (s + 2.0 * k - 1.0) / end * (s + 2.0 * k) / end / ((2.0 * k + 1.0) * (2.0 * k + 2.0));
            }
            sum + skipped + tail * pow(end, -s)
        }

        /// `exp(x * x) * erfc(x)`: directly, with the square in two exact parts, or far out by a continued fraction.
        pub fn erfcx(x: $T) -> $T {
            let head = floor(maximum(x, -32.0) * 64.0) / 64.0;
            match x < 8.0 {
                true => exp(head * head) * select(x < -32.0, 1.0, exp((x - head) * (x + head))) * erfc(x),
                false => 0.5 * FRAC_2_SQRT_PI / (1..=16).rev().fold(x, |rest, k| x + 0.5 * k as $T / rest),
            }
        }

        /// The inverse of `erf` at `x`, where `rest` is `1 - |x|`. Newton's method starts from Winitzki's estimate.
        pub fn erf_inverse(x: $T, rest: $T) -> $T {
            if rest == 0.0 {
                return copysign(INF, x);
            }
            let logarithm = log(rest) + log1p(abs(x));
            let middle = 4.33 + 0.5 * logarithm;
            let mut y =
                select(abs(x) < 0.5, abs(x) / FRAC_2_SQRT_PI, sqrt(sqrt(middle * middle - logarithm / 0.147) - middle));
            for _ in 0..5 {
                let step = if abs(x) < 0.5 {
                    (abs(x) - erf(y)) * exp(y * y)
                } else {
                    (log(erfcx(y)) - y * y - log(rest)) * erfcx(y)
                };
                y += step / FRAC_2_SQRT_PI;
            }
            copysign(y, x)
        }

        /// The modified Bessel function of order 0 or 1, times `exp(-|x|)`: by its power series, or its asymptotic one.
        pub fn scaled_bessel_i(order: $T, x: $T) -> $T {
            let (size, terms) = (abs(x), (1..=36).rev().map(|k| k as $T));
            let value = if size < 20.0 {
                let sum = terms.fold(1.0, |sum, k| 1.0 + sum * (0.5 * size / k) * (0.5 * size / (k + order)));
                sum * select(order == 0.0, 1.0, 0.5 * size) * exp(-size)
            } else {
                let sum = terms.fold(1.0, |sum, k| {
                    1.0 + sum * ((2.0 * k - 1.0) * (2.0 * k - 1.0) - 4.0 * order) / (8.0 * k) / size
                });
                sum * rsqrt(size) * rsqrt(2.0 * PI)
            };
            select(order == 0.0, value, copysign(value, x))
        }
    };
}

pub(super) use functions;
