//! The pointwise adapters: PyTorch's checks of operands, and the overloads that choose among several ops.

use gemcut_ops::common::strides::is_channels_last;
use gemcut_ops::pointwise::{Accuracy, Entry, Gives, Role, Takes, kind};
use gemcut_runtime::{DType, Value};

use super::common::{OUT_OF_RANGE, finite_max, fits, is_row_major, layout_of, number};
use crate::call::Decline::{self, Invalid, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, Scratch, Setting};
use crate::overload::Overloads;

/// Adds what holds for the family, once an adapter has chosen the op and put its operands first.
pub(crate) fn with_checks(overloads: Overloads) -> Overloads {
    let describe = |op: &&str| (Entry::named(op).expect("the table names a pointwise op"), check_of(op));
    let entries: Vec<_> = overloads.ops.iter().map(describe).collect();
    let adapter = overloads.adapter.clone();
    overloads.adapt(move |call, scratch| {
        let mut adapted = adapter(call, scratch)?;
        let (entry, check) = entries[adapted.op];
        if let Some((applies, decline)) = check
            && applies(call, &adapted.args)
        {
            return Err(decline);
        }
        adapted.args.resize(entry.operands.len(), Value::None);
        let result = entry.rule.result(check_operands(entry, call, &adapted.args)?);
        // In place, the result is converted to the tensor's dtype.
        if let ([out], Value::Tensor(first)) = (call.written, call.args[0])
            && std::ptr::eq(out.shape, first.shape)
        {
            let promotes =
                |arg: &Value<'_>| matches!(arg, Value::Tensor(view) if view.dtype.promote(out.dtype) != out.dtype);
            if !call.on_own_device && entry.name.starts_with("clamp") && adapted.args.iter().any(promotes) {
                return Err(Unsupported("PyTorch's devices differ on a bound that promotes the tensor's dtype"));
            }
            adapted.args.push(Value::DType(out.dtype));
        } else if call.written.iter().any(|out| out.dtype != result) {
            // Planning would refuse it too, but at several times the cost.
            return Err(Unsupported("`out` needs a cast"));
        }
        Ok(adapted)
    })
}

fn dtype_of(value: &Value<'_>) -> Option<DType> {
    if let Value::Tensor(view) = value { Some(view.dtype) } else { value.number().map(|number| number.1) }
}

type Condition = fn(&AtenCall<'_>, &[Value<'_>]) -> bool;

/// What PyTorch checks of one op beyond its dtypes and shapes: the calls to decline, and why.
fn check_of(op: &str) -> Option<(Condition, Decline)> {
    fn is_negative(value: &Value<'_>) -> bool {
        number(value).is_some_and(|value| value < 0.0 || value.is_nan())
    }
    Some(match op {
        "add" => (|_, args| matches!(args[2], Value::Bool(_)), Unsupported("`alpha` is a bool")),
        "sub" | "rsub" => {
            (|_, args| args.iter().any(|arg| dtype_of(arg) == Some(DType::Bool)), Invalid("bools cannot be subtracted"))
        }
        "div_trunc" | "floor_divide" | "fmod" | "remainder" => (
            |call, args| {
                let are_integers = args.iter().filter_map(dtype_of).all(|dtype| !dtype.is_float());
                are_integers && number(&args[1]).map_or(!call.on_gpu, |divisor| divisor == 0.0)
            },
            Unsupported("integers may be divided by zero, for which only PyTorch can raise its error"),
        ),
        "pow" => (
            |_, args| matches!(args, [Value::Tensor(base), Value::Int(..0)] if !base.dtype.is_float()),
            Invalid("integers have no negative powers"),
        ),
        "heaviside" => (|_, args| dtype_of(&args[0]) != dtype_of(&args[1]), Invalid("the dtypes differ")),
        "masked_fill" | "fill" => (
            |call, args| match args {
                [Value::Tensor(input), .., Value::Tensor(value)] => {
                    let converts = call.on_own_device && input.dtype.is_float();
                    (value.dtype != input.dtype && !converts) || !value.shape.is_empty()
                }
                _ => false,
            },
            Unsupported("`value` is not a 0-d tensor of the input's dtype"),
        ),
        "softshrink" => (|_, args| is_negative(&args[1]), Invalid("`lambd` is negative or NaN")),
        "celu" => (|_, args| number(&args[1]) == Some(0.0), Invalid("`alpha` is 0")),
        "hardtanh" => (|_, args| number(&args[1]) > number(&args[2]), Unsupported("the bounds are out of order")),
        "leaky_relu_backward" | "elu_backward" => (
            |_, args| matches!(args, [.., Value::Bool(true)]) && is_negative(&args[2]),
            Unsupported("with a slope that is negative or NaN, the result does not give the gradient"),
        ),
        _ => return None,
    })
}

/// Gives their promoted dtype.
fn check_operands(entry: &Entry, call: &AtenCall<'_>, args: &[Value<'_>]) -> Result<DType, Decline> {
    let described = args.iter().map(|arg| match arg {
        Value::Tensor(view) => Some((view.dtype, Some(view.shape.len()))),
        _ => arg.number().map(|(_, dtype)| (dtype, None)),
    });
    let promoted = entry.promoted(described).ok_or(Unsupported("no operand is a tensor"))?;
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
                    return Err(Unsupported(
                        "PyTorch's converted copy of a sliced or expanded tensor has a say in the result's strides",
                    ));
                }
                if entry.rule.takes == Takes::Floats && view.dtype != promoted {
                    return Err(Unsupported("the tensors' dtypes differ"));
                }
            }
            (_, Some((number, dtype))) => {
                let is_rounded = matches!(entry.rule.accuracy, Accuracy::Moved | Accuracy::Exact);
                let is_setting = role == Role::Setting;
                let is_changed =
                    || promoted != promoted.accumulator() && promoted.round(number).to_f64() != number.to_f64();
                // A formula that only selects is right for any setting but NaN.
                let is_served = call.on_own_device && is_rounded && !number.to_f64().is_nan();
                if is_setting && !is_served && (!number.to_f64().is_finite() || is_rounded && is_changed()) {
                    return Err(Unsupported("a setting is not finite, or PyTorch's devices differ on how to round it"));
                }
                let keeps_dtype = is_rounded || is_setting || entry.name == "pow";
                if !fits(number, if keeps_dtype { promoted } else { promoted.accumulator() }) {
                    return Err(OUT_OF_RANGE);
                }
                if role == Role::Setting && kind(dtype) > kind(promoted).max(1) {
                    return Err(Unsupported("a float is given for tensors of integers"));
                }
            }
            _ => {}
        }
    }
    match promoted.is_float() && !has_float && call.default_dtype != DType::F32 && entry.rule.gives != Gives::First {
        true => Err(Unsupported("the result would take the default dtype, which is not f32")),
        false => Ok(promoted),
    }
}

fn by_text<'a>(call: &AtenCall<'a>, choices: &[Option<&str>]) -> Adaptation<'a> {
    let op = choices.iter().position(|choice| *choice == call.text).ok_or(Invalid("the mode is unknown"))?;
    Ok(Adapted { op, ..Adapted::new(call.args) })
}

pub(crate) fn div<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    by_text(call, &[None, Some("trunc"), Some("floor")])
}

pub(crate) fn bitwise_not<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    Ok(Adapted { op: usize::from(call.tensor(0)?.dtype == DType::Bool), ..Adapted::new(call.args) })
}

pub(crate) fn angle<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    match !call.on_own_device && (call.setting)(Setting::NewerThanTested) {
        true => Err(Unsupported("PyTorch's later releases differ on the angle of -0")),
        false => Ok(Adapted::new(call.args)),
    }
}

pub(crate) fn elu_backward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    match *call.args {
        [grad, alpha, scale, input_scale, is_result, input] => {
            Ok(Adapted::new(&[grad, input, alpha, scale, input_scale, is_result]))
        }
        _ => Err(Unsupported("the arguments are not those of elu_backward")),
    }
}

pub(crate) fn dropout_backward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let (grad, mask) = (call.tensor(0)?, call.tensor(1)?);
    if !call.on_own_device
        && (!is_row_major(&grad) || !is_row_major(&mask) || is_channels_last(grad.shape, grad.strides))
    {
        return Err(Unsupported("a tensor is not row-major, and PyTorch's devices differ on the result's strides"));
    }
    Ok(Adapted::new(call.args))
}

pub(crate) fn gelu<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    by_text(call, &[Some("none"), Some("tanh")])
}

/// PyTorch too treats these exponents apart, which shows at negative zero and infinity.
pub(crate) fn pow<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let special = [2.0, 3.0, 0.5, -0.5, -1.0].iter().position(|&known| number(&call.args[1]) == Some(known));
    let dtype = call.tensor(0)?.dtype;
    let is_float = dtype.is_float() && (call.on_gpu || dtype != DType::F16);
    Ok(Adapted { op: special.filter(|_| is_float).map_or(0, |position| position + 1), ..Adapted::new(call.args) })
}

pub(crate) fn clamp<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    match *call.args {
        [_, min, max] if [min, max].iter().any(|bound| number(bound).is_some_and(f64::is_nan)) => {
            Err(Unsupported("a bound is NaN"))
        }
        [_, Value::None, Value::None] => Err(Invalid("neither bound is given")),
        [input, min, Value::None] => Ok(Adapted { op: 1, ..Adapted::new(&[input, min]) }),
        [input, Value::None, max] => Ok(Adapted { op: 2, ..Adapted::new(&[input, max]) }),
        _ => Ok(Adapted::new(call.args)),
    }
}

pub(crate) fn nan_to_num<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let largest = finite_max(call.tensor(0)?.dtype);
    let mut adapted = Adapted::new(call.args);
    for (arg, default) in adapted.args[1..].iter_mut().zip([0.0, largest, -largest]) {
        *arg = Value::Float(number(arg).unwrap_or(default));
    }
    Ok(adapted)
}
