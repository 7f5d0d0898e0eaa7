//! What the adapters share.

use gemcut_ops::common::strides::is_channels_last;
use gemcut_runtime::{DType, Layout, Scalar, Value, View};

use crate::call::Decline;

/// PyTorch raises an error for some such numbers, and wraps or rounds others.
pub(crate) const OUT_OF_RANGE: Decline = Decline::Unsupported("a number is outside the range of the dtype");

pub(crate) fn layout_of(view: &View<'_>) -> Result<Layout, Decline> {
    Layout::new("a tensor", view.dtype, view.shape, view.strides).or(Err(Decline::Unsupported("a tensor is too large")))
}

/// Whether its dimensions, even those of size 1, nest as a row-major tensor's do.
pub(crate) fn is_row_major(view: &View<'_>) -> bool {
    let dims = view.shape.iter().zip(view.strides).filter(|dim| *dim.1 != 0);
    dims.is_sorted_by(|(_, outer), (size, inner)| outer > inner || (outer == inner && **size == 1))
}

/// Whether it has elements, and is dense in one of PyTorch's memory formats. All of its kernels then keep that format.
pub(crate) fn has_memory_format(view: &View<'_>) -> Result<bool, Decline> {
    let (layout, is_last) = (layout_of(view)?, is_channels_last(view.shape, view.strides));
    Ok(layout.numel() > 0 && if is_last { layout.is_dense() } else { layout.is_contiguous() })
}

/// Whether it has a new row-major tensor's strides, in dimensions of size 1 too.
pub(crate) fn is_plainly_row_major(view: &View<'_>) -> bool {
    let next = |step: usize, (&size, &stride): (&usize, &isize)| (stride as usize == step).then(|| step * size.max(1));
    view.shape.iter().zip(view.strides).rev().try_fold(1, next).is_some()
}

pub(crate) fn tensors<'a>(values: &'a [Value<'a>]) -> impl Iterator<Item = &'a View<'a>> {
    values.iter().filter_map(|value| if let Value::Tensor(view) = value { Some(view) } else { None })
}

pub(crate) fn number(value: &Value<'_>) -> Option<f64> {
    value.number().map(|(number, _)| number.to_f64())
}

/// Whether PyTorch converts `number` to `dtype` without an error or a wrap.
pub(crate) fn fits(number: Scalar, dtype: DType) -> bool {
    match (number, dtype.round(number)) {
        _ if dtype == DType::Bool => true,
        (_, Scalar::Float(_)) => !number.to_f64().is_finite() || number.to_f64().abs() <= finite_max(dtype),
        (Scalar::Float(given), Scalar::Int(held)) => {
            given.trunc() == held as f64 && held != i64::MAX && (held != 0 || given == 0.0)
        }
        (given, held) => given == held,
    }
}

pub(crate) fn finite_max(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => gemcut_runtime::f16::MAX.into(),
        DType::BF16 => gemcut_runtime::bf16::MAX.into(),
        DType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    }
}

/// A bit for each result that an `output_mask` leaves out.
pub(crate) fn undefined_by(mask: &[i64]) -> u8 {
    mask.iter().rev().fold(0, |bits, &wanted| bits << 1 | u8::from(wanted == 0))
}
