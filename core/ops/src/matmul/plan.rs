//! Plans the portable kernels: tiles or dots, and a merge if the depth is split.

use gemcut_runtime::{DType, Kernel, Planner, Result, Scalar};

use super::call::{Matrix, Product};

const COMMON: &str = include_str!("kernels/matmul.cuh");
const THREADS: usize = 256;
/// A split's depth is a multiple of this, so that only the last has a partial stage.
const SPLIT_STEP: usize = 16;
/// Keeps the offsets of the partial sums within a 32-bit `Index`.
const MAX_PARTIALS: usize = 1 << 28;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let product = Product::new(planner);
    let Product { dtype, batches, rows, columns, depth, left, right, .. } = product;
    let along = if rows > columns { left.column } else { right.row }.unsigned_abs() == 1;
    let inputs = [&product.sizes()[..], &[("ALONG", along.into())]].concat();
    let [tiled, splits] = planner.choose("matmul", &inputs, ["TILED", "SPLITS"])?;

    let count = batches * rows * columns;
    let accumulator = dtype.accumulator();
    let span = depth.div_ceil(splits.min(MAX_PARTIALS / count).max(1)).max(1).next_multiple_of(SPLIT_STEP);
    let splits = depth.div_ceil(span).max(1);
    let partials = (splits > 1).then(|| planner.workspace(splits * count * accumulator.size())).transpose()?;

    let (mut kernel, blocks, threads) = if tiled == 1 {
        let [tile, own] = planner.choose("matmul", &inputs, ["TILE", "OWN"])?;
        // From one thread for each of the tile's rows, up to 256.
        let own = own.clamp(tile / 16, if tile < 64 { 4 } else { 8 });
        let (down, across) = (rows.div_ceil(tile), columns.div_ceil(tile));
        let mut kernel = planner.kernel("matmul_tiles", &[COMMON, include_str!("kernels/matmul_tiles.cu")]);
        kernel.constant("TILE", tile).constant("OWN", own).divisor("down", down).divisor("across", across);
        // Two stages of each factor, each with 64 bytes of every line.
        kernel.shared_memory(4 * 64 * (tile + 4));
        (kernel, splits * batches * down * across, (tile / own).pow(2))
    } else {
        let [lanes] = planner.choose("matmul", &inputs, ["LANES"])?;
        let mut kernel = planner
            .kernel("matmul_dots", &[crate::common::LANES_SOURCE, COMMON, include_str!("kernels/matmul_dots.cu")]);
        kernel.constant("LANES", lanes).size("count", splits * count);
        kernel.shared_memory(THREADS / planner.device.warp_size * accumulator.size());
        (kernel, (splits * count).div_ceil(THREADS / lanes), THREADS)
    };
    kernel.size("depth", depth).size("span", span);
    kernel.reads("left", dtype, left.memory).reads("right", dtype, right.memory);
    strides(&mut kernel, "left", left);
    strides(&mut kernel, "right", right);

    let Some(memory) = partials else {
        result(&mut kernel, &product, dtype);
        // SAFETY: the kernel checks every row, column and depth against the sizes, and covers the output.
        return unsafe { planner.launch(kernel, blocks, threads) };
    };
    let out = Matrix { memory, batch: (rows * columns) as isize, row: columns as isize, column: 1, ..product.out };
    result(&mut kernel, &Product { out, addend: None, alpha: None, beta: None, ..product }, accumulator);
    let mut merge = planner.kernel("matmul_merge", &[COMMON, include_str!("kernels/matmul_merge.cu")]);
    merge.reads("partials", accumulator, memory).size("count", count).size("splits", splits);
    result(&mut merge, &product, dtype);
    // SAFETY: as above. The first launch writes `splits` times `count` partial sums, and the second reads them.
    unsafe {
        planner.launch(kernel, blocks, threads)?;
        planner.launch(merge, count.div_ceil(THREADS), THREADS)
    }
}

fn strides(kernel: &mut Kernel<'_>, name: &str, matrix: Matrix) {
    for (suffix, stride) in [("_batch", matrix.batch), ("_row", matrix.row), ("_column", matrix.column)] {
        kernel.stride(&[name, suffix].concat(), stride);
    }
}

/// The parameters of `matmul.cuh`. Every op has the same ones, so that they share their compiled kernels.
fn result(kernel: &mut Kernel<'_>, product: &Product, stored: DType) {
    let accumulator = product.dtype.accumulator();
    kernel.alias("T", product.dtype).alias("Acc", accumulator).alias("Out", stored);
    kernel.divisor("batches", product.batches).divisor("rows", product.rows).divisor("columns", product.columns);
    // With no addend, `beta` is 0 and this is never read.
    let addend = product.addend.unwrap_or(product.left);
    kernel.reads("addend", product.dtype, addend.memory).writes("out", stored, product.out.memory);
    strides(kernel, "addend", addend);
    strides(kernel, "out", product.out);
    match product.alpha {
        Some(alpha) => kernel.scalar("alpha", accumulator, alpha.position),
        None => kernel.number("alpha", accumulator, Scalar::Int(1)),
    };
    match product.beta {
        Some(beta) => kernel.scalar("beta", accumulator, beta.position),
        None => kernel.number("beta", accumulator, Scalar::Int(product.addend.is_some().into())),
    };
}
