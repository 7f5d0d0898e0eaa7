//! The copy family's adapters.

use gemcut_ops::common::strides::is_channels_last;
use gemcut_runtime::{DType, Value, View, wrap_dim};

use super::common::{OUT_OF_RANGE, fits, layout_of};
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
    scratch.strides = first.strides.into();
    scratch.shape.insert(dim, 1);
    // A new last dimension has stride 1 in PyTorch too, which matters to the memory format.
    scratch.strides.insert(dim, 1);
    let (shape, strides) = (&scratch.shape[..], &scratch.strides[..]);
    if is_channels_last(first.shape, first.strides) || is_channels_last(shape, strides) {
        return Err(Unsupported("the result may be channels-last"));
    }
    let mut adapted = Adapted::new(&[Value::Int(dim as i64)]);
    for tensor in call.list {
        match tensor {
            Value::Tensor(own) if (own.shape, own.strides) == (first.shape, first.strides) => {
                adapted.args.push(Value::Tensor(View::new(own.device, own.data, own.dtype, shape, strides)))
            }
            _ => return Err(Unsupported("the tensors' shapes or strides differ")),
        }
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
    match repeats || (call.spans_storage && layout_of(&input)?.is_dense()) {
        true => Ok(Adapted::new(call.args)),
        false => Err(Unsupported("the input is a part of a larger tensor, whose layout PyTorch's result keeps")),
    }
}
