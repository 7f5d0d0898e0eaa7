//! The pointwise family's overloads.

use crate::adapters::{fill, pointwise, search};
use crate::overload::{Overloads, aten};
use crate::variants::Variant::{Functional, InPlace, Out};
use crate::variants::*;

pub(super) fn formulas() -> Vec<Overloads> {
    vec![
        aten("abs", PLAIN),
        aten("acos", PLAIN),
        aten("acosh", PLAIN),
        aten("add", ARITHMETIC),
        aten("addcdiv", PLAIN),
        aten("addcmul", PLAIN),
        aten("asin", PLAIN),
        aten("asinh", PLAIN),
        aten("atan", PLAIN),
        aten("atan2", PLAIN),
        aten("atanh", PLAIN),
        aten("bitwise_and", BINARY).and(SCALAR_FIRST),
        aten("bitwise_left_shift", SHIFT),
        aten("bitwise_or", BINARY).and(SCALAR_FIRST),
        aten("bitwise_right_shift", SHIFT),
        aten("bitwise_xor", BINARY).and(SCALAR_FIRST),
        aten("ceil", PLAIN),
        aten("celu", NO_OUT).function("nn.functional.celu"),
        aten("clamp_max", PLAIN).and(TENSOR),
        aten("clamp_min", PLAIN).and(TENSOR),
        aten("copysign", ARITHMETIC),
        aten("cos", PLAIN),
        aten("cosh", PLAIN),
        aten("deg2rad", PLAIN),
        aten("div", ARITHMETIC),
        aten("elu", PLAIN).function("nn.functional.elu"),
        aten("eq", BINARY),
        aten("erf", PLAIN),
        aten("erfc", PLAIN),
        aten("exp", PLAIN),
        aten("exp2", PLAIN),
        aten("expm1", PLAIN),
        aten("fill", SCALAR).and(TENSOR),
        aten("floor", PLAIN),
        aten("floor_divide", &[Functional(""), InPlace("Tensor"), Out("out"), Functional("Scalar"), InPlace("Scalar")]),
        aten("fmax", NO_IN_PLACE),
        aten("fmin", NO_IN_PLACE),
        aten("fmod", BINARY),
        aten("frac", PLAIN),
        aten("gcd", PLAIN),
        aten("ge", BINARY),
        aten("gt", BINARY),
        aten("hardshrink", NO_IN_PLACE).function("nn.functional.hardshrink"),
        aten("hardshrink_backward", BACKWARD).function("nn.functional.hardshrink"),
        aten("hardsigmoid", PLAIN).function("nn.functional.hardsigmoid"),
        aten("hardsigmoid_backward", BACKWARD).function("nn.functional.hardsigmoid"),
        aten("hardswish", PLAIN).function("nn.functional.hardswish"),
        aten("hardswish_backward", FUNCTIONAL).function("nn.functional.hardswish"),
        aten("hardtanh", PLAIN).function("nn.functional.hardtanh"),
        aten("hardtanh_backward", BACKWARD).function("nn.functional.hardtanh"),
        aten("heaviside", PLAIN),
        aten("hypot", PLAIN),
        aten("isinf", FUNCTIONAL),
        aten("isnan", FUNCTIONAL),
        aten("isneginf", NO_IN_PLACE),
        aten("isposinf", NO_IN_PLACE),
        aten("lcm", PLAIN),
        aten("le", BINARY),
        aten("leaky_relu", PLAIN).function("nn.functional.leaky_relu"),
        aten("leaky_relu_backward", BACKWARD).function("nn.functional.leaky_relu"),
        aten("lerp", BINARY),
        aten("lgamma", PLAIN),
        aten("log", PLAIN),
        aten("log10", PLAIN),
        aten("log1p", PLAIN),
        aten("log2", PLAIN),
        aten("logaddexp", NO_IN_PLACE),
        aten("logaddexp2", NO_IN_PLACE),
        aten("logical_and", PLAIN),
        aten("logical_not", PLAIN),
        aten("logical_or", PLAIN),
        aten("logical_xor", PLAIN),
        aten("logit", PLAIN),
        aten("logit_backward", BACKWARD).function("logit"),
        aten("lt", BINARY),
        aten("masked_fill", &[Functional("Scalar"), InPlace("Scalar"), Functional("Tensor"), InPlace("Tensor")]),
        aten("maximum", NO_IN_PLACE),
        aten("minimum", NO_IN_PLACE),
        aten("mish", PLAIN).function("nn.functional.mish"),
        aten("mul", ARITHMETIC),
        aten("native_dropout_backward", FUNCTIONAL).adapt(pointwise::dropout_backward),
        aten("ne", BINARY),
        aten("neg", PLAIN),
        aten("pow", &[Functional("Tensor_Tensor"), InPlace("Tensor"), Out("Tensor_Tensor_out"), Functional("Scalar")]),
        aten("rad2deg", PLAIN),
        aten("reciprocal", PLAIN),
        aten("relu", NO_OUT).function("nn.functional.relu"),
        aten("remainder", BINARY).and(SCALAR_FIRST),
        aten("round", PLAIN),
        aten("rsqrt", PLAIN),
        aten("rsub", &[Functional("Tensor"), Functional("Scalar")]),
        aten("sgn", PLAIN),
        aten("sigmoid", PLAIN),
        aten("sigmoid_backward", BACKWARD).function("sigmoid"),
        aten("sign", PLAIN),
        aten("signbit", NO_IN_PLACE),
        aten("silu", PLAIN).function("nn.functional.silu"),
        aten("silu_backward", BACKWARD).function("nn.functional.silu"),
        aten("sin", PLAIN),
        aten("sinc", PLAIN),
        aten("sinh", PLAIN),
        aten("softplus", NO_IN_PLACE).function("nn.functional.softplus"),
        aten("softplus_backward", BACKWARD).function("nn.functional.softplus"),
        aten("softshrink", NO_IN_PLACE).function("nn.functional.softshrink"),
        aten("softshrink_backward", BACKWARD).function("nn.functional.softshrink"),
        aten("special_xlog1py", NO_IN_PLACE).function("special.xlog1py"),
        aten("sqrt", PLAIN),
        aten("sub", ARITHMETIC),
        aten("tan", PLAIN),
        aten("tanh", PLAIN),
        aten("tanh_backward", BACKWARD).function("tanh"),
        aten("threshold", PLAIN).function("nn.functional.threshold"),
        aten("threshold_backward", BACKWARD).function("nn.functional.threshold"),
        aten("trunc", PLAIN),
        aten("where", &[Functional("self"), Out("self_out")]),
        aten("xlogy", &[Functional("Tensor"), InPlace("Tensor"), Out("OutTensor")])
            .and(&[Functional("Scalar_Self"), Out("OutScalar_Self")])
            .and(&[Functional("Scalar_Other"), InPlace("Scalar_Other"), Out("OutScalar_Other")]),
        // These have another name than their op, other arguments, or several ops.
        aten("__lshift__", SHIFT_OPERATOR).op("bitwise_left_shift").function("bitwise_left_shift"),
        aten("__rshift__", SHIFT_OPERATOR)
            .and(&[Out("Tensor_out"), Out("Scalar_out")])
            .op("bitwise_right_shift")
            .function("bitwise_right_shift"),
        aten("div", &[Functional("Tensor_mode"), InPlace("Tensor_mode"), Out("out_mode")])
            .and(&[Functional("Scalar_mode"), InPlace("Scalar_mode")])
            .ops(&["div", "div_trunc", "floor_divide"])
            .adapt(pointwise::div),
        aten("gelu", PLAIN).ops(&["gelu", "gelu_tanh"]).adapt(pointwise::gelu).function("nn.functional.gelu"),
        aten("gelu_backward", BACKWARD)
            .ops(&["gelu_backward", "gelu_tanh_backward"])
            .adapt(pointwise::gelu)
            .function("nn.functional.gelu"),
        aten("pow", &[Functional("Tensor_Scalar"), InPlace("Scalar"), Out("Tensor_Scalar_out")])
            .ops(&["pow", "square", "cube", "sqrt", "rsqrt", "reciprocal"])
            .adapt(pointwise::pow),
        aten("clamp", PLAIN).and(TENSOR).ops(&["clamp", "clamp_min", "clamp_max"]).adapt(pointwise::clamp),
        aten("bitwise_not", PLAIN).ops(&["bitwise_not", "logical_not"]).adapt(pointwise::bitwise_not),
        aten("isin", &[Functional("Tensor_Scalar"), Out("Tensor_Scalar_out")])
            .ops(&["eq", "ne"])
            .adapt(search::isin_number)
            .own_device_only(),
        aten("angle", NO_IN_PLACE).adapt(pointwise::angle),
        aten("nan_to_num", PLAIN).adapt(pointwise::nan_to_num),
        aten("elu_backward", BACKWARD).adapt(pointwise::elu_backward).function("nn.functional.elu"),
    ]
}

pub(super) fn fills() -> Vec<Overloads> {
    vec![
        aten("copy", IN_PLACE).op("copy_").adapt(fill::copy).function("to"),
        aten("_to_copy", FUNCTIONAL).op("copy_").adapt(fill::clone).function("to"),
        aten("clone", FUNCTIONAL).op("copy_").adapt(fill::clone),
        aten("zero", PLAIN).op("fill").adapt(fill::zeros).function("zero_"),
        aten("zeros", FUNCTIONAL).op("fill").adapt(fill::zeros),
        aten("zeros_like", FUNCTIONAL).op("fill").adapt(fill::zeros),
        aten("new_zeros", FUNCTIONAL).op("fill").adapt(fill::zeros),
        aten("ones", FUNCTIONAL).op("fill").adapt(fill::ones),
        aten("ones_like", FUNCTIONAL).op("fill").adapt(fill::ones),
        aten("new_ones", FUNCTIONAL).op("fill").adapt(fill::ones),
        aten("full", FUNCTIONAL).op("fill").adapt(fill::full),
        aten("full_like", FUNCTIONAL).op("fill").adapt(fill::full),
        aten("new_full", FUNCTIONAL).op("fill").adapt(fill::full),
        aten("scalar_tensor", FUNCTIONAL).op("fill").adapt(fill::full),
    ]
}

/// PyTorch's own kernels for these take fewer steps.
pub(super) fn special() -> Vec<Overloads> {
    let same = ["special_erfcx", "special_i0e", "special_i1", "special_i1e", "special_ndtri", "special_zeta"];
    let others = [
        aten("digamma", PLAIN),
        aten("erfinv", PLAIN),
        aten("i0", PLAIN).alias("special_modified_bessel_i0", NO_IN_PLACE),
        aten("special_modified_bessel_i1", NO_IN_PLACE).op("special_i1"),
    ];
    same.map(|name| aten(name, NO_IN_PLACE)).into_iter().chain(others).map(Overloads::own_device_only).collect()
}
