//! The search family's adapters.

use gemcut_runtime::{DType, Value};

use super::common::{OUT_OF_RANGE, fits, tensors};
use crate::call::Decline::{self, Invalid, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, Scratch};

/// An integer is compared in the tensor's dtype, so it must not wrap.
fn check_number(call: &AtenCall<'_>) -> Result<(), Decline> {
    let wraps = |arg: &Value<'_>| match arg.number() {
        Some((number, DType::I64)) => !tensors(call.args).all(|view| fits(number, view.dtype)),
        _ => false,
    };
    if call.args.iter().any(wraps) { Err(OUT_OF_RANGE) } else { Ok(()) }
}

fn index_dtype(out_int32: Value<'_>) -> Value<'static> {
    Value::DType(if matches!(out_int32, Value::Bool(true)) { DType::I32 } else { DType::I64 })
}

pub(crate) fn searchsorted<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    check_number(call)?;
    let [sequence, values, out_int32, Value::Bool(right), _, Value::None] = *call.args else {
        return Err(Unsupported("a sorter is given"));
    };
    let right = match (call.text, right) {
        (None, _) | (Some("left"), false) => right,
        (Some("right"), _) => true,
        _ => return Err(Invalid("`side` is unknown, or contradicts `right`")),
    };
    Ok(Adapted::new(&[sequence, values, Value::Bool(right), index_dtype(out_int32)]))
}

pub(crate) fn bucketize<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    check_number(call)?;
    match *call.args {
        [values, boundaries @ Value::Tensor(view), out_int32, right] if view.shape.len() == 1 => {
            Ok(Adapted::new(&[boundaries, values, right, index_dtype(out_int32)]))
        }
        _ => Err(Invalid("the boundaries are not a vector")),
    }
}

pub(crate) fn isin<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    check_number(call)?;
    if tensors(call.args).any(|view| view.dtype == DType::Bool) {
        return Err(Invalid("a tensor holds bools"));
    }
    Ok(Adapted::new(&[call.args[0], call.args[1], call.args[3]]))
}

/// With one test element, it is `eq`, or inverted, `ne`.
pub(crate) fn isin_number<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    let args = isin(call, scratch)?.args;
    Ok(Adapted { op: usize::from(matches!(args[2], Value::Bool(true))), ..Adapted::new(&args[..2]) })
}
