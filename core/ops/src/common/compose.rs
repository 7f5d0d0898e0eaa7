//! What compositions share: views, loops over blocks, and calls of other ops.

use gemcut_runtime::{DType, Dims, Kernel, Layout, Loop, Planner, Result, TensorRef};

/// Adds a call of an op, and gives its first output: `=> out` if that is there, and else a new tensor. It is unsafe, as
/// [`Planner::op`] is.
macro_rules! op {
    ($planner:expr, $name:literal $(, $arg:expr)* $(=> $out:expr)?) => {
        $planner.op($name, &[$($arg.into()),*], &[$($out)?]).map(|mut outputs| outputs.swap_remove(0))
    };
}
pub(crate) use op;

/// Copies, converts and broadcasts.
///
/// # Safety
/// Earlier steps have written `from`.
pub(crate) unsafe fn copy(planner: &mut Planner<'_>, from: &TensorRef, to: &TensorRef) -> Result<()> {
    // SAFETY: passed on from the caller. The first argument only lends its layout.
    unsafe { op!(planner, "copy_", to, from => to) }.map(drop)
}

/// A row-major copy in the workspace.
///
/// # Safety
/// Earlier steps have written `from`.
pub(crate) unsafe fn copied(planner: &mut Planner<'_>, from: &TensorRef, dtype: DType) -> Result<TensorRef> {
    let to = planner.scratch(dtype, from.layout().shape())?;
    // SAFETY: passed on from the caller.
    unsafe { copy(planner, from, &to) }.map(|()| to)
}

/// The tensor itself if it has `dtype`, and else a copy that has.
///
/// # Safety
/// Earlier steps have written `tensor`.
pub(crate) unsafe fn converted(planner: &mut Planner<'_>, tensor: TensorRef, dtype: DType) -> Result<TensorRef> {
    // SAFETY: passed on from the caller.
    if tensor.layout().dtype() == dtype { Ok(tensor) } else { unsafe { copied(planner, &tensor, dtype) } }
}

/// A new tensor in the workspace, with a dense layout.
pub(crate) fn scratch_like(planner: &mut Planner<'_>, like: &Layout) -> Result<TensorRef> {
    planner.scratch(like.dtype(), like.shape())?.as_strided(like.shape(), like.strides(), 0)
}

/// A row-major tensor in another shape.
pub(crate) fn reshaped(tensor: &TensorRef, shape: &[usize]) -> Result<TensorRef> {
    tensor.as_strided(shape, Layout::contiguous("a view", tensor.layout().dtype(), shape)?.strides(), 0)
}

/// The tensor, broadcast to `shape`.
pub(crate) fn expanded(tensor: &TensorRef, shape: &[usize]) -> Result<TensorRef> {
    tensor.as_strided(shape, &tensor.layout().broadcast_strides(tensor.layout().rank(), shape.len()), 0)
}

/// The i64 that count up in row-major order through `shape`.
pub(crate) fn positions(planner: &mut Planner<'_>, shape: &[usize]) -> Result<TensorRef> {
    let count = shape.iter().product::<usize>() as f64;
    // SAFETY: it reads nothing.
    reshaped(&unsafe { op!(planner, "arange", 0.0, count, 1.0, DType::I64) }?, shape)
}

/// Has the device report any of `indices` that is not below `size`.
///
/// # Safety
/// Earlier steps have written `indices`.
pub(crate) unsafe fn check_indices(planner: &mut Planner<'_>, indices: &TensorRef, size: usize) -> Result<()> {
    if indices.layout().numel() == 0 {
        return Ok(());
    }
    let mut shape = Dims::from_elem(size, indices.layout().rank().max(1));
    shape.iter_mut().zip(indices.layout().shape()).skip(1).for_each(|(own, size)| *own = *size);
    let table = indices.as_strided(&shape, &vec![0; shape.len()], 0)?;
    // SAFETY: passed on from the caller. The table repeats the first index.
    unsafe { op!(planner, "gather", &table, 0, indices) }.map(drop)
}

pub(crate) fn transposed(tensor: &TensorRef, [a, b]: [usize; 2]) -> Result<TensorRef> {
    let (mut shape, mut strides) = (Dims::from(tensor.layout().shape()), Dims::from(tensor.layout().strides()));
    shape.swap(a, b);
    strides.swap(a, b);
    tensor.as_strided(&shape, &strides, 0)
}

/// In each iteration of `of`, the next slice along the first dimension.
pub(crate) fn each_slice(tensor: &TensorRef, of: Loop) -> Result<TensorRef> {
    let layout = tensor.layout();
    tensor.advancing(of, 0, 1).as_strided(&layout.shape()[1..], &layout.strides()[1..], 0)
}

/// Some rows of a matrix: `count` from `first`, and as many again in each iteration of a loop.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub first: usize,
    pub count: usize,
    pub of: Loop,
}

impl Rows {
    pub(crate) fn of(self, matrix: &TensorRef) -> Result<TensorRef> {
        self.along(0, matrix)
    }

    /// Where `dim` counts the rows.
    pub(crate) fn along(self, dim: usize, tensor: &TensorRef) -> Result<TensorRef> {
        Ok(tensor.narrow(dim, self.first..self.first + self.count)?.advancing(self.of, dim, self.count))
    }

    pub(crate) fn declare(self, kernel: &mut Kernel<'_>, name: &str) {
        kernel.size(&format!("first_{name}"), self.first).size(&format!("{name}_count"), self.count);
        kernel.iteration(&format!("{name}_block"), self.of);
    }
}

/// Calls `body` for the full blocks of `size` from `first`, and again for what is left before `end`.
pub(crate) fn for_blocks<'a>(
    planner: &mut Planner<'a>,
    [first, end, size]: [usize; 3],
    mut body: impl FnMut(&mut Planner<'a>, Rows) -> Result<()>,
) -> Result<()> {
    let (full, rest) = ((end - first) / size, (end - first) % size);
    planner.repeat(full, |planner, of| body(planner, Rows { first, count: size, of }))?;
    planner.repeat(rest.min(1), |planner, of| body(planner, Rows { first: end - rest, count: rest, of }))
}
