//! The indexing family's adapters.

use gemcut_runtime::{DType, Value};

use super::common::{is_row_major, tensors};
use crate::call::Decline::Unsupported;
use crate::call::{Adaptation, Adapted, AtenCall, Scratch};
use crate::overload::Overloads;

/// Adds what holds for the family.
pub(crate) fn with_checks(overloads: Overloads) -> Overloads {
    let adapter = overloads.adapter.clone();
    overloads.adapt(move |call, scratch| {
        match !call.on_own_device && tensors(call.args).chain(tensors(call.list)).any(|view| view.shape.contains(&0)) {
            true => Err(Unsupported("a tensor is empty, for which PyTorch skips some checks and adds others")),
            false => adapter(call, scratch),
        }
    })
}

/// The first `COUNT` arguments are the op's. A number after `(input, dim, index)` becomes an element.
pub(crate) fn first<'a, const COUNT: usize>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let args = &call.args[..COUNT];
    let dtype = call.tensor(0)?.dtype;
    if let [_, Value::Int(_), Value::Tensor(_), .., last] = args
        && let Some((number, _)) = last.number()
    {
        let (held, given) = (dtype.round(number), number.to_f64());
        let is_in_range = match dtype.is_float() {
            true => {
                !given.is_finite() || held.to_f64() == given || dtype.round((2.0 * given).into()).to_f64().is_finite()
            }
            false => {
                held == number
                    || given.abs() < 1e15 && held.to_f64() == given.trunc() && given >= held.to_f64().min(0.0)
            }
        };
        if !is_in_range {
            return Err(Unsupported("a number may be outside the range of the dtype"));
        }
    }
    Ok(Adapted::new(args))
}

/// As [`first`], where the argument at `INDEX` must hold i64.
pub(crate) fn first_with_i64<'a, const COUNT: usize, const INDEX: usize>(
    call: &AtenCall<'a>,
    scratch: &'a mut Scratch,
) -> Adaptation<'a> {
    match call.tensor(INDEX)?.dtype {
        DType::I64 => first::<COUNT>(call, scratch),
        _ => Err(Unsupported("the indices are not i64")),
    }
}

pub(crate) fn embedding_backward<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    match call.args {
        [.., Value::Bool(false)] => first::<4>(call, scratch),
        _ => Err(Unsupported("gradients are to be scaled by frequency")),
    }
}

pub(crate) fn nll_loss<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    match *call.args {
        [Value::Tensor(input), _, _, Value::Int(1), _]
            if call.on_gpu && !call.on_own_device && input.shape.len() == 1 =>
        {
            Err(Unsupported("on a GPU, PyTorch has its own rule for the mean of one ignored target"))
        }
        _ => first_with_i64::<5, 1>(call, scratch),
    }
}

fn with_list<'a>(call: &AtenCall<'a>, leading: &[Value<'a>]) -> Adaptation<'a> {
    if tensors(call.list).any(|view| matches!(view.dtype, DType::Bool | DType::U8)) {
        return Err(Unsupported("a mask must be counted first, which needs a wait"));
    }
    let mut adapted = Adapted::new(leading);
    adapted.args.extend_from_slice(call.list);
    Ok(adapted)
}

pub(crate) fn index<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let may_copy =
        call.on_gpu && tensors(call.list).count() > 1 || tensors(call.list).any(|view| view.dtype != DType::I64);
    if may_copy && !call.on_own_device && !tensors(call.args).chain(tensors(call.list)).all(is_row_major) {
        return Err(Unsupported("PyTorch may copy the indices, which changes the result's strides"));
    }
    with_list(call, &call.args[..1])
}

pub(crate) fn index_put<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    with_list(call, &[call.args[0], call.args[2], call.args[3]])
}
