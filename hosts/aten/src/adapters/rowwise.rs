//! The row-wise family's adapters.

use gemcut_ops::common::strides::is_channels_last;
use gemcut_runtime::{DType, Value};

use super::common::{is_row_major, undefined_by};
use crate::call::Decline::{self, Invalid, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, Scratch};

pub(crate) fn softmax<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    match call.args[2] {
        Value::Bool(false) => Ok(Adapted::new(&call.args[..2])),
        _ if call.on_gpu && call.tensor(0)?.dtype == DType::F16 => {
            Ok(Adapted::new(&[call.args[0], call.args[1], Value::DType(DType::F32)]))
        }
        _ => Err(Invalid("PyTorch upcasts only f16, and only on a GPU")),
    }
}

pub(crate) fn softmax_backward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    match call.dtype() == Some(call.tensor(0)?.dtype) || (call.on_gpu && call.dtype() == Some(DType::F16)) {
        true => Ok(Adapted::new(call.args)),
        false => Err(Unsupported("PyTorch downcasts only to f16, and only on a GPU")),
    }
}

fn dtype_at(call: &AtenCall<'_>, position: usize) -> Option<DType> {
    call.tensor(position).ok().map(|tensor| tensor.dtype)
}

/// The dtype of mean and rstd. On the CPU it is the parameters', which may be f32 for an input of a half type.
fn stats_dtype(call: &AtenCall<'_>, input: usize, weight: usize, bias: Option<usize>) -> Result<DType, Decline> {
    let input = call.tensor(input)?;
    if call.on_own_device {
        return Ok(input.dtype.accumulator());
    }
    let parameters = dtype_at(call, weight).unwrap_or(input.dtype);
    let bias = bias.and_then(|bias| dtype_at(call, bias)).unwrap_or(parameters);
    if input.shape.contains(&0) {
        return Err(Unsupported("the input is empty"));
    }
    if bias != parameters || (call.on_gpu && parameters != input.dtype) {
        return Err(Unsupported("the dtypes are mixed"));
    }
    Ok(if call.on_gpu { input.dtype.accumulator() } else { parameters })
}

pub(crate) fn layer_norm<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let mut adapted = Adapted::new(call.args);
    adapted.args.push(Value::DType(stats_dtype(call, 0, 2, Some(3))?));
    Ok(adapted)
}

pub(crate) fn rms_norm<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    stats_dtype(call, 0, 2, None)?;
    let input = call.tensor(0)?;
    let all_row_major = || is_row_major(&input) && call.tensor(2).ok().is_none_or(|weight| is_row_major(&weight));
    if !call.on_gpu && (!all_row_major() || is_channels_last(input.shape, input.strides)) {
        return Err(Unsupported("a tensor is not row-major, which on the CPU shows in PyTorch's result"));
    }
    Ok(Adapted::new(call.args))
}

pub(crate) fn layer_norm_backward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    norm_backward(call, stats_dtype(call, 1, 5, Some(6))?, &[3, 4])
}

pub(crate) fn rms_norm_backward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    stats_dtype(call, 1, 4, None)?;
    norm_backward(call, call.tensor(1)?.dtype.accumulator(), &[3])
}

fn norm_backward<'a>(call: &AtenCall<'a>, dtype: DType, stats: &[usize]) -> Adaptation<'a> {
    let Some(Value::Ints(mask)) = call.args.last() else { return Err(Unsupported("there is no mask")) };
    if stats.iter().any(|&position| dtype_at(call, position) != Some(dtype)) {
        return Err(Unsupported("mean or rstd has another dtype than PyTorch gives it"));
    }
    Ok(Adapted { undefined: undefined_by(mask), ..Adapted::new(call.args) })
}
