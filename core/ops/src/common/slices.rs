//! Cuts a composition's tensors along one dimension, so that its temporaries stay small.

use gemcut_runtime::{KernelSpec, Planner, Result, TensorRef};

use super::compose::{Rows, for_blocks};

const KERNEL: &str = "slices";

pub(crate) fn spec() -> KernelSpec {
    KernelSpec::new(KERNEL, "expression", &[]).param("ELEMENTS", &[64, 1 << 16, 1 << 19, 1 << 22, 1 << 25])
}

/// Some positions along a dimension of `size`, or with none, the whole.
#[derive(Clone, Copy)]
pub(crate) struct Slice {
    rank: usize,
    cut: Option<(usize, usize, Rows)>,
}

impl Slice {
    /// Its part of a tensor that broadcasts to the shape that was cut.
    pub(crate) fn of(self, tensor: &TensorRef) -> Result<TensorRef> {
        let shape = tensor.layout().shape();
        let own = self.cut.and_then(|(dim, ..)| (dim + shape.len()).checked_sub(self.rank));
        own.filter(|&dim| shape[dim] > 1).map_or_else(|| Ok(tensor.clone()), |dim| self.along(dim, tensor))
    }

    /// Its part of a tensor whose `dim` has as many elements, or a multiple, as the dimension that was cut.
    pub(crate) fn along(self, dim: usize, tensor: &TensorRef) -> Result<TensorRef> {
        let Some((_, size, Rows { first, count, of })) = self.cut else { return Ok(tensor.clone()) };
        let unit = tensor.layout().shape()[dim] / size;
        Rows { first: first * unit, count: count * unit, of }.along(dim, tensor)
    }
}

/// Calls `body` for slices that cover `shape`, cut along one of `dims`.
pub(crate) fn for_slices<'a>(
    planner: &mut Planner<'a>,
    shape: &[usize],
    dims: impl IntoIterator<Item = usize>,
    mut body: impl FnMut(&mut Planner<'a>, Slice) -> Result<()>,
) -> Result<()> {
    let ([most], rank) = (planner.choose(KERNEL, &[], ["ELEMENTS"])?, shape.len());
    let parts = shape.iter().fold(1, |all: usize, &size| all.saturating_mul(size)).div_ceil(most);
    // The outermost that is long enough, or else the longest.
    let dim = dims.into_iter().min_by_key(|&dim| parts.saturating_sub(shape[dim]));
    let Some(dim) = dim.filter(|&dim| parts > 1 && shape[dim] > 1) else {
        return body(planner, Slice { rank, cut: None });
    };
    let size = shape[dim];
    for_blocks(planner, [0, size, (size / parts).max(1)], |planner, rows| {
        body(planner, Slice { rank, cut: Some((dim, size, rows)) })
    })
}
