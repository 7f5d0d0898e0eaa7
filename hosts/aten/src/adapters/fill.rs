//! The overloads that copy, convert or fill. Each becomes `copy_` or `fill`, whose first operand lends its layout.

use gemcut_runtime::{DType, Dims, Layout, Value, View};

use super::pointwise::fits;
use crate::overload::{Adapted, AtenCall, Decline, Forms, MemoryFormat, Scratch, layout_of};

const ZERO: Option<Value<'static>> = Some(Value::Int(0));
const ONE: Option<Value<'static>> = Some(Value::Int(1));

pub(super) fn forms() -> Vec<Forms> {
    let fill = |names: &str, value| Forms::new(names, &["fill"], move |call, scratch| filled(call, scratch, value));
    vec![
        Forms::new("copy_", &["copy_"], |call, _| Ok(Adapted::new(&call.args[..2]))).function("to"),
        Forms::new("_to_copy", &["copy_"], copied).function("to"),
        Forms::new("clone", &["copy_"], copied),
        fill("zero zero_ zero.out", ZERO).function("zero_"),
        fill("zeros", ZERO),
        fill("zeros_like", ZERO),
        fill("new_zeros", ZERO),
        fill("ones", ONE),
        fill("ones_like", ONE),
        fill("new_ones", ONE),
        fill("full", None),
        fill("full_like", None),
        fill("new_full", None),
        fill("scalar_tensor", None),
    ]
}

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
            .or(Err("a size is negative"))?,
    };
    let layout = match (like.filter(|_| size.is_none()), call.memory_format, shape.len()) {
        (Some(like), None | Some(MemoryFormat::Preserve), _) => {
            gemcut_ops::common::strides::preserved(&layout_of(&like)?, dtype)
        }
        (_, None | Some(MemoryFormat::Contiguous), _) => Layout::contiguous("size", dtype, &shape),
        (_, Some(MemoryFormat::ChannelsLast), 4) => Layout::dense("size", dtype, &shape, &[1, 3, 2, 0]),
        (_, Some(MemoryFormat::ChannelsLast3d), 5) => Layout::dense("size", dtype, &shape, &[1, 4, 3, 2, 0]),
        _ => return Err("the memory format does not suit the rank"),
    };
    (scratch.shape, scratch.strides) = (shape, layout.or(Err("the size overflows"))?.strides().into());
    Ok(call.pattern(dtype, &scratch.shape, &scratch.strides))
}

fn copied<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    Ok(Adapted::new(&[Value::Tensor(pattern(call, scratch, call.default_dtype)?), call.args[0]]))
}

/// With no `value`, it is the first number among the arguments.
fn filled<'a>(
    call: &AtenCall<'a>,
    scratch: &'a mut Scratch,
    value: Option<Value<'static>>,
) -> Result<Adapted<'a>, Decline> {
    let given = value.or_else(|| call.args.iter().copied().find(|arg| arg.number().is_some())).unwrap_or(Value::None);
    let (number, kind) = given.number().ok_or("the value is not a number")?;
    // Only `torch.full` takes its dtype from the value.
    let follows_value = value.is_none() && matches!(call.args[0], Value::Ints(_)) && !kind.is_float();
    let pattern = pattern(call, scratch, if follows_value { kind } else { call.default_dtype })?;
    match fits(number, pattern.dtype) {
        true => Ok(Adapted::new(&[Value::Tensor(pattern), given])),
        false => Err("a number is outside the range of the dtype"),
    }
}
