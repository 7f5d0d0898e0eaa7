//! The overloads that copy, convert or fill. Each becomes `copy_` or `fill`, whose first operand lends its layout.

use gemcut_ops::common::strides::preserved;
use gemcut_runtime::{DType, Dims, Layout, Value, View};

use super::common::{OUT_OF_RANGE, fits, layout_of};
use crate::call::Decline::{self, Invalid, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, MemoryFormat, Scratch};

/// The result's layout, from the size and dtype among the arguments, or else from the first tensor.
fn pattern<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch, default: DType) -> Result<View<'a>, Decline> {
    let like = call.tensor(0).ok();
    let dtype = call.dtype().or(like.map(|like| like.dtype)).unwrap_or(default);
    let size = call.args.iter().find_map(|arg| if let Value::Ints(size) = arg { Some(*size) } else { None });
    let shape: Dims = match (size, like) {
        (None, Some(like)) => like.shape.into(),
        _ => size
            .unwrap_or_default()
            .iter()
            .map(|&size| size.try_into())
            .collect::<Result<_, _>>()
            .or(Err(Invalid("a size is negative")))?,
    };
    let layout = match (like.filter(|_| size.is_none()), call.memory_format, shape.len()) {
        (Some(like), None | Some(MemoryFormat::Preserve), _) => preserved(&layout_of(&like)?, dtype),
        (_, None | Some(MemoryFormat::Contiguous), _) => Layout::contiguous("size", dtype, &shape),
        (_, Some(MemoryFormat::ChannelsLast), 4) => Layout::dense("size", dtype, &shape, &[1, 3, 2, 0]),
        (_, Some(MemoryFormat::ChannelsLast3d), 5) => Layout::dense("size", dtype, &shape, &[1, 4, 3, 2, 0]),
        _ => return Err(Invalid("the memory format does not suit the rank")),
    };
    scratch.strides = layout.or(Err(Unsupported("the size overflows")))?.strides().into();
    scratch.shape = shape;
    Ok(call.pattern(dtype, &scratch.shape, &scratch.strides))
}

pub(crate) fn copy<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    Ok(Adapted::new(&call.args[..2]))
}

pub(crate) fn clone<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    Ok(Adapted::new(&[Value::Tensor(pattern(call, scratch, call.default_dtype)?), call.args[0]]))
}

pub(crate) fn zeros<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    filled(call, scratch, Some(Value::Int(0)))
}

pub(crate) fn ones<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    filled(call, scratch, Some(Value::Int(1)))
}

pub(crate) fn full<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    filled(call, scratch, None)
}

/// With no `value`, it is the first number among the arguments.
fn filled<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch, value: Option<Value<'static>>) -> Adaptation<'a> {
    let given = value.or_else(|| call.args.iter().copied().find(|arg| arg.number().is_some())).unwrap_or(Value::None);
    let (number, kind) = given.number().ok_or(Unsupported("the value is not a number"))?;
    // Only `torch.full` takes its dtype from the value.
    let follows_value = value.is_none() && matches!(call.args[0], Value::Ints(_)) && !kind.is_float();
    let pattern = pattern(call, scratch, if follows_value { kind } else { call.default_dtype })?;
    match fits(number, pattern.dtype) {
        true => Ok(Adapted::new(&[Value::Tensor(pattern), given])),
        false => Err(OUT_OF_RANGE),
    }
}
