//! The matmul family's overloads.

use std::sync::OnceLock;

use gemcut_runtime::{DType, Device, Value, View, registry};

use crate::overload::{Adapted, AtenCall, Decline, Forms, Scratch, Setting};
use gemcut_ops::matmul::pitch;

/// The positions of the numbers, in the ops that have an addend.
const BETA: usize = 3;
const ALPHA: usize = 4;

pub(super) fn forms() -> Vec<Forms> {
    let matrices = [
        Forms::new("mm mm.out", &["mm"], adapt),
        Forms::new("bmm bmm.out", &["bmm"], adapt),
        Forms::new("addmm addmm_ addmm.out", &["addmm"], adapt),
        Forms::new("baddbmm baddbmm_ baddbmm.out", &["baddbmm"], adapt),
    ];
    let vectors = [
        Forms::new("mv", &["mv"], adapt),
        Forms::new("addmv addmv_ addmv.out", &["addmv"], adapt),
        Forms::new("dot", &["dot"], adapt),
    ];
    // PyTorch has a vendor's BLAS everywhere, with routines of their own for vectors.
    let matrices = matrices.map(|forms| forms.fast_when(reaches_a_library).needs_override());
    matrices.into_iter().chain(vectors.map(|forms| forms.fast_when(|_| false))).collect()
}

fn adapt<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let (dtype, mut adapted) = (call.tensor(1)?.dtype, Adapted::new(call.args));
    let is_custom_for_dtype = match dtype {
        DType::F16 => (call.setting)(Setting::CustomF16Matmul),
        DType::BF16 => (call.setting)(Setting::CustomBf16Matmul),
        _ => false,
    };
    if is_custom_for_dtype || (call.setting)(Setting::CustomMatmul) {
        return Err("one of PyTorch's switches asks for another algorithm");
    }
    if let Some(&[beta, alpha]) = call.args.get(BETA..=ALPHA) {
        let overflows = |number: f64| dtype != DType::F64 && number.is_finite() && number.abs() > f32::MAX.into();
        if [beta, alpha].iter().any(|scale| number(scale).is_none_or(overflows)) {
            return Err("a number is outside the range of the dtype");
        }
        if number(&alpha).is_some_and(|alpha| alpha == 0.0 || !alpha.is_finite()) {
            return Err("with an alpha that is 0 or not finite, where NaN appears depends on PyTorch's BLAS");
        }
        if number(&beta) == Some(1.0) {
            adapted.args[BETA] = Value::None;
        }
    }
    // PyTorch never rounds a product with a vector.
    let right = call.tensor(2).or_else(|_| call.tensor(1))?;
    let allow_tf32 = dtype == DType::F32 && right.shape.len() > 1 && (call.setting)(Setting::AllowTf32);
    adapted.args.push(Value::Bool(allow_tf32));
    Ok(adapted)
}

fn number(value: &Value<'_>) -> Option<f64> {
    value.number().map(|(number, _)| number.to_f64())
}

/// Whether the backend has a product of its own, and these are layouts that a BLAS takes. The portable kernel would
/// lose to PyTorch, even where that first copies a tensor.
fn reaches_a_library(call: &AtenCall<'_>) -> bool {
    let (addend, left, right) = match call.args {
        [Value::Tensor(left), Value::Tensor(right)] => (None, left, right),
        [Value::Tensor(addend), Value::Tensor(left), Value::Tensor(right), ..] => (Some(addend), left, right),
        _ => return false,
    };
    let (&[.., rows, _], &[.., depth, columns]) = (left.shape, right.shape) else { return false };
    let is_added_in_passing = |addend: &View<'_>| match (addend.shape, addend.strides) {
        (&[length], &[1]) => {
            let is_plain = number(&call.args[BETA]) == Some(1.0) && addend.data.addr().is_multiple_of(16);
            is_plain && length == columns && left.shape.len() == 2 && depth.min(columns) > 1
        }
        (shape, _) => shape.ends_with(&[rows, columns]) && is_packed(addend),
    };
    let is_half_in_place =
        |out: &View<'_>| out.dtype.size() == 2 && addend.is_some_and(|addend| addend.data == out.data);
    depth > 0
        && !call.written.iter().any(is_half_in_place)
        && (left.shape.len() == 2 || left.shape[0] <= u16::MAX.into())
        && [left, right].into_iter().all(has_pitch)
        && call.written.iter().all(is_packed)
        && addend.is_none_or(is_added_in_passing)
        && has_override(call.device)
}

fn has_pitch(view: &View<'_>) -> bool {
    let (&[.., rows, columns], &[.., row, column]) = (view.shape, view.strides) else { return false };
    pitch([rows, columns], [row, column]).or_else(|| pitch([columns, rows], [column, row])).is_some()
}

/// Whether each matrix is row-major with no gaps.
fn is_packed(view: &View<'_>) -> bool {
    let (&[.., rows, columns], &[.., row, column]) = (view.shape, view.strides) else { return false };
    pitch([rows, columns], [row, column]) == Some(columns)
}

fn has_override(device: Device) -> bool {
    // Asking takes a lock and allocates, and PyTorch has one kind of GPU in a process.
    static FIRST: OnceLock<(&str, bool)> = OnceLock::new();
    let ask = || registry::op("mm").is_ok_and(|op| op.implementations(device).iter().any(|name| name != "portable"));
    let &(backend, answer) = FIRST.get_or_init(|| (device.backend(), ask()));
    if backend == device.backend() { answer } else { ask() }
}
