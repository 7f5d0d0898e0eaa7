//! The strides that PyTorch gives a new result.

use std::cmp::Ordering;

use gemcut_runtime::{DType, Dims, Layout, Result};

const CHANNELS_LAST: [usize; 4] = [1, 3, 2, 0];
const CHANNELS_LAST_3D: [usize; 5] = [1, 4, 3, 2, 0];

/// The dimensions from innermost to outermost. The first of `tensors` that can tell two apart decides between them.
fn nesting(shape: &[usize], tensors: &[Dims<isize>]) -> Dims {
    let compare = |a: usize, b: usize| {
        let verdict = |strides: &Dims<isize>| match strides[a].abs().cmp(&strides[b].abs()) {
            _ if strides[a] == 0 || strides[b] == 0 => None,
            Ordering::Equal => (shape[a] > shape[b]).then_some(Ordering::Greater),
            order => Some(order),
        };
        tensors.iter().find_map(verdict)
    };
    // The comparison is not a total order, so the result depends on this being an insertion sort, as PyTorch's is.
    let mut order: Dims = (0..shape.len()).rev().collect();
    for mut moving in 1..order.len() {
        for earlier in (0..moving).rev() {
            match compare(order[earlier], order[moving]) {
                Some(Ordering::Greater) => {
                    order.swap(earlier, moving);
                    moving = earlier;
                }
                Some(_) => break,
                None => {}
            }
        }
    }
    order
}

/// Dense and in the order of `like`, as `torch.empty_like` is.
pub fn preserved(like: &Layout, dtype: DType) -> Result<Layout> {
    match like.is_dense() && like.strides().iter().all(|&stride| stride >= 0) {
        true => Layout::new("out", dtype, like.shape(), like.strides()),
        false => Layout::dense("out", dtype, like.shape(), &nesting(like.shape(), &[like.strides().into()])),
    }
}

/// For an elementwise result of `shape`, to which each of `inputs` broadcasts. A number operand broadcasts too.
pub(crate) fn elementwise(inputs: &[&Layout], has_number: bool, dtype: DType, shape: &[usize]) -> Result<Layout> {
    let is_uniform = !has_number && inputs.iter().all(|input| input.shape() == shape);
    if is_uniform && inputs.iter().all(|input| input.is_contiguous()) {
        return Layout::contiguous("out", dtype, shape);
    }
    if is_uniform && shape.len() == 4 && inputs.iter().all(|input| input.is_packed_in(CHANNELS_LAST)) {
        return Layout::dense("out", dtype, shape, &CHANNELS_LAST);
    }
    if is_uniform && inputs.iter().all(|input| input.strides() == inputs[0].strides()) {
        return preserved(inputs[0], dtype);
    }
    let stretched = |input: &&Layout| -> Dims<isize> {
        let missing = shape.len() - input.rank();
        let own = |dim: usize| if input.shape()[dim] == shape[missing + dim] { input.strides()[dim] } else { 0 };
        std::iter::repeat_n(0, missing).chain((0..input.rank()).map(own)).collect()
    };
    Layout::dense("out", dtype, shape, &nesting(shape, &inputs.iter().map(stretched).collect::<Vec<_>>()))
}

/// The dimensions of a channels-last tensor, innermost first.
fn channels_last_order(rank: usize) -> Option<&'static [usize]> {
    match rank {
        4 => Some(&CHANNELS_LAST),
        5 => Some(&CHANNELS_LAST_3D),
        _ => None,
    }
}

/// The same for any rank from 2 on.
pub(crate) fn channels_innermost(rank: usize) -> Dims {
    [1].into_iter().chain((2..rank).rev()).chain([0]).collect()
}

/// PyTorch's guess at whether a tensor is meant to be channels-last. Gaps are allowed.
/// A tensor that could be either is row-major.
pub fn is_channels_last(shape: &[usize], strides: &[isize]) -> bool {
    let Some(order) = channels_last_order(shape.len()).filter(|_| strides[1] > 0) else { return false };
    let reach = |reached: isize, &dim: &usize| {
        let is_ambiguous = dim == 0 && reached == strides[1];
        (shape[dim] > 0 && strides[dim] >= reached && !is_ambiguous)
            .then(|| strides[dim].saturating_mul(shape[dim] as isize))
    };
    order.iter().try_fold(0, reach).is_some()
}

/// A new tensor that is channels-last if all of `sources` are. Errors call it `name`.
pub fn inherited<'a>(
    name: &str,
    dtype: DType,
    shape: &[usize],
    mut sources: impl Iterator<Item = &'a Layout>,
) -> Result<Layout> {
    match channels_last_order(shape.len()) {
        Some(order) if sources.all(|source| is_channels_last(source.shape(), source.strides())) => {
            Layout::dense(name, dtype, shape, order)
        }
        _ => Layout::contiguous(name, dtype, shape),
    }
}
