//! The row-wise family's overloads.

use gemcut_runtime::{DType, Value};

use crate::overload::{Adapted, AtenCall, Decline, Forms, Scratch, descends, unchanged};
use gemcut_ops::common::strides::is_channels_last;

pub(super) fn forms() -> Vec<Forms> {
    vec![
        Forms::new("_softmax _softmax.out", &["softmax"], softmax).function("softmax"),
        Forms::new("_log_softmax _log_softmax.out", &["log_softmax"], softmax).function("log_softmax"),
        Forms::new("_safe_softmax", &["safe_softmax"], unchanged).function("torch.ops.aten._safe_softmax.default"),
        Forms::new("_softmax_backward_data _softmax_backward_data.out", &["softmax_backward"], softmax_backward)
            .function("softmax"),
        Forms::new(
            "_log_softmax_backward_data _log_softmax_backward_data.out",
            &["log_softmax_backward"],
            softmax_backward,
        )
        .function("log_softmax"),
        Forms::new("native_layer_norm", &["layer_norm"], layer_norm).function("nn.functional.layer_norm"),
        Forms::new("native_layer_norm_backward", &["layer_norm_backward"], layer_norm_backward)
            .function("nn.functional.layer_norm"),
        Forms::new("_fused_rms_norm", &["rms_norm"], rms_norm).function("nn.functional.rms_norm"),
        Forms::new("_fused_rms_norm_backward", &["rms_norm_backward"], rms_norm_backward)
            .function("nn.functional.rms_norm"),
    ]
}

fn softmax<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    match call.args[2] {
        Value::Bool(false) => Ok(Adapted::new(&call.args[..2])),
        _ if call.on_gpu && call.tensor(0)?.dtype == DType::F16 => {
            Ok(Adapted::new(&[call.args[0], call.args[1], Value::DType(DType::F32)]))
        }
        _ => Err("PyTorch widens only f16, and only on a GPU"),
    }
}

fn softmax_backward<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    match call.dtype() == Some(call.tensor(0)?.dtype) || (call.on_gpu && call.dtype() == Some(DType::F16)) {
        true => unchanged(call, scratch),
        false => Err("PyTorch narrows only to f16, and only on a GPU"),
    }
}

fn dtype_at(call: &AtenCall<'_>, position: usize) -> Option<DType> {
    call.tensor(position).ok().map(|tensor| tensor.dtype)
}

/// The dtype of mean and rstd. On the CPU it is the parameters', which may be f32 for an input of a half type.
fn stats_dtype(call: &AtenCall<'_>, input: usize, weight: usize, bias: Option<usize>) -> Result<DType, Decline> {
    let input = call.tensor(input)?;
    let parameters = dtype_at(call, weight).unwrap_or(input.dtype);
    let bias = bias.and_then(|bias| dtype_at(call, bias)).unwrap_or(parameters);
    match () {
        _ if input.shape.contains(&0) => Err("the input is empty"),
        _ if bias != parameters || (call.on_gpu && parameters != input.dtype) => Err("the dtypes are mixed"),
        _ if call.on_gpu => Ok(input.dtype.accumulator()),
        _ => Ok(parameters),
    }
}

fn layer_norm<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let mut adapted = Adapted::new(call.args);
    adapted.args.push(Value::DType(stats_dtype(call, 0, 2, Some(3))?));
    Ok(adapted)
}

fn rms_norm<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    stats_dtype(call, 0, 2, None)?;
    let input = call.tensor(0)?;
    let is_row_major = || descends(&input) && call.tensor(2).ok().is_none_or(|weight| descends(&weight));
    if !call.on_gpu && (!is_row_major() || is_channels_last(input.shape, input.strides)) {
        return Err("a tensor is not row-major, which on the CPU shows in PyTorch's result");
    }
    unchanged(call, scratch)
}

fn layer_norm_backward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    norm_backward(call, stats_dtype(call, 1, 5, Some(6))?, &[3, 4])
}

fn rms_norm_backward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    stats_dtype(call, 1, 4, None)?;
    norm_backward(call, call.tensor(1)?.dtype.accumulator(), &[3])
}

fn norm_backward<'a>(call: &AtenCall<'a>, dtype: DType, stats: &[usize]) -> Result<Adapted<'a>, Decline> {
    let Some(Value::Ints(mask)) = call.args.last() else { return Err("there is no mask") };
    if stats.iter().any(|&position| dtype_at(call, position) != Some(dtype)) {
        return Err("mean or rstd has another dtype than PyTorch gives it");
    }
    let undefined = mask.iter().rev().fold(0, |bits, &wanted| bits << 1 | u8::from(wanted == 0));
    Ok(Adapted { undefined, ..Adapted::new(call.args) })
}
