//! The adapters of batch norm and group norm.

use gemcut_ops::common::strides::inherited;
use gemcut_runtime::{DType, Value, View};

use super::common::{has_memory_format, is_plainly_row_major, layout_of, tensors, undefined_by};
use crate::call::Decline::{self, Invalid, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, Scratch};

fn has_usual_strides(input: &View<'_>) -> Result<bool, Decline> {
    let layout = layout_of(input)?;
    let usual = inherited("input", input.dtype, input.shape, [&layout].into_iter());
    Ok(is_plainly_row_major(input) || !layout.is_contiguous() && usual.is_ok_and(|own| own.strides() == input.strides))
}

/// The dtype that the `parameters` share. PyTorch's devices differ on the calls that this declines.
fn check(call: &AtenCall<'_>, input: View<'_>, parameters: &[Value<'_>]) -> Result<DType, Decline> {
    let dtype = tensors(parameters).next().map_or(input.dtype, |first| first.dtype);
    match () {
        _ if call.on_own_device => Ok(dtype),
        _ if !has_memory_format(&input)? => Err(Unsupported("the input is empty, or has no memory format")),
        _ if !has_usual_strides(&input)? => Err(Unsupported("PyTorch's devices differ on strides of sizes of 1")),
        _ if tensors(parameters).any(|other| other.dtype != dtype) => Err(Unsupported("the dtypes are mixed")),
        _ => Ok(dtype),
    }
}

pub(crate) fn batch_norm<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let (input, is_training) = (call.tensor(0)?, matches!(call.args[5], Value::Bool(true)));
    let dtype = check(call, input, &call.args[1..5])?;
    if !call.on_gpu && !is_training {
        return Err(Unsupported("outside training, PyTorch saves no statistics on the CPU"));
    }
    let mut adapted = Adapted::new(call.args);
    adapted.args.push(Value::DType(if call.on_gpu { input.dtype.accumulator() } else { dtype }));
    adapted.into.extend(tensors(&call.args[3..5]).filter(|_| is_training).copied());
    Ok(adapted)
}

fn with_mask<'a>(call: &AtenCall<'a>, weight: Value<'_>, args: &[Value<'a>]) -> Adaptation<'a> {
    match args.last() {
        Some(Value::Ints([_, for_weight, for_bias]))
            if for_weight + for_bias > 0 && matches!(weight, Value::None) && !call.on_own_device =>
        {
            Err(Unsupported("with no weight, PyTorch's devices differ on the gradients' dtype"))
        }
        Some(Value::Ints(mask)) => Ok(Adapted { undefined: undefined_by(mask), ..Adapted::new(args) }),
        _ => Err(Unsupported("there is no mask")),
    }
}

pub(crate) fn batch_norm_backward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let input = call.tensor(1)?;
    check(call, input, &call.args[2..5])?;
    if !call.on_own_device && !matches!(call.args[7], Value::Bool(true)) && !layout_of(&input)?.is_contiguous() {
        return Err(Unsupported("outside training, PyTorch's devices differ on the gradient's memory format"));
    }
    with_mask(call, call.args[2], call.args)
}

/// PyTorch is also given the input's `sizes`, and on a GPU takes only a row-major one of the parameters' dtype.
fn check_groups(
    call: &AtenCall<'_>,
    input: View<'_>,
    parameters: &[Value<'_>],
    sizes: &[Value<'_>],
) -> Result<DType, Decline> {
    let (&[batch, channels, ref rest @ ..], &[Value::Int(n), Value::Int(c), Value::Int(plane)]) = (input.shape, sizes)
    else {
        return Err(Invalid("the input has no channels"));
    };
    if [batch, channels, rest.iter().product()].map(|size| size as i64) != [n, c, plane] {
        return Err(Unsupported("the sizes are not the input's"));
    }
    let dtype = check(call, input, parameters)?;
    if call.on_gpu && !call.on_own_device && (dtype != input.dtype || !layout_of(&input)?.is_contiguous()) {
        return Err(Unsupported("the input is not row-major, or not of the parameters' dtype"));
    }
    Ok(if call.on_gpu { input.dtype } else { dtype })
}

pub(crate) fn group_norm<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let [input, weight, bias, _, _, _, groups, eps] = *call.args else {
        return Err(Unsupported("an argument is missing"));
    };
    let dtype = check_groups(call, call.tensor(0)?, &[weight, bias], &call.args[3..6])?;
    Ok(Adapted::new(&[input, groups, weight, bias, eps, Value::DType(dtype)]))
}

pub(crate) fn group_norm_backward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let [grad, input, mean, rstd, weight, _, _, _, groups, mask] = *call.args else {
        return Err(Unsupported("an argument is missing"));
    };
    check_groups(call, call.tensor(1)?, &call.args[2..5], &call.args[5..8])?;
    with_mask(call, weight, &[grad, input, groups, mean, rstd, weight, mask])
}
