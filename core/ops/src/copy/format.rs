//! PyTorch's guess at whether a tensor is meant to be channels-last, which some results inherit.

use gemcut_runtime::{DType, Layout, Result};

/// The dimensions of a channels-last tensor, innermost first.
fn nesting(rank: usize) -> Option<&'static [usize]> {
    match rank {
        4 => Some(&[1, 3, 2, 0]),
        5 => Some(&[1, 4, 3, 2, 0]),
        _ => None,
    }
}

/// Gaps are allowed. A tensor that could be either is row-major.
pub fn is_channels_last(shape: &[usize], strides: &[isize]) -> bool {
    let Some(order) = nesting(shape.len()).filter(|_| strides[1] > 0) else { return false };
    let reach = |reached: isize, &dim: &usize| {
        let is_ambiguous = dim == 0 && reached == strides[1];
        (shape[dim] > 0 && strides[dim] >= reached && !is_ambiguous)
            .then(|| strides[dim].saturating_mul(shape[dim] as isize))
    };
    order.iter().try_fold(0, reach).is_some()
}

/// A new tensor that is channels-last if all of `sources` are. Errors call it `name`.
pub(super) fn inherited<'a>(
    name: &str,
    dtype: DType,
    shape: &[usize],
    mut sources: impl Iterator<Item = &'a Layout>,
) -> Result<Layout> {
    match nesting(shape.len()) {
        Some(order) if sources.all(|source| is_channels_last(source.shape(), source.strides())) => {
            Layout::dense(name, dtype, shape, order)
        }
        _ => Layout::contiguous(name, dtype, shape),
    }
}
