//! Every pointwise op.
//!
//! A line gives the number types that the formula is for, the operands and then the run-time settings, the formula
//! and the rule. The formula is compiled as Rust, and parsed for its C++ and its typed expression. So it keeps to
//! operators, float literals, and the functions that `gemcut_expression` and `kernels/math_*.cuh` both define.
//! An operand called `mask` or `condition` is a bool tensor; one that the formula never names only lends its layout.

use super::entry::{Entry, Formulas, Gives, Rule, Takes};

const ANY: Rule = Rule::new(Takes::All, Gives::Promoted);
const NUMBERS: Rule = Rule::new(Takes::Numbers, Gives::Promoted);
const FLOATS: Rule = Rule::new(Takes::Floats, Gives::Promoted);
const BITS: Rule = Rule::new(Takes::Bits, Gives::Promoted);
const INTEGERS: Rule = Rule::new(Takes::Integers, Gives::Promoted);
const TO_FLOAT: Rule = Rule::new(Takes::All, Gives::Float);
const TO_BOOL: Rule = Rule::new(Takes::All, Gives::Bool);
const SPECIAL: Rule = Rule { is_special: true, ..TO_FLOAT };
const MOVES: Rule = Rule::new(Takes::All, Gives::First).moved();

macro_rules! table {
    ($formulas:ident; $($types:ident $name:ident($($value:ident),* $(; $($setting:ident $(= $default:literal)?),*)?)
        = $formula:expr, $rule:expr;)*) => {$({
        let settings: &[_] = &[$($((stringify!($setting), None$(.or(Some($default)))?)),*)?];
        let entry = Entry::new([stringify!($name), stringify!($formula)], &[$(stringify!($value)),*], settings, $rule);
        table!(@$types $formulas, entry, [$($value),* $($(, $setting)*)?], $formula);
    })*};
    (@float $formulas:ident, $entry:ident, $operands:pat, $formula:expr) => {
        $formulas.float(
            &$entry,
            #[inline(always)] |$operands: [f64; _]| { use gemcut_expression::math_f64::*; $formula },
            #[inline(always)] |$operands: [f32; _]| { use gemcut_expression::math_f32::*; $formula },
        )
    };
    (@integer $formulas:ident, $entry:ident, $operands:pat, $formula:expr) => {
        $formulas.integer(&$entry, #[inline(always)] |$operands: [gemcut_expression::math_integer::Integer; _]| { use gemcut_expression::math_integer::*; $formula })
    };
    (@both $($rest:tt)*) => { table!(@float $($rest)*); table!(@integer $($rest)*) };
}

/// Shows every op to `formulas`.
#[allow(unused_imports, unused_variables)]
pub fn visit(formulas: &mut impl Formulas) {
    table! { formulas;
        // Arithmetic
        both add(input, other; alpha = 1.0) = input + alpha * other, ANY.absolute(1);
        both sub(input, other; alpha = 1.0) = input - alpha * other, NUMBERS.absolute(1);
        both rsub(input, other; alpha = 1.0) = other - alpha * input, NUMBERS.absolute(1).second_leads();
        both mul(input, other) = input * other, ANY.relative(1);
        float div(input, other) = input / other, TO_FLOAT.relative(1);
        both div_trunc(input, other) = divide_toward_zero(input, other), NUMBERS.relative(1);
        both floor_divide(input, other) = divide_down(input, other), NUMBERS.relative(2);
        both fmod(input, other) = fmod(input, other), NUMBERS;
        both remainder(input, other) = modulo(input, other), NUMBERS;
        both neg(input) = -input, NUMBERS;
        both abs(input) = abs(input), NUMBERS;
        both sign(input) = truth(input > ZERO) - truth(input < ZERO), ANY;
        both sgn(input) = truth(input > ZERO) - truth(input < ZERO), ANY;
        float reciprocal(input) = 1.0 / input, TO_FLOAT;
        float sqrt(input) = sqrt(input), TO_FLOAT;
        float rsqrt(input) = rsqrt(input), TO_FLOAT.relative(2);
        both square(input) = input * input, NUMBERS;
        both cube(input) = input * input * input, NUMBERS.relative(2);
        both pow(input, exponent) = pow(input, exponent), NUMBERS.relative(4).tensors_lead();
        both addcmul(input, tensor1, tensor2; value = 1.0) = input + value * tensor1 * tensor2, NUMBERS.absolute(2);
        float addcdiv(input, tensor1, tensor2; value = 1.0) = input + value * (tensor1 / tensor2), FLOATS.absolute(4);
        float lerp(input, end, weight) = lerp(input, end, weight), FLOATS.absolute(4).tensors_lead();
        float copysign(input, other) = copysign(input, other), TO_FLOAT;
        float hypot(input, other) = hypot(input, other), FLOATS.relative(3);
        integer gcd(input, other) = gcd(input, other), INTEGERS;
        integer lcm(input, other) = lcm(input, other), INTEGERS;

        // Comparison and selection
        both eq(input, other) = truth(input == other), TO_BOOL;
        both ne(input, other) = truth(input != other), TO_BOOL;
        both lt(input, other) = truth(input < other), TO_BOOL;
        both le(input, other) = truth(input <= other), TO_BOOL;
        both gt(input, other) = truth(input > other), TO_BOOL;
        both ge(input, other) = truth(input >= other), TO_BOOL;
        float isnan(input) = truth(is_nan(input)), TO_BOOL;
        float isinf(input) = truth(abs(input) == INF), TO_BOOL.two_steps();
        float isposinf(input) = truth(input == INF), TO_BOOL;
        float isneginf(input) = truth(input == -INF), TO_BOOL;
        float signbit(input) = truth(copysign(1.0, input) < 0.0), TO_BOOL;
        both maximum(input, other) = maximum(input, other), ANY;
        both minimum(input, other) = minimum(input, other), ANY;
        both fmax(input, other) = select(is_nan(input) || input < other, other, input), ANY;
        both fmin(input, other) = select(is_nan(input) || other < input, other, input), ANY;
        both clamp(input, min, max) = minimum(maximum(input, min), max), NUMBERS.tensors_lead();
        both clamp_min(input, min) = maximum(input, min), NUMBERS.tensors_lead();
        both clamp_max(input, max) = minimum(input, max), NUMBERS.tensors_lead();
        both heaviside(input, values) = select(input == ZERO, values, truth(input > ZERO)), ANY;
        float nan_to_num(input; nan, posinf, neginf) = select(is_nan(input), nan, select(input == INF, posinf, select(input == -INF, neginf, input))), FLOATS.like_first();
        both r#where(condition, input, other) = pick(condition, input, other), ANY.moved();
        both masked_fill(input, mask, value) = pick(mask, value, input), MOVES;

        // Copies, casts and fills
        both clone(input) = input, MOVES;
        both copy_(input, src) = src, MOVES;
        both fill(input, value) = value, MOVES;

        // Logical and bitwise
        both logical_and(input, other) = truth(input != ZERO && other != ZERO), TO_BOOL;
        both logical_or(input, other) = truth(input != ZERO || other != ZERO), TO_BOOL;
        both logical_xor(input, other) = truth((input != ZERO) != (other != ZERO)), TO_BOOL;
        both logical_not(input) = truth(input == ZERO), TO_BOOL;
        integer bitwise_and(input, other) = input & other, BITS;
        integer bitwise_or(input, other) = input | other, BITS;
        integer bitwise_xor(input, other) = input ^ other, BITS;
        integer bitwise_not(input) = input ^ -ONE, INTEGERS;
        integer bitwise_left_shift(input, other) = shift_left(input, other), INTEGERS;
        integer bitwise_right_shift(input, other) = shift_right(input, other), INTEGERS;

        // Rounding
        both floor(input) = floor(input), NUMBERS;
        both ceil(input) = ceil(input), NUMBERS;
        both trunc(input) = trunc(input), NUMBERS;
        both round(input) = rint(input), NUMBERS;
        float frac(input) = input - trunc(input), FLOATS;

        // Exponentials and logarithms
        float exp(input) = exp(input), TO_FLOAT.relative(3);
        float exp2(input) = exp2(input), TO_FLOAT.relative(3);
        float expm1(input) = expm1(input), TO_FLOAT.relative(3);
        float log(input) = log(input), TO_FLOAT.relative(3);
        float log2(input) = log2(input), TO_FLOAT.relative(3);
        float log10(input) = log10(input), TO_FLOAT.relative(3);
        float log1p(input) = log1p(input), TO_FLOAT.relative(4);
        float logaddexp(input, other) = maximum(input, other) + log1p(exp(-gap(input, other))), FLOATS.absolute(4);
        float logaddexp2(input, other) = maximum(input, other) + log1p(exp2(-gap(input, other))) * LOG2_E, FLOATS.absolute(4);
        float xlogy(input, other) = select(input == 0.0 && !is_nan(other), 0.0, input * log(other)), TO_FLOAT.relative(4);
        float special_xlog1py(input, other) = select(input == 0.0 && !is_nan(other), 0.0, input * log1p(other)), TO_FLOAT.relative(5);
        float logit(input; eps = -1.0) = logit(select(eps < 0.0, input, select(input < eps, eps, minimum(input, 1.0 - eps)))), TO_FLOAT.absolute(4);
        float logit_backward(grad_output, input; eps = -1.0) = select(input < maximum(eps, 0.0) || input > 1.0 - maximum(eps, 0.0), select(eps < 0.0, NOT_A_NUMBER, 0.0), grad_output / (input * (1.0 - input))), FLOATS.relative(3);
        float erf(input) = erf(input), TO_FLOAT.relative(4);
        float erfc(input) = erfc(input), TO_FLOAT.relative(6);
        float lgamma(input) = lgamma(input), TO_FLOAT.absolute(8);

        // Special functions
        float digamma(input) = digamma(input), SPECIAL.absolute(16);
        float special_zeta(input, other) = zeta(input, other), SPECIAL.absolute(32);
        float erfinv(input) = erf_inverse(input, 1.0 - abs(input)), SPECIAL.relative(8);
        float special_ndtri(input) = erf_inverse(2.0 * input - 1.0, 2.0 * minimum(input, 1.0 - input)) * sqrt(2.0), SPECIAL.relative(8);
        float special_erfcx(input) = erfcx(input), SPECIAL.relative(16);
        float special_i0e(input) = scaled_bessel_i(0.0, input), SPECIAL.relative(24);
        float special_i1e(input) = scaled_bessel_i(1.0, input), SPECIAL.relative(24);
        float i0(input) = exp(0.5 * abs(input)) * scaled_bessel_i(0.0, input) * exp(0.5 * abs(input)), SPECIAL.relative(32);
        float special_i1(input) = exp(0.5 * abs(input)) * scaled_bessel_i(1.0, input) * exp(0.5 * abs(input)), SPECIAL.relative(32);

        // Trigonometric and hyperbolic
        float sin(input) = sin(input), TO_FLOAT.relative(3);
        float cos(input) = cos(input), TO_FLOAT.relative(3);
        float tan(input) = tan(input), TO_FLOAT.relative(4);
        float asin(input) = asin(input), TO_FLOAT.relative(3);
        float acos(input) = acos(input), TO_FLOAT.relative(3);
        float atan(input) = atan(input), TO_FLOAT.relative(3);
        float atan2(input, other) = atan2(input, other), TO_FLOAT.relative(3);
        float sinh(input) = sinh(input), TO_FLOAT.relative(3);
        float cosh(input) = cosh(input), TO_FLOAT.relative(3);
        float tanh(input) = tanh(input), TO_FLOAT.relative(4);
        float asinh(input) = asinh(input), TO_FLOAT.relative(4);
        float acosh(input) = acosh(input), TO_FLOAT.relative(4);
        float atanh(input) = atanh(input), TO_FLOAT.relative(4);
        float sinc(input) = select(input == 0.0, 1.0, sin(PI * input) / (PI * input)), TO_FLOAT.absolute(4);
        float angle(input) = select(is_nan(input), input, select(input < 0.0, PI, 0.0)), TO_FLOAT;
        float deg2rad(input) = input * (PI / 180.0), TO_FLOAT.relative(2).like_first();
        float rad2deg(input) = input * (180.0 / PI), TO_FLOAT.relative(2).like_first();

        // Activations, each with its gradient
        both relu(input) = maximum(input, ZERO), NUMBERS;
        both threshold(input; threshold, value) = select(input <= threshold, value, input), NUMBERS;
        float threshold_backward(grad_output, input; threshold) = select(input <= threshold, 0.0, grad_output), FLOATS.second_leads();
        float hardtanh(input; min_val = -1.0, max_val = 1.0) = minimum(maximum(input, min_val), max_val), FLOATS.like_first();
        float hardtanh_backward(grad_output, input; min_val, max_val) = select(input <= min_val || input >= max_val, 0.0, grad_output), FLOATS;
        float leaky_relu(input; negative_slope = 0.01) = select(input > 0.0, input, input * negative_slope), FLOATS.relative(1);
        float leaky_relu_backward(grad_output, input; negative_slope) = select(input > 0.0, grad_output, grad_output * negative_slope), FLOATS.relative(1).second_leads();
        float sigmoid(input) = sigmoid(input), TO_FLOAT.relative(4);
        float sigmoid_backward(grad_output, output) = grad_output * (1.0 - output) * output, FLOATS.relative(2);
        float tanh_backward(grad_output, output) = grad_output * (1.0 - output * output), FLOATS.absolute(2);
        float silu(input) = input * sigmoid(input), FLOATS.relative(6);
        float silu_backward(grad_output, input) = grad_output * silu_slope(input), FLOATS.absolute(4);
        float mish(input) = input * tanh(log1p(exp(input))), FLOATS.absolute(4);
        float gelu(input) = input * normal_below(input), FLOATS.absolute(3);
        float gelu_backward(grad_output, input) = grad_output * gelu_slope(input), FLOATS.absolute(4);
        float gelu_tanh(input) = input * sigmoid(gelu_odds(input)), FLOATS.absolute(3);
        float gelu_tanh_backward(grad_output, input) = grad_output * gelu_tanh_slope(input), FLOATS.absolute(8);
        float elu(input; alpha = 1.0, scale = 1.0, input_scale = 1.0) = scale * select(input > 0.0, input, alpha * expm1(input * input_scale)), FLOATS.relative(6);
        float elu_backward(grad_output, input; alpha, scale, input_scale, is_result) = grad_output * scale * select(input <= 0.0, input_scale * select(is_result != 0.0, input / scale + alpha, alpha * exp(input * input_scale)), 1.0), FLOATS.absolute(4);
        float celu(input; alpha = 1.0) = select(input > 0.0, input, alpha * expm1(input / alpha)), FLOATS.relative(6);
        float softplus(input; beta = 1.0, threshold = 20.0) = select(input * beta > threshold, input, log1p(exp(input * beta)) / beta), FLOATS.absolute(2);
        float softplus_backward(grad_output, input; beta, threshold) = grad_output * select(input * beta > threshold, 1.0, sigmoid(input * beta)), FLOATS.absolute(2);
        float hardsigmoid(input) = minimum(maximum(input + 3.0, 0.0), 6.0) / 6.0, FLOATS.relative(2);
        float hardsigmoid_backward(grad_output, input) = select(abs(input) < 3.0, grad_output / 6.0, 0.0), FLOATS.relative(1);
        float hardswish(input) = input * minimum(maximum(input + 3.0, 0.0), 6.0) / 6.0, FLOATS.relative(2);
        float hardswish_backward(grad_output, input) = select(input <= -3.0, 0.0, select(input < 3.0, grad_output * (input / 3.0 + 0.5), grad_output)), FLOATS.absolute(2);
        float hardshrink(input; lambd = 0.5) = select(abs(input) <= lambd, 0.0, input), FLOATS;
        float hardshrink_backward(grad_output, input; lambd) = select(abs(input) <= lambd, 0.0, grad_output), FLOATS;
        float softshrink(input; lambd = 0.5) = select(abs(input) <= lambd, 0.0, input - copysign(lambd, input)), FLOATS;
        float softshrink_backward(grad_output, input; lambd) = select(abs(input) <= lambd, 0.0, grad_output), FLOATS;
        float native_dropout_backward(grad_output, mask; scale) = grad_output * mask * scale, FLOATS.relative(1);
    }
}
