//! Plans the kernel for matrix units.

use gemcut_runtime::{DType, KernelSpec, Layout, Memory, Planner, Result, TILES};

use super::call::{Matrix, Product};
use super::results::{self, Results, declare, strides};
use super::split;
use crate::common::tiles::{self, FRAGMENT, PANEL_BYTES, ProductTiles};

const KERNEL: &str = "matmul_units";
/// As in the kernel.
const BAND: usize = 8;

pub(super) fn kernel_spec() -> KernelSpec {
    ProductTiles::kernel_spec(KERNEL, "matmul").param("USE", &[0, 1]).pow2_param("SPLITS", 1, 256)
}

/// The sizes and the dtype of what the units multiply.
fn work(product: &Product) -> ([usize; 4], DType) {
    let (depth, dtype) = split::depth(product).map_or((product.depth, product.dtype), |depth| (depth, DType::BF16));
    ([product.batches, product.rows, product.columns, depth], dtype)
}

/// The product as the kernel takes it, if it should. Few rows become few columns, of which a tile can have fewer.
pub(super) fn wanted(planner: &mut Planner<'_>, product: Product) -> Result<Option<Product>> {
    let has_few_rows = product.rows <= 2 * FRAGMENT && product.rows < product.columns;
    let product = if has_few_rows { product.transposed() } else { product };
    let (sizes, dtype) = work(&product);
    let [is_used] = planner.choose(KERNEL, &ProductTiles::inputs(sizes, dtype), ["USE"])?;
    Ok((is_used == 1 && product.depth > 0 && tiles::suit(planner.device)).then_some(product))
}

/// Factor 0 or 1, as batches, rows or columns, and depth, with aligned lines. They are terms if it says so.
fn factor(planner: &mut Planner<'_>, product: &Product, side: usize) -> Result<(Matrix, bool)> {
    let (matrix, outer) = [(product.left, product.rows), (product.right.transposed(), product.columns)][side];
    let shape = [product.batches, outer, product.depth];
    let Memory::Input(position) = matrix.memory else { unreachable!("a factor is an argument") };
    let given = planner.input(position).as_strided(&shape, &[matrix.batch, matrix.row, matrix.column], 0)?;
    let is_transposed = shape[1] > 1 && matrix.row == 1 && matrix.column != 1;
    let dim = if is_transposed { 1 } else { 2 };
    let aligned = match split::depth(product) {
        Some(_) => split::split(planner, &given, dim, side)?,
        None => tiles::with_aligned_lines(planner, given, dim)?,
    };
    let [batch, row, column] = [0, 1, 2].map(|dim| aligned.layout().strides()[dim]);
    Ok((Matrix { memory: aligned.memory(), batch, row, column, ..matrix }, is_transposed))
}

pub(super) fn plan(planner: &mut Planner<'_>, product: Product) -> Result<()> {
    let (sizes @ [batches, rows, columns, depth], dtype) = work(&product);
    let [splits] = planner.choose(KERNEL, &ProductTiles::inputs(sizes, dtype), ["SPLITS"])?;
    let results = Results::new(planner, Product { depth, ..product }, splits, PANEL_BYTES / dtype.size())?;
    let (written @ Product { out, .. }, stored) = results.destination();
    let tiles = ProductTiles::choose(planner, KERNEL, sizes, [dtype, stored])?;
    let (left, left_is_transposed) = factor(planner, &product, 0)?;
    let (right, right_is_transposed) = factor(planner, &product, 1)?;

    let sources = [TILES, tiles::IO_SOURCE, tiles::PRODUCT_SOURCE, include_str!("kernels/matmul_units.cu")];
    let mut kernel = results::kernel(planner, KERNEL, &written, &sources);
    kernel.alias("T", dtype);
    tiles.declare(&mut kernel, [dtype, stored], [left_is_transposed, right_is_transposed]);
    let shape = [results.splits * batches, rows, columns];
    let layout = Layout::new("out", stored, &shape, &[out.batch, out.row, out.column])?.at_address(out.alignment);
    kernel.constant("WRITING", tiles::writing(&layout, [1, 2]));
    kernel.constant("ADDEND", written.addend.map_or(0, |addend| if addend.row == 0 { 1 } else { 2 }));
    let (down, across) = (rows.div_ceil(tiles.rows), columns.div_ceil(tiles.columns));
    kernel.divisor("tiles", down * across).divisor("band_tiles", BAND * across).size("down", down);
    kernel.size("depth", depth).size("span", results.span);
    kernel.reads("left", dtype, left.memory).reads("right", dtype, right.memory);
    strides(&mut kernel, "left", left);
    strides(&mut kernel, "right", right.transposed());
    declare(&mut kernel, &written, stored);
    // SAFETY: the tiles cover the destination, and the kernel checks every row, column and depth against the sizes.
    unsafe {
        planner.launch(kernel, results.splits * batches * down * across, tiles.threads)?;
        results.merge(planner)
    }
}
