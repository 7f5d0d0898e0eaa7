//! Every pointwise op.
//!
//! A line gives the number types that the formula is for, the operands and then the run-time settings, the formula,
//! the rule, and the ATen overloads. The formula is compiled as Rust and as C++, so it keeps to what both read alike:
//! operators, float literals, and the functions of `real.rs` and `real.cuh`, or of `whole.rs` and `whole.cuh`.
//! An operand called `mask` or `condition` is a bool tensor; one that the formula never names only lends its layout.

use super::entry::{Entry, Formulas, Gives, Rule, Takes};

const ANY: Rule = Rule::new(Takes::All, Gives::Promoted);
const NUMBERS: Rule = Rule::new(Takes::Numbers, Gives::Promoted);
const FLOATS: Rule = Rule::new(Takes::Floats, Gives::Promoted);
const BITS: Rule = Rule::new(Takes::Bits, Gives::Promoted);
const INTEGERS: Rule = Rule::new(Takes::Integers, Gives::Promoted);
const TO_FLOAT: Rule = Rule::new(Takes::All, Gives::Float);
const TO_BOOL: Rule = Rule::new(Takes::All, Gives::Bool);
const MOVES: Rule = Rule::new(Takes::All, Gives::First).moved();

const PLAIN: &str = ",_,.out";
const NO_IN_PLACE: &str = ",.out";
const ARITHMETIC: &str = ".Tensor,_.Tensor,.out,.Scalar,_.Scalar";
const BINARY: &str = ".Tensor,_.Tensor,.Tensor_out,.Scalar,_.Scalar,.Scalar_out";
const BITWISE: &str = ".Tensor,_.Tensor,.Tensor_out,.Scalar,_.Scalar,.Scalar_out,.Scalar_Tensor";
const SHIFT: &str = ".Tensor,_.Tensor,.Tensor_out,.Tensor_Scalar,_.Tensor_Scalar,.Scalar_Tensor";
const CLAMP: &str = ",_,.out,.Tensor,_.Tensor,.Tensor_out";
const XLOGY: &str =
    ".Tensor,_.Tensor,.OutTensor,.Scalar_Self,.OutScalar_Self,.Scalar_Other,_.Scalar_Other,.OutScalar_Other";
const BACKWARD: &str = ",.grad_input";
/// `aten.rs` or `fill_forms.rs` chooses among several ops.
const CHOSEN: Option<&str> = None;

macro_rules! table {
    ($formulas:ident; $($types:ident $name:ident($($value:ident),* $(; $($setting:ident $(= $default:literal)?),*)?)
        = $formula:expr, $rule:expr, $forms:expr;)*) => {$({
        let settings: &[_] = &[$($((stringify!($setting), None$(.or(Some($default)))?)),*)?];
        let entry = Entry::new([stringify!($name), stringify!($formula)], $forms.into(), &[$(stringify!($value)),*], settings, $rule);
        table!(@$types $formulas, entry, [$($value),* $($(, $setting)*)?], $formula);
    })*};
    (@real $formulas:ident, $entry:ident, $operands:pat, $formula:expr) => {
        $formulas.real(
            &$entry,
            #[inline(always)] |$operands: [f64; _]| { use super::wide::*; $formula },
            #[inline(always)] |$operands: [f32; _]| { use super::narrow::*; $formula },
        )
    };
    (@whole $formulas:ident, $entry:ident, $operands:pat, $formula:expr) => {
        $formulas.whole(&$entry, #[inline(always)] |$operands: [super::Whole; _]| { use super::whole::*; $formula })
    };
    (@both $($rest:tt)*) => { table!(@real $($rest)*); table!(@whole $($rest)*) };
}

/// Shows every op to `formulas`.
#[allow(unused_imports, unused_variables)]
pub fn visit(formulas: &mut impl Formulas) {
    table! { formulas;
        // Arithmetic
        both add(input, other; alpha = 1.0) = input + alpha * other, ANY.absolute(1), ARITHMETIC;
        both sub(input, other; alpha = 1.0) = input - alpha * other, NUMBERS.absolute(1), ARITHMETIC;
        both rsub(input, other; alpha = 1.0) = other - alpha * input, NUMBERS.absolute(1).second_leads(), ".Tensor,.Scalar";
        both mul(input, other) = input * other, ANY.relative(1), ARITHMETIC;
        real div(input, other) = input / other, TO_FLOAT.relative(1), ARITHMETIC;
        both div_trunc(input, other) = divide_toward_zero(input, other), NUMBERS.relative(1), CHOSEN;
        both floor_divide(input, other) = divide_down(input, other), NUMBERS.relative(2), ",_.Tensor,.out,.Scalar,_.Scalar";
        both fmod(input, other) = fmod(input, other), NUMBERS, BINARY;
        both remainder(input, other) = modulo(input, other), NUMBERS, BITWISE;
        both neg(input) = -input, NUMBERS, PLAIN;
        both abs(input) = abs(input), NUMBERS, PLAIN;
        both sign(input) = truth(input > ZERO) - truth(input < ZERO), ANY, PLAIN;
        both sgn(input) = truth(input > ZERO) - truth(input < ZERO), ANY, PLAIN;
        real reciprocal(input) = 1.0 / input, TO_FLOAT, PLAIN;
        real sqrt(input) = sqrt(input), TO_FLOAT, PLAIN;
        real rsqrt(input) = rsqrt(input), TO_FLOAT.relative(2), PLAIN;
        both square(input) = input * input, NUMBERS, CHOSEN;
        both cube(input) = input * input * input, NUMBERS.relative(2), CHOSEN;
        both pow(input, exponent) = pow(input, exponent), NUMBERS.relative(4).tensors_lead(), ".Tensor_Tensor,_.Tensor,.Tensor_Tensor_out,.Scalar";
        both addcmul(input, tensor1, tensor2; value = 1.0) = input + value * tensor1 * tensor2, NUMBERS.absolute(2), PLAIN;
        real addcdiv(input, tensor1, tensor2; value = 1.0) = input + value * (tensor1 / tensor2), FLOATS.absolute(4), PLAIN;
        real lerp(input, end, weight) = lerp(input, end, weight), FLOATS.absolute(4).tensors_lead(), BINARY;
        real copysign(input, other) = copysign(input, other), TO_FLOAT, ARITHMETIC;
        real hypot(input, other) = hypot(input, other), FLOATS.relative(3), PLAIN;
        whole gcd(input, other) = gcd(input, other), INTEGERS, PLAIN;
        whole lcm(input, other) = lcm(input, other), INTEGERS, PLAIN;

        // Comparison and selection
        both eq(input, other) = truth(input == other), TO_BOOL, BINARY;
        both ne(input, other) = truth(input != other), TO_BOOL, BINARY;
        both lt(input, other) = truth(input < other), TO_BOOL, BINARY;
        both le(input, other) = truth(input <= other), TO_BOOL, BINARY;
        both gt(input, other) = truth(input > other), TO_BOOL, BINARY;
        both ge(input, other) = truth(input >= other), TO_BOOL, BINARY;
        real isnan(input) = truth(is_nan(input)), TO_BOOL, "";
        real isinf(input) = truth(abs(input) == INF), TO_BOOL.two_steps(), "";
        real isposinf(input) = truth(input == INF), TO_BOOL, NO_IN_PLACE;
        real isneginf(input) = truth(input == -INF), TO_BOOL, NO_IN_PLACE;
        real signbit(input) = truth(copysign(1.0, input) < 0.0), TO_BOOL, NO_IN_PLACE;
        both maximum(input, other) = maximum(input, other), ANY, NO_IN_PLACE;
        both minimum(input, other) = minimum(input, other), ANY, NO_IN_PLACE;
        both fmax(input, other) = select(is_nan(input) || input < other, other, input), ANY, NO_IN_PLACE;
        both fmin(input, other) = select(is_nan(input) || other < input, other, input), ANY, NO_IN_PLACE;
        both clamp(input, min, max) = minimum(maximum(input, min), max), NUMBERS.tensors_lead(), CHOSEN;
        both clamp_min(input, min) = maximum(input, min), NUMBERS.tensors_lead(), CLAMP;
        both clamp_max(input, max) = minimum(input, max), NUMBERS.tensors_lead(), CLAMP;
        both heaviside(input, values) = select(input == ZERO, values, truth(input > ZERO)), ANY, PLAIN;
        real nan_to_num(input; nan, posinf, neginf) = select(is_nan(input), nan, select(input == INF, posinf, select(input == -INF, neginf, input))), FLOATS.like_first(), CHOSEN;
        both r#where(condition, input, other) = pick(condition, input, other), ANY.moved(), ".self,.self_out";
        both masked_fill(input, mask, value) = pick(mask, value, input), MOVES, ".Scalar,_.Scalar,.Tensor,_.Tensor";

        // Copies, casts and fills
        both clone(input) = input, MOVES, CHOSEN;
        both copy_(input, src) = src, MOVES, CHOSEN;
        both fill(input, value) = value, MOVES, ".Scalar,_.Scalar,.Scalar_out,.Tensor,_.Tensor,.Tensor_out";

        // Logical and bitwise
        both logical_and(input, other) = truth(input != ZERO && other != ZERO), TO_BOOL, PLAIN;
        both logical_or(input, other) = truth(input != ZERO || other != ZERO), TO_BOOL, PLAIN;
        both logical_xor(input, other) = truth((input != ZERO) != (other != ZERO)), TO_BOOL, PLAIN;
        both logical_not(input) = truth(input == ZERO), TO_BOOL, PLAIN;
        whole bitwise_and(input, other) = input & other, BITS, BITWISE;
        whole bitwise_or(input, other) = input | other, BITS, BITWISE;
        whole bitwise_xor(input, other) = input ^ other, BITS, BITWISE;
        whole bitwise_not(input) = input ^ -ONE, INTEGERS, CHOSEN;
        whole bitwise_left_shift(input, other) = shift_left(input, other), INTEGERS, SHIFT;
        whole bitwise_right_shift(input, other) = shift_right(input, other), INTEGERS, SHIFT;

        // Rounding
        both floor(input) = floor(input), NUMBERS, PLAIN;
        both ceil(input) = ceil(input), NUMBERS, PLAIN;
        both trunc(input) = trunc(input), NUMBERS, PLAIN;
        both round(input) = rint(input), NUMBERS, PLAIN;
        real frac(input) = input - trunc(input), FLOATS, PLAIN;

        // Exponentials and logarithms
        real exp(input) = exp(input), TO_FLOAT.relative(3), PLAIN;
        real exp2(input) = exp2(input), TO_FLOAT.relative(3), PLAIN;
        real expm1(input) = expm1(input), TO_FLOAT.relative(3), PLAIN;
        real log(input) = log(input), TO_FLOAT.relative(3), PLAIN;
        real log2(input) = log2(input), TO_FLOAT.relative(3), PLAIN;
        real log10(input) = log10(input), TO_FLOAT.relative(3), PLAIN;
        real log1p(input) = log1p(input), TO_FLOAT.relative(4), PLAIN;
        real logaddexp(input, other) = maximum(input, other) + log1p(exp(-gap(input, other))), FLOATS.absolute(4), NO_IN_PLACE;
        real logaddexp2(input, other) = maximum(input, other) + log1p(exp2(-gap(input, other))) * LOG2_E, FLOATS.absolute(4), NO_IN_PLACE;
        real xlogy(input, other) = select(input == 0.0 && !is_nan(other), 0.0, input * log(other)), TO_FLOAT.relative(4), XLOGY;
        real special_xlog1py(input, other) = select(input == 0.0 && !is_nan(other), 0.0, input * log1p(other)), TO_FLOAT.relative(5).of("special.xlog1py"), NO_IN_PLACE;
        real logit(input; eps = -1.0) = logit(select(eps < 0.0, input, select(input < eps, eps, minimum(input, 1.0 - eps)))), TO_FLOAT.absolute(4), PLAIN;
        real logit_backward(grad_output, input; eps = -1.0) = select(input < maximum(eps, 0.0) || input > 1.0 - maximum(eps, 0.0), select(eps < 0.0, NOT_A_NUMBER, 0.0), grad_output / (input * (1.0 - input))), FLOATS.relative(3).of("logit"), BACKWARD;
        real erf(input) = erf(input), TO_FLOAT.relative(4), PLAIN;
        real erfc(input) = erfc(input), TO_FLOAT.relative(6), PLAIN;
        real lgamma(input) = lgamma(input), TO_FLOAT.absolute(8), PLAIN;

        // Trigonometric and hyperbolic
        real sin(input) = sin(input), TO_FLOAT.relative(3), PLAIN;
        real cos(input) = cos(input), TO_FLOAT.relative(3), PLAIN;
        real tan(input) = tan(input), TO_FLOAT.relative(4), PLAIN;
        real asin(input) = asin(input), TO_FLOAT.relative(3), PLAIN;
        real acos(input) = acos(input), TO_FLOAT.relative(3), PLAIN;
        real atan(input) = atan(input), TO_FLOAT.relative(3), PLAIN;
        real atan2(input, other) = atan2(input, other), TO_FLOAT.relative(3), PLAIN;
        real sinh(input) = sinh(input), TO_FLOAT.relative(3), PLAIN;
        real cosh(input) = cosh(input), TO_FLOAT.relative(3), PLAIN;
        real tanh(input) = tanh(input), TO_FLOAT.relative(4), PLAIN;
        real asinh(input) = asinh(input), TO_FLOAT.relative(4), PLAIN;
        real acosh(input) = acosh(input), TO_FLOAT.relative(4), PLAIN;
        real atanh(input) = atanh(input), TO_FLOAT.relative(4), PLAIN;
        real sinc(input) = select(input == 0.0, 1.0, sin(PI * input) / (PI * input)), TO_FLOAT.absolute(4), PLAIN;
        real angle(input) = select(is_nan(input), input, select(input < 0.0, PI, 0.0)), TO_FLOAT, CHOSEN;
        real deg2rad(input) = input * (PI / 180.0), TO_FLOAT.relative(2).like_first(), PLAIN;
        real rad2deg(input) = input * (180.0 / PI), TO_FLOAT.relative(2).like_first(), PLAIN;

        // Activations, each with its gradient
        both relu(input) = maximum(input, ZERO), NUMBERS.of("nn.functional.relu"), ",_";
        both threshold(input; threshold, value) = select(input <= threshold, value, input), NUMBERS.of("nn.functional.threshold"), PLAIN;
        real threshold_backward(grad_output, input; threshold) = select(input <= threshold, 0.0, grad_output), FLOATS.second_leads().of("nn.functional.threshold"), BACKWARD;
        real hardtanh(input; min_val = -1.0, max_val = 1.0) = minimum(maximum(input, min_val), max_val), FLOATS.like_first().of("nn.functional.hardtanh"), PLAIN;
        real hardtanh_backward(grad_output, input; min_val, max_val) = select(input <= min_val || input >= max_val, 0.0, grad_output), FLOATS.of("nn.functional.hardtanh"), BACKWARD;
        real leaky_relu(input; negative_slope = 0.01) = select(input > 0.0, input, input * negative_slope), FLOATS.relative(1).of("nn.functional.leaky_relu"), PLAIN;
        real leaky_relu_backward(grad_output, input; negative_slope) = select(input > 0.0, grad_output, grad_output * negative_slope), FLOATS.relative(1).second_leads().of("nn.functional.leaky_relu"), BACKWARD;
        real sigmoid(input) = sigmoid(input), TO_FLOAT.relative(4), PLAIN;
        real sigmoid_backward(grad_output, output) = grad_output * (1.0 - output) * output, FLOATS.relative(2).of("sigmoid"), BACKWARD;
        real tanh_backward(grad_output, output) = grad_output * (1.0 - output * output), FLOATS.absolute(2).of("tanh"), BACKWARD;
        real silu(input) = input * sigmoid(input), FLOATS.relative(6).of("nn.functional.silu"), PLAIN;
        real silu_backward(grad_output, input) = grad_output * silu_slope(input), FLOATS.absolute(4).of("nn.functional.silu"), BACKWARD;
        real mish(input) = input * tanh(log1p(exp(input))), FLOATS.absolute(4).of("nn.functional.mish"), PLAIN;
        real gelu(input) = input * normal_below(input), FLOATS.absolute(3), CHOSEN;
        real gelu_backward(grad_output, input) = grad_output * gelu_slope(input), FLOATS.absolute(4), CHOSEN;
        real gelu_tanh(input) = input * sigmoid(gelu_odds(input)), FLOATS.absolute(3), CHOSEN;
        real gelu_tanh_backward(grad_output, input) = grad_output * gelu_tanh_slope(input), FLOATS.absolute(8), CHOSEN;
        real elu(input; alpha = 1.0, scale = 1.0, input_scale = 1.0) = scale * select(input > 0.0, input, alpha * expm1(input * input_scale)), FLOATS.relative(6).of("nn.functional.elu"), PLAIN;
        real elu_backward(grad_output, input; alpha, scale, input_scale, is_result) = grad_output * scale * select(input <= 0.0, input_scale * select(is_result != 0.0, input / scale + alpha, alpha * exp(input * input_scale)), 1.0), FLOATS.absolute(4), CHOSEN;
        real celu(input; alpha = 1.0) = select(input > 0.0, input, alpha * expm1(input / alpha)), FLOATS.relative(6).of("nn.functional.celu"), ",_";
        real softplus(input; beta = 1.0, threshold = 20.0) = select(input * beta > threshold, input, log1p(exp(input * beta)) / beta), FLOATS.absolute(2).of("nn.functional.softplus"), NO_IN_PLACE;
        real softplus_backward(grad_output, input; beta, threshold) = grad_output * select(input * beta > threshold, 1.0, sigmoid(input * beta)), FLOATS.absolute(2).of("nn.functional.softplus"), BACKWARD;
        real hardsigmoid(input) = minimum(maximum(input + 3.0, 0.0), 6.0) / 6.0, FLOATS.relative(2).of("nn.functional.hardsigmoid"), PLAIN;
        real hardsigmoid_backward(grad_output, input) = select(abs(input) < 3.0, grad_output / 6.0, 0.0), FLOATS.relative(1).of("nn.functional.hardsigmoid"), BACKWARD;
        real hardswish(input) = input * minimum(maximum(input + 3.0, 0.0), 6.0) / 6.0, FLOATS.relative(2).of("nn.functional.hardswish"), PLAIN;
        real hardswish_backward(grad_output, input) = select(input <= -3.0, 0.0, select(input < 3.0, grad_output * (input / 3.0 + 0.5), grad_output)), FLOATS.absolute(2).of("nn.functional.hardswish"), "";
        real hardshrink(input; lambd = 0.5) = select(abs(input) <= lambd, 0.0, input), FLOATS.of("nn.functional.hardshrink"), NO_IN_PLACE;
        real hardshrink_backward(grad_output, input; lambd) = select(abs(input) <= lambd, 0.0, grad_output), FLOATS.of("nn.functional.hardshrink"), BACKWARD;
        real softshrink(input; lambd = 0.5) = select(abs(input) <= lambd, 0.0, input - copysign(lambd, input)), FLOATS.of("nn.functional.softshrink"), NO_IN_PLACE;
        real softshrink_backward(grad_output, input; lambd) = select(abs(input) <= lambd, 0.0, grad_output), FLOATS.of("nn.functional.softshrink"), BACKWARD;
        real native_dropout_backward(grad_output, mask; scale) = grad_output * mask * scale, FLOATS.relative(1).of("native_dropout_backward"), "";
    }
}
