//! Plans the split of an f32 factor into bf16 parts, which stands in for TF32 on any matrix unit.

use gemcut_runtime::{DType, Layout, Planner, Result, TensorRef};

use super::call::Product;
use crate::common::tiles::MAX_SCRATCH;

const THREADS: usize = 256;
/// The bf16 in a vector.
const VEC: usize = 8;

/// The depth of the split factors, if the product may use them.
pub(super) fn depth(product: &Product) -> Option<usize> {
    let depth = 3 * product.depth.next_multiple_of(VEC);
    let lines = product.batches * product.rows.max(product.columns).next_multiple_of(VEC);
    (product.allow_tf32 && product.dtype == DType::F32 && lines.saturating_mul(depth) <= MAX_SCRATCH).then_some(depth)
}

/// Splits an argument's batches, rows or columns, and depth, into lines along `dim`. `side` is 0 for the left factor.
pub(super) fn split(planner: &mut Planner<'_>, factor: &TensorRef, dim: usize, side: usize) -> Result<TensorRef> {
    let (from, across) = (factor.layout(), 3 - dim);
    let [batches, outer, depth] = [0, 1, 2].map(|dim| from.shape()[dim]);
    let padded = [batches, outer.next_multiple_of(VEC), depth.next_multiple_of(VEC)];
    let to = Layout::dense("workspace", DType::BF16, &[batches, padded[1], 3 * padded[2]], &[dim, across, 0])?;
    let parts = planner.scratch(DType::BF16, &[to.numel()])?;
    let count = padded.iter().product::<usize>() / VEC;

    let mut kernel = planner.kernel("matmul_split", &[include_str!("kernels/matmul_split.cu")]);
    kernel.reads("from", DType::F32, factor.memory()).writes("to", DType::BF16, parts.memory());
    kernel.size("count", count).divisor("vectors", padded[dim] / VEC).divisor("padded_lines", padded[across]);
    kernel.size("lines", from.shape()[across]).size("length", from.shape()[dim]).size("low_part", side);
    kernel.stride("from_batch", from.strides()[0]).stride("from_line", from.strides()[across]);
    kernel.stride("from_place", from.strides()[dim]).stride("to_part", padded[2] as isize * to.strides()[2]);
    kernel.stride("to_batch", to.strides()[0]).stride("to_line", to.strides()[across]);
    // SAFETY: a thread for each vector of a padded part, which reads only the elements that exist.
    unsafe { planner.launch(kernel, count.div_ceil(THREADS), THREADS) }?;
    parts.as_strided(&[batches, outer, 3 * padded[2]], to.strides(), 0)
}
