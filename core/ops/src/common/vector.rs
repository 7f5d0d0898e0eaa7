//! How many elements a thread loads or stores at once: the `VEC` of a kernel.

use gemcut_runtime::{DType, Layout, Walk};

/// The size of the largest load or store, which is also the most that [`Layout::alignment`] reports.
pub const VECTOR_BYTES: usize = 16;

/// The most elements that a thread computes on at once. More would cost registers, and so occupancy.
pub const MAX_COMPUTE_WIDTH: usize = 8;

/// The elements of `dtype` in the largest vector.
pub fn full_width(dtype: DType) -> usize {
    VECTOR_BYTES / dtype.size()
}

/// The width for a kernel that computes on tensors of `dtypes`. A vector of any of them is one load or store.
pub fn compute_width(dtypes: impl IntoIterator<Item = DType>) -> usize {
    dtypes.into_iter().map(full_width).fold(MAX_COMPUTE_WIDTH, usize::min)
}

/// Whether a vector of `width` elements may start at the first element. One of more than [`VECTOR_BYTES`] is moved in
/// pieces of that size.
pub fn is_aligned(tensor: &Layout, width: usize) -> bool {
    tensor.alignment() >= VECTOR_BYTES.min(width * tensor.dtype().size())
}

/// Whether `walk`, in which `tensor` is number `slot`, can visit it in aligned vectors of `width` elements.
pub fn is_vectorizable<const N: usize>(tensor: &Layout, walk: &Walk<N>, slot: usize, width: usize) -> bool {
    is_aligned(tensor, width) && walk.is_vectorizable(slot, width)
}

/// Whether a vector of `width` elements may start at every position of `walk`, in which `tensor` is number `slot`.
pub fn is_aligned_throughout<const N: usize>(tensor: &Layout, walk: &Walk<N>, slot: usize, width: usize) -> bool {
    is_aligned(tensor, width) && walk.dims().iter().all(|(_, strides)| strides[slot] % width as isize == 0)
}

/// Whether every line along the last dimension is a whole number of aligned vectors of `width` elements.
pub fn has_lines_of_vectors(tensor: &Layout, width: usize) -> bool {
    let mut dims = tensor.shape().iter().zip(tensor.strides()).rev();
    is_aligned(tensor, width)
        && dims.next().is_some_and(|(size, &stride)| size.is_multiple_of(width) && stride == 1)
        && dims.all(|(&size, stride)| size == 1 || stride % width as isize == 0)
}

/// The full width if `tensor` is contiguous and aligned for it, and otherwise 1.
pub fn contiguous_width(tensor: &Layout) -> usize {
    let width = full_width(tensor.dtype());
    if tensor.is_contiguous() && is_aligned(tensor, width) { width } else { 1 }
}

/// The largest power of two that `fits` and for which all of `tensors` are aligned, or 1. They share one dtype.
pub fn largest_width(tensors: &[&Layout], fits: impl Fn(usize) -> bool) -> usize {
    let mut widths = (1..=full_width(tensors[0].dtype()).ilog2()).rev().map(|shift| 1 << shift);
    widths.find(|&width| tensors.iter().all(|tensor| is_aligned(tensor, width)) && fits(width)).unwrap_or(1)
}

/// The integer dtype that stands for any element of `bytes`, up to 8, that is only copied.
pub fn word(bytes: usize) -> DType {
    [DType::U8, DType::I16, DType::I32, DType::I64][bytes.ilog2() as usize]
}
