//! Moves strided runs of elements between any two dtypes, so that kernels need compiling only for f32 and f64.

use fearless_simd::dispatch;
use gemcut_runtime::{DType, Element, bf16, f16, with_element};
use half::slice::HalfFloatSliceExt;

use crate::simd::LEVEL;

/// Elements of some dtype, `stride` elements apart.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub data: *mut u8,
    pub dtype: DType,
    pub stride: isize,
}

impl Run {
    /// The run that starts `offset` elements past `base`.
    #[inline]
    pub(crate) fn new(base: *mut u8, dtype: DType, offset: isize, stride: isize) -> Self {
        Self { data: base.wrapping_offset(offset * dtype.size() as isize), dtype, stride }
    }

    #[inline]
    pub(crate) fn skip(self, count: usize) -> Self {
        Self::new(self.data, self.dtype, count as isize * self.stride, self.stride)
    }

    /// Converts its first elements into `to`.
    ///
    /// # Safety
    /// It has that many readable elements.
    #[inline]
    pub(crate) unsafe fn read<A: Element>(self, to: &mut [A]) {
        // SAFETY: the slice is valid and borrowed alone.
        unsafe { convert(Self::new(to.as_mut_ptr().cast(), A::DTYPE, 0, 1), self, to.len()) }
    }

    /// Its first `spare.len()` elements: in place if they are contiguous `A`s, else converted into `spare`.
    ///
    /// # Safety
    /// It has that many readable elements, which nothing writes while the result lives.
    #[inline]
    pub(crate) unsafe fn view<A: Element>(self, spare: &mut [A]) -> &[A] {
        // SAFETY: passed on from the caller; the dispatcher has checked the alignment.
        unsafe {
            if self.dtype == A::DTYPE && self.stride == 1 && !spare.is_empty() {
                return std::slice::from_raw_parts(self.data.cast(), spare.len());
            }
            self.read(spare);
        }
        spare
    }

    /// Converts `from` into its first elements.
    ///
    /// # Safety
    /// It has that many writable elements, which no other thread touches.
    #[inline]
    pub(crate) unsafe fn write<A: Element>(self, from: &[A]) {
        // SAFETY: the slice is valid, and is only read.
        unsafe { convert(self, Self::new(from.as_ptr().cast_mut().cast(), A::DTYPE, 0, 1), from.len()) }
    }
}

/// # Safety
/// Both runs have `count` valid elements, and do not overlap.
pub(crate) unsafe fn convert(to: Run, from: Run, count: usize) {
    use std::slice::{from_raw_parts as slice, from_raw_parts_mut as slice_mut};
    if count == 0 {
        return;
    }
    // SAFETY: passed on from the caller, and each type matches its dtype.
    unsafe {
        match (to.dtype, from.dtype, to.stride == 1 && from.stride == 1) {
            (a, b, true) if a == b => to.data.copy_from_nonoverlapping(from.data, count * a.size()),
            (a, b, false) if a == b => with_element!(a, T => each(to, from, count, |value: T| value)),
            (DType::F32, DType::F16, true) => {
                slice::<f16>(from.data.cast(), count).convert_to_f32_slice(slice_mut(to.data.cast(), count))
            }
            (DType::F16, DType::F32, true) => {
                slice_mut::<f16>(to.data.cast(), count).convert_from_f32_slice(slice(from.data.cast(), count))
            }
            (DType::F32, DType::BF16, _) => {
                dispatch!(*LEVEL, _ => each(to, from, count, upcast_bf16))
            }
            (DType::BF16, DType::F32, _) => dispatch!(*LEVEL, _ => each(to, from, count, round_to_bf16)),
            (a, b, _) => with_element!(a, To => with_element!(b, From => {
                each(to, from, count, |value: From| To::from_scalar(value.to_scalar()))
            })),
        }
    }
}

#[inline(always)]
fn upcast_bf16(value: bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}

/// Rounds to even, without a branch.
#[inline(always)]
fn round_to_bf16(value: f32) -> bf16 {
    let rounded = value.to_bits().wrapping_add(0x7fff + (value.to_bits() >> 16 & 1));
    bf16::from_bits((if value.is_nan() { value.to_bits() | 0x40_0000 } else { rounded } >> 16) as u16)
}

/// # Safety
/// As for [`convert`], and the runs hold `T`s and `From`s.
#[inline(always)]
unsafe fn each<From: Element, T>(to: Run, from: Run, count: usize, change: impl Fn(From) -> T) {
    let (to_data, from_data) = (to.data.cast::<T>(), from.data.cast::<From>());
    // SAFETY: passed on from the caller.
    let one =
        |to: isize, from: isize| unsafe { to_data.offset(to).write(change(From::read(from_data.offset(from).cast()))) };
    // Strides that are constants let the compiler use vectors.
    match (to.stride, from.stride) {
        (1, 1) => (0..count as isize).for_each(|i| one(i, i)),
        (1, 0) => (0..count as isize).for_each(|i| one(i, 0)),
        _ => (0..count as isize).for_each(|i| one(i * to.stride, i * from.stride)),
    }
}

/// Copies `count` elements that lie `steps` apart in each tensor. Short rows are not worth a call.
///
/// # Safety
/// Both have that many valid elements, and they do not overlap.
#[inline(always)]
pub(crate) unsafe fn copy_row<T: Copy>(to: *mut T, from: *const T, steps: [isize; 2], count: usize) {
    // SAFETY: passed on from the caller.
    unsafe {
        match (steps, count) {
            (_, 1) => to.write(from.read()),
            ([1, 1], 8..) => to.copy_from_nonoverlapping(from, count),
            ([1, 0], _) => {
                let value = from.read();
                (0..count).for_each(|i| to.add(i).write(value));
            }
            _ => (0..count as isize).for_each(|i| to.offset(i * steps[0]).write(from.offset(i * steps[1]).read())),
        }
    }
}
