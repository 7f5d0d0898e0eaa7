//! The pointwise overloads: those that the table names, and those that choose among several ops.

use gemcut_runtime::{DType, Scalar, Value};

use crate::overload::{Adapted, AtenCall, Decline, Forms, Setting, descends, layout_of};
use gemcut_ops::common::strides::is_channels_last;
use gemcut_ops::pointwise::{Accuracy, Entry, Gives, Role, Takes, kind};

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

const NAMED: &[(&str, &str, &str)] = &[
    ("abs", PLAIN, "abs"),
    ("acos", PLAIN, "acos"),
    ("acosh", PLAIN, "acosh"),
    ("add", ARITHMETIC, "add"),
    ("addcdiv", PLAIN, "addcdiv"),
    ("addcmul", PLAIN, "addcmul"),
    ("asin", PLAIN, "asin"),
    ("asinh", PLAIN, "asinh"),
    ("atan", PLAIN, "atan"),
    ("atan2", PLAIN, "atan2"),
    ("atanh", PLAIN, "atanh"),
    ("bitwise_and", BITWISE, "bitwise_and"),
    ("bitwise_left_shift", SHIFT, "bitwise_left_shift"),
    ("bitwise_or", BITWISE, "bitwise_or"),
    ("bitwise_right_shift", SHIFT, "bitwise_right_shift"),
    ("bitwise_xor", BITWISE, "bitwise_xor"),
    ("ceil", PLAIN, "ceil"),
    ("celu", ",_", "nn.functional.celu"),
    ("clamp_max", CLAMP, "clamp_max"),
    ("clamp_min", CLAMP, "clamp_min"),
    ("copysign", ARITHMETIC, "copysign"),
    ("cos", PLAIN, "cos"),
    ("cosh", PLAIN, "cosh"),
    ("deg2rad", PLAIN, "deg2rad"),
    ("div", ARITHMETIC, "div"),
    ("elu", PLAIN, "nn.functional.elu"),
    ("eq", BINARY, "eq"),
    ("erf", PLAIN, "erf"),
    ("erfc", PLAIN, "erfc"),
    ("exp", PLAIN, "exp"),
    ("exp2", PLAIN, "exp2"),
    ("expm1", PLAIN, "expm1"),
    ("fill", ".Scalar,_.Scalar,.Scalar_out,.Tensor,_.Tensor,.Tensor_out", "fill"),
    ("floor", PLAIN, "floor"),
    ("floor_divide", ",_.Tensor,.out,.Scalar,_.Scalar", "floor_divide"),
    ("fmax", NO_IN_PLACE, "fmax"),
    ("fmin", NO_IN_PLACE, "fmin"),
    ("fmod", BINARY, "fmod"),
    ("frac", PLAIN, "frac"),
    ("gcd", PLAIN, "gcd"),
    ("ge", BINARY, "ge"),
    ("gt", BINARY, "gt"),
    ("hardshrink", NO_IN_PLACE, "nn.functional.hardshrink"),
    ("hardshrink_backward", BACKWARD, "nn.functional.hardshrink"),
    ("hardsigmoid", PLAIN, "nn.functional.hardsigmoid"),
    ("hardsigmoid_backward", BACKWARD, "nn.functional.hardsigmoid"),
    ("hardswish", PLAIN, "nn.functional.hardswish"),
    ("hardswish_backward", "", "nn.functional.hardswish"),
    ("hardtanh", PLAIN, "nn.functional.hardtanh"),
    ("hardtanh_backward", BACKWARD, "nn.functional.hardtanh"),
    ("heaviside", PLAIN, "heaviside"),
    ("hypot", PLAIN, "hypot"),
    ("isinf", "", "isinf"),
    ("isnan", "", "isnan"),
    ("isneginf", NO_IN_PLACE, "isneginf"),
    ("isposinf", NO_IN_PLACE, "isposinf"),
    ("lcm", PLAIN, "lcm"),
    ("le", BINARY, "le"),
    ("leaky_relu", PLAIN, "nn.functional.leaky_relu"),
    ("leaky_relu_backward", BACKWARD, "nn.functional.leaky_relu"),
    ("lerp", BINARY, "lerp"),
    ("lgamma", PLAIN, "lgamma"),
    ("log", PLAIN, "log"),
    ("log10", PLAIN, "log10"),
    ("log1p", PLAIN, "log1p"),
    ("log2", PLAIN, "log2"),
    ("logaddexp", NO_IN_PLACE, "logaddexp"),
    ("logaddexp2", NO_IN_PLACE, "logaddexp2"),
    ("logical_and", PLAIN, "logical_and"),
    ("logical_not", PLAIN, "logical_not"),
    ("logical_or", PLAIN, "logical_or"),
    ("logical_xor", PLAIN, "logical_xor"),
    ("logit", PLAIN, "logit"),
    ("logit_backward", BACKWARD, "logit"),
    ("lt", BINARY, "lt"),
    ("masked_fill", ".Scalar,_.Scalar,.Tensor,_.Tensor", "masked_fill"),
    ("maximum", NO_IN_PLACE, "maximum"),
    ("minimum", NO_IN_PLACE, "minimum"),
    ("mish", PLAIN, "nn.functional.mish"),
    ("mul", ARITHMETIC, "mul"),
    ("native_dropout_backward", "", "native_dropout_backward"),
    ("ne", BINARY, "ne"),
    ("neg", PLAIN, "neg"),
    ("pow", ".Tensor_Tensor,_.Tensor,.Tensor_Tensor_out,.Scalar", "pow"),
    ("rad2deg", PLAIN, "rad2deg"),
    ("reciprocal", PLAIN, "reciprocal"),
    ("relu", ",_", "nn.functional.relu"),
    ("remainder", BITWISE, "remainder"),
    ("round", PLAIN, "round"),
    ("rsqrt", PLAIN, "rsqrt"),
    ("rsub", ".Tensor,.Scalar", "rsub"),
    ("sgn", PLAIN, "sgn"),
    ("sigmoid", PLAIN, "sigmoid"),
    ("sigmoid_backward", BACKWARD, "sigmoid"),
    ("sign", PLAIN, "sign"),
    ("signbit", NO_IN_PLACE, "signbit"),
    ("silu", PLAIN, "nn.functional.silu"),
    ("silu_backward", BACKWARD, "nn.functional.silu"),
    ("sin", PLAIN, "sin"),
    ("sinc", PLAIN, "sinc"),
    ("sinh", PLAIN, "sinh"),
    ("softplus", NO_IN_PLACE, "nn.functional.softplus"),
    ("softplus_backward", BACKWARD, "nn.functional.softplus"),
    ("softshrink", NO_IN_PLACE, "nn.functional.softshrink"),
    ("softshrink_backward", BACKWARD, "nn.functional.softshrink"),
    ("special_xlog1py", NO_IN_PLACE, "special.xlog1py"),
    ("sqrt", PLAIN, "sqrt"),
    ("sub", ARITHMETIC, "sub"),
    ("tan", PLAIN, "tan"),
    ("tanh", PLAIN, "tanh"),
    ("tanh_backward", BACKWARD, "tanh"),
    ("threshold", PLAIN, "nn.functional.threshold"),
    ("threshold_backward", BACKWARD, "nn.functional.threshold"),
    ("trunc", PLAIN, "trunc"),
    ("where", ".self,.self_out", "where"),
    ("xlogy", XLOGY, "xlogy"),
];

pub(super) fn forms() -> Vec<Forms> {
    let named = NAMED.iter().map(|&(name, suffixes, function)| {
        let names: Vec<_> = suffixes.split(',').map(|suffix| [name, suffix].concat()).collect();
        let names = names.join(" ");
        let forms = match name {
            "pow" => regular(&names, name).fast_when(pow_is_fast),
            "native_dropout_backward" => chosen(&names, &[name], dropout_backward),
            _ => regular(&names, name),
        };
        forms.function(function)
    });
    let shifts = [
        regular("__lshift__.Tensor __lshift__.Scalar __ilshift__.Tensor __ilshift__.Scalar", "bitwise_left_shift"),
        regular(
            "__rshift__.Tensor __rshift__.Scalar __irshift__.Tensor __irshift__.Scalar __rshift__.Tensor_out \
            __rshift__.Scalar_out",
            "bitwise_right_shift",
        ),
    ];
    let shifts =
        shifts.into_iter().zip(["bitwise_left_shift", "bitwise_right_shift"]).map(|(forms, name)| forms.function(name));
    let rounded = "div.Tensor_mode div_.Tensor_mode div.out_mode div.Scalar_mode div_.Scalar_mode";
    let powers = ["pow", "square", "cube", "sqrt", "rsqrt", "reciprocal"];
    let others = [
        chosen(rounded, &["div", "div_trunc", "floor_divide"], |call| {
            by_text(call, &[None, Some("trunc"), Some("floor")])
        }),
        chosen("gelu gelu_ gelu.out", &["gelu", "gelu_tanh"], gelu).function("nn.functional.gelu"),
        chosen("gelu_backward gelu_backward.grad_input", &["gelu_backward", "gelu_tanh_backward"], gelu)
            .function("nn.functional.gelu"),
        chosen("pow.Tensor_Scalar pow_.Scalar pow.Tensor_Scalar_out", &powers, power),
        chosen(
            "clamp clamp_ clamp.out clamp.Tensor clamp_.Tensor clamp.Tensor_out",
            &["clamp", "clamp_min", "clamp_max"],
            clamp,
        ),
        chosen("bitwise_not bitwise_not_ bitwise_not.out", &["bitwise_not", "logical_not"], |call| {
            Ok(Adapted { op: usize::from(call.tensor(0)?.dtype == DType::Bool), ..Adapted::new(call.args) })
        }),
        chosen("angle angle.out", &["angle"], |call| match (call.setting)(Setting::NewerThanTested) {
            true => Err("PyTorch's later releases differ on the angle of -0"),
            false => Ok(Adapted::new(call.args)),
        }),
        chosen("nan_to_num nan_to_num_ nan_to_num.out", &["nan_to_num"], nan_to_num),
        chosen("elu_backward elu_backward.grad_input", &["elu_backward"], |call| match *call.args {
            [grad, alpha, scale, input_scale, is_result, input] => {
                Ok(Adapted::new(&[grad, input, alpha, scale, input_scale, is_result]))
            }
            _ => Err("the arguments are not those of elu_backward"),
        })
        .function("nn.functional.elu"),
    ];
    named.chain(shifts).chain(others).collect()
}

/// In the half types, instructions bound a large `pow` by a tensor, and PyTorch's kernel is a little faster.
fn pow_is_fast(call: &AtenCall<'_>) -> bool {
    call.largest() < 1 << 20 || !call.tensor(1).is_ok_and(|exponent| matches!(exponent.dtype, DType::F16 | DType::BF16))
}

/// Overloads whose first arguments are the op's.
fn regular(names: &str, op: &'static str) -> Forms {
    chosen(names, &[op], |call| Ok(Adapted::new(call.args)))
}

fn chosen(
    names: &str,
    ops: &[&'static str],
    choose: for<'a> fn(&AtenCall<'a>) -> Result<Adapted<'a>, Decline>,
) -> Forms {
    let entries: Vec<_> = ops.iter().map(|op| (Entry::named(op).expect("a pointwise op"), refusal(op))).collect();
    Forms::new(names, ops, move |call, _| {
        let mut adapted = choose(call)?;
        let (entry, refuses) = entries[adapted.op];
        if refuses(call, &adapted.args) {
            return Err("PyTorch refuses these arguments, or may");
        }
        adapted.args.resize(entry.operands.len(), Value::None);
        let result = entry.rule.result(check_operands(entry, call, &adapted.args)?);
        // In place, the result is converted to the tensor's dtype.
        if let ([out], Value::Tensor(first)) = (call.written, call.args[0])
            && std::ptr::eq(out.shape, first.shape)
        {
            let is_wider =
                |arg: &Value<'_>| matches!(arg, Value::Tensor(view) if view.dtype.promote(out.dtype) != out.dtype);
            if entry.name.starts_with("clamp") && adapted.args.iter().any(is_wider) {
                return Err("PyTorch's devices differ on a bound that is wider than the tensor");
            }
            adapted.args.push(Value::DType(out.dtype));
        } else if call.written.iter().any(|out| out.dtype != result) {
            // Planning would refuse it too, but at several times the cost.
            return Err("`out` needs a cast");
        }
        Ok(adapted)
    })
}

fn number(value: &Value<'_>) -> Option<f64> {
    value.number().map(|(number, _)| number.to_f64())
}

fn dtype_of(value: &Value<'_>) -> Option<DType> {
    if let Value::Tensor(view) = value { Some(view.dtype) } else { value.number().map(|number| number.1) }
}

/// What PyTorch checks of one op beyond its dtypes and shapes.
fn refusal(op: &str) -> fn(&AtenCall<'_>, &[Value<'_>]) -> bool {
    fn is_negative(value: &Value<'_>) -> bool {
        number(value).is_some_and(|value| value < 0.0 || value.is_nan())
    }
    match op {
        "add" => |_, args| matches!(args[2], Value::Bool(_)),
        "sub" | "rsub" => |_, args| args.iter().any(|arg| dtype_of(arg) == Some(DType::Bool)),
        // On the CPU, dividing integers by zero is an error that only PyTorch can raise.
        "div_trunc" | "floor_divide" | "fmod" | "remainder" => |call, args| {
            let is_whole = args.iter().filter_map(dtype_of).all(|dtype| !dtype.is_float());
            is_whole && number(&args[1]).map_or(!call.on_gpu, |divisor| divisor == 0.0)
        },
        "pow" => |_, args| matches!(args, [Value::Tensor(base), Value::Int(..0)] if !base.dtype.is_float()),
        "heaviside" => |_, args| dtype_of(&args[0]) != dtype_of(&args[1]),
        "masked_fill" | "fill" => {
            |_, args| matches!(args, [Value::Tensor(input), .., Value::Tensor(value)] if value.dtype != input.dtype || !value.shape.is_empty())
        }
        "softshrink" => |_, args| is_negative(&args[1]),
        "celu" => |_, args| number(&args[1]) == Some(0.0),
        "hardtanh" => |_, args| number(&args[1]) > number(&args[2]),
        "leaky_relu_backward" | "elu_backward" => {
            |_, args| matches!(args, [.., Value::Bool(true)]) && is_negative(&args[2])
        }
        _ => |_, _| false,
    }
}

/// Whether PyTorch converts `number` to `dtype` without an error or a wrap.
pub(crate) fn fits(number: Scalar, dtype: DType) -> bool {
    match (number, dtype.round(number)) {
        _ if dtype == DType::Bool => true,
        (_, Scalar::Float(_)) => !number.to_f64().is_finite() || number.to_f64().abs() <= largest(dtype),
        (Scalar::Float(given), Scalar::Int(held)) => {
            given.trunc() == held as f64 && held != i64::MAX && (held != 0 || given == 0.0)
        }
        (given, held) => given == held,
    }
}

fn largest(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => gemcut_runtime::f16::MAX.into(),
        DType::BF16 => gemcut_runtime::bf16::MAX.into(),
        DType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    }
}

/// Gives their promoted dtype.
fn check_operands(entry: &Entry, call: &AtenCall<'_>, args: &[Value<'_>]) -> Result<DType, Decline> {
    let described = args.iter().map(|arg| match arg {
        Value::Tensor(view) => Some((view.dtype, Some(view.shape.len()))),
        _ => arg.number().map(|(_, dtype)| (dtype, None)),
    });
    let promoted = entry.promoted(described).ok_or("no operand is a tensor")?;
    let mut has_float = false;
    for (arg, &(_, role, _)) in args.iter().zip(&entry.operands) {
        match (arg, arg.number()) {
            (Value::Tensor(view), _) if role != Role::Mask => {
                has_float |= view.dtype.is_float();
                if !call.on_gpu
                    && view.dtype != promoted
                    && entry.rule.gives != Gives::First
                    && !layout_of(view)?.is_dense()
                {
                    return Err(
                        "PyTorch's converted copy of a sliced or expanded tensor has a say in the result's strides",
                    );
                }
                if entry.rule.takes == Takes::Floats && view.dtype != promoted {
                    return Err("the tensors' dtypes differ");
                }
            }
            (_, Some((number, dtype))) => {
                let is_rounded = matches!(entry.rule.accuracy, Accuracy::Moved | Accuracy::Exact);
                let is_setting = role == Role::Setting;
                let is_changed =
                    || promoted != promoted.accumulator() && promoted.round(number).to_f64() != number.to_f64();
                if is_setting && (!number.to_f64().is_finite() || is_rounded && is_changed()) {
                    return Err("a setting is not finite, or PyTorch's devices differ on how to round it");
                }
                if !fits(
                    number,
                    if is_rounded || is_setting || entry.name == "pow" { promoted } else { promoted.accumulator() },
                ) {
                    return Err("a number is outside the range of the dtype");
                }
                if role == Role::Setting && kind(dtype) > kind(promoted).max(1) {
                    return Err("a float is given for tensors of integers");
                }
            }
            _ => {}
        }
    }
    match promoted.is_float() && !has_float && call.default_dtype != DType::F32 && entry.rule.gives != Gives::First {
        true => Err("the result would take the default dtype, which is not f32"),
        false => Ok(promoted),
    }
}

fn by_text<'a>(call: &AtenCall<'a>, choices: &[Option<&str>]) -> Result<Adapted<'a>, Decline> {
    let op = choices.iter().position(|choice| *choice == call.text).ok_or("the mode is unknown")?;
    Ok(Adapted { op, ..Adapted::new(call.args) })
}

fn dropout_backward<'a>(call: &AtenCall<'a>) -> Result<Adapted<'a>, Decline> {
    let (grad, mask) = (call.tensor(0)?, call.tensor(1)?);
    if !descends(&grad) || !descends(&mask) || is_channels_last(grad.shape, grad.strides) {
        return Err("a tensor is not row-major, and PyTorch's devices differ on the result's strides");
    }
    Ok(Adapted::new(call.args))
}

fn gelu<'a>(call: &AtenCall<'a>) -> Result<Adapted<'a>, Decline> {
    by_text(call, &[Some("none"), Some("tanh")])
}

/// PyTorch too treats these exponents apart, which shows at negative zero and infinity.
fn power<'a>(call: &AtenCall<'a>) -> Result<Adapted<'a>, Decline> {
    let special = [2.0, 3.0, 0.5, -0.5, -1.0].iter().position(|&known| number(&call.args[1]) == Some(known));
    let dtype = call.tensor(0)?.dtype;
    let is_float = dtype.is_float() && (call.on_gpu || dtype != DType::F16);
    Ok(Adapted { op: special.filter(|_| is_float).map_or(0, |position| position + 1), ..Adapted::new(call.args) })
}

fn clamp<'a>(call: &AtenCall<'a>) -> Result<Adapted<'a>, Decline> {
    match *call.args {
        [_, min, max] if [min, max].iter().any(|bound| number(bound).is_some_and(f64::is_nan)) => Err("a bound is NaN"),
        [_, Value::None, Value::None] => Err("neither bound is given"),
        [input, min, Value::None] => Ok(Adapted { op: 1, ..Adapted::new(&[input, min]) }),
        [input, Value::None, max] => Ok(Adapted { op: 2, ..Adapted::new(&[input, max]) }),
        _ => Ok(Adapted::new(call.args)),
    }
}

fn nan_to_num<'a>(call: &AtenCall<'a>) -> Result<Adapted<'a>, Decline> {
    let (largest, mut adapted) = (largest(call.tensor(0)?.dtype), Adapted::new(call.args));
    for (arg, default) in adapted.args[1..].iter_mut().zip([0.0, largest, -largest]) {
        *arg = Value::Float(number(arg).unwrap_or(default));
    }
    Ok(adapted)
}
