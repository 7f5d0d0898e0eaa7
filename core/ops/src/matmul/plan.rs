//! Plans the portable kernels: for the matrix units if the heuristics say so, and else tiles or dots in plain arithmetic.

use gemcut_runtime::{Planner, Result};

use super::call::Product;
use super::results::{self, Results, declare, strides};
use super::units;
use crate::common::LANES_SOURCE;
use crate::common::vector::full_width;

const THREADS: usize = 256;
/// A split's depth is a multiple of this, so that only the last has a partial stage.
const SPLIT_STEP: usize = 16;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let product = Product::new(planner);
    let vectorized = product.by_vectors();
    if vectorized.is_none()
        && let Some(product) = units::wanted(planner, product)?
    {
        return units::plan(planner, product);
    }
    let product = vectorized.unwrap_or(product);
    let Product { dtype, batches, rows, columns, depth, left, right, .. } = product;
    let along = if rows > columns { left.column } else { right.row }.unsigned_abs() == 1;
    let width = if vectorized.is_some() { full_width(dtype) } else { 1 };
    let inputs = [&product.sizes()[..], &[("ALONG", along.into()), ("VEC", width)]].concat();
    let [tiled, splits] = planner.choose("matmul", &inputs, ["TILED", "SPLITS"])?;

    let count = batches * rows * columns;
    let accumulator = dtype.accumulator();
    let results @ Results { span, splits, .. } = Results::new(planner, product, splits, SPLIT_STEP)?;

    let (written, stored) = results.destination();

    let (mut kernel, blocks, threads) = if tiled == 1 {
        let [tile, own] = planner.choose("matmul", &inputs, ["TILE", "OWN"])?;
        // From one thread for each of the tile's rows, up to 256.
        let own = own.clamp(tile / 16, if tile < 64 { 4 } else { 8 });
        let (down, across) = (rows.div_ceil(tile), columns.div_ceil(tile));
        let mut kernel = results::kernel(planner, "matmul_tiles", &written, &[include_str!("kernels/matmul_tiles.cu")]);
        kernel.constant("TILE", tile).constant("OWN", own).divisor("down", down).divisor("across", across);
        // Two stages of each factor, each with 64 bytes of every line.
        kernel.shared_memory(4 * 64 * (tile + 4));
        (kernel, splits * batches * down * across, (tile / own).pow(2))
    } else {
        let [lanes, items] = planner.choose("matmul", &inputs, ["LANES", "ITEMS"])?;
        let mut kernel =
            results::kernel(planner, "matmul_dots", &written, &[LANES_SOURCE, include_str!("kernels/matmul_dots.cu")]);
        kernel.constant("VEC", width).constant("ITEMS", if width > 1 { items } else { 1 });
        kernel.constant("LANES", lanes).size("count", splits * count);
        kernel.shared_memory(THREADS / planner.device.warp_size * accumulator.size());
        (kernel, (splits * count).div_ceil(THREADS / lanes), THREADS)
    };
    kernel.alias("T", dtype).size("depth", depth).size("span", span);
    kernel.reads("left", dtype, left.memory).reads("right", dtype, right.memory);
    strides(&mut kernel, "left", left);
    strides(&mut kernel, "right", right);
    declare(&mut kernel, &written, stored);
    // SAFETY: the kernel checks every row, column and depth against the sizes, and covers its destination.
    unsafe {
        planner.launch(kernel, blocks, threads)?;
        results.merge(planner)
    }
}
