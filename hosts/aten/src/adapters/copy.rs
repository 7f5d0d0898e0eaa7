//! The copy family's adapters.

use gemcut_ops::common::strides::is_channels_last;
use gemcut_runtime::{DType, Value, View, wrap_dim};

use super::common::{OUT_OF_RANGE, fits, layout_of, tensors};
use crate::call::Decline::{Invalid, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, Scratch};

pub(crate) fn arange<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let numbers = &call.args[..call.args.iter().take_while(|arg| arg.number().is_some()).count()];
    let [start, end, step] = match *numbers {
        [end] => [Value::Int(0), end, Value::Int(1)],
        [start, end] => [start, end, Value::Int(1)],
        [start, end, step] => [start, end, step],
        _ => return Err(Unsupported("the bounds are not numbers")),
    };
    let are_integers = numbers.iter().all(|number| matches!(number, Value::Int(_)));
    let dtype = call.dtype().unwrap_or(if are_integers { DType::I64 } else { call.default_dtype });
    Ok(Adapted::new(&[start, end, step, Value::DType(dtype)]))
}

pub(crate) fn cat<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let mut adapted = Adapted::new(&call.args[1..]);
    adapted.args.extend_from_slice(call.list);
    Ok(adapted)
}

/// What this declines, PyTorch turns into a call of `cat`.
pub(crate) fn stack<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    let (&[Value::Tensor(first), ..], Value::Int(dim)) = (call.list, call.args[1]) else {
        return Err(Invalid("there are no tensors"));
    };
    let dim = wrap_dim("dim", dim, first.shape.len() + 1).or(Err(Invalid("the dimension is out of range")))?;
    scratch.shape = first.shape.into();
    scratch.shape.insert(dim, 1);
    for own in tensors(call.list) {
        if own.shape != first.shape || (own.strides != first.strides && !call.on_own_device) {
            return Err(Unsupported("the tensors' shapes or strides differ"));
        }
        // A new last dimension has stride 1 in PyTorch too, which matters to the memory format.
        scratch.strides.extend(own.strides[..dim].iter().chain(&[1]).chain(&own.strides[dim..]).copied());
    }
    let shape = &scratch.shape[..];
    let may_be_channels_last =
        || is_channels_last(first.shape, first.strides) || is_channels_last(shape, &scratch.strides[..shape.len()]);
    if !call.on_own_device && may_be_channels_last() {
        return Err(Unsupported("the result may be channels-last"));
    }
    let mut adapted = Adapted::new(&[Value::Int(dim as i64)]);
    for (own, strides) in tensors(call.list).zip(scratch.strides.chunks(shape.len())) {
        adapted.args.push(Value::Tensor(View::new(own.device, own.data, own.dtype, shape, strides)));
    }
    Ok(adapted)
}

pub(crate) fn constant_pad_nd<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let dtype = call.tensor(0)?.dtype;
    match call.args[2].number() {
        Some((value, _)) if fits(value, dtype) => Ok(Adapted::new(call.args)),
        _ => Err(OUT_OF_RANGE),
    }
}

/// Unless the input repeats itself, PyTorch copies all of its storage, gaps included, and programs can see that.
pub(crate) fn scatter<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let input = call.tensor(0)?;
    let repeats = input.shape.iter().zip(input.strides).any(|(&size, &stride)| size > 1 && stride == 0);
    match call.on_own_device || repeats || (call.spans_storage && layout_of(&input)?.is_dense()) {
        true => Ok(Adapted::new(call.args)),
        false => Err(Unsupported("the input is a part of a larger tensor, whose layout PyTorch's result keeps")),
    }
}
