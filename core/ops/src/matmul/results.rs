//! Where a product's kernel writes: to the output, or if the depth is split, to partial sums that are then merged.

use gemcut_runtime::{DType, Kernel, Memory, Planner, Result, Scalar};

use super::call::{Matrix, Product};
use crate::pointwise::Unary;

const MERGE_THREADS: usize = 256;
/// Keeps the offsets of the partial sums within a 32-bit `Index`.
const MAX_PARTIALS: usize = 1 << 28;

pub(super) struct Results {
    product: Product,
    /// The terms in each split but the last.
    pub span: usize,
    pub splits: usize,
    partials: Option<Memory>,
}

impl Results {
    /// With up to `splits` splits, whose span is a multiple of `step`.
    pub(super) fn new(planner: &mut Planner<'_>, product: Product, splits: usize, step: usize) -> Result<Self> {
        let Product { dtype, batches, rows, columns, depth, .. } = product;
        let count = batches * rows * columns;
        let span = depth.div_ceil(splits.min(MAX_PARTIALS / count).max(1)).max(1).next_multiple_of(step);
        let splits = depth.div_ceil(span).max(1);
        let partials =
            (splits > 1).then(|| planner.workspace(splits * count * dtype.accumulator().size())).transpose()?;
        Ok(Self { product, span, splits, partials })
    }

    /// The product as the first kernel sees it, and the dtype that it writes.
    pub(super) fn destination(&self) -> (Product, DType) {
        let product @ Product { dtype, rows, columns, .. } = self.product;
        let Some(memory) = self.partials else { return (product, dtype) };
        let out = Matrix { memory, alignment: 16, batch: (rows * columns) as isize, row: columns as isize, column: 1 };
        (Product { out, addend: None, alpha: None, beta: None, epilogue: None, ..product }, dtype.accumulator())
    }

    /// # Safety
    /// An earlier step has written all of the destination.
    pub(super) unsafe fn merge(&self, planner: &mut Planner<'_>) -> Result<()> {
        let Some(memory) = self.partials else { return Ok(()) };
        let Product { dtype, batches, rows, columns, .. } = self.product;
        let count = batches * rows * columns;
        let mut merge = kernel(planner, "matmul_merge", &self.product, &[include_str!("kernels/matmul_merge.cu")]);
        merge.reads("partials", dtype.accumulator(), memory).size("count", count).size("splits", self.splits);
        declare(&mut merge, &self.product, dtype);
        // SAFETY: a thread for each element of the output, which reads its `splits` partial sums.
        unsafe { planner.launch(merge, count.div_ceil(MERGE_THREADS), MERGE_THREADS) }
    }
}

/// A kernel whose `sources` follow `matmul.cuh`.
pub(super) fn kernel<'a>(
    planner: &Planner<'a>,
    entry: &'static str,
    product: &Product,
    sources: &[&'static str],
) -> Kernel<'a> {
    let (functions, formula) =
        product.epilogue.map_or(("", "input".into()), |op| (Unary::FUNCTIONS, Unary::named(op).cpp()));
    let mut kernel = planner.kernel(entry, &[&[functions, include_str!("kernels/matmul.cuh")], sources].concat());
    kernel.define("EPILOGUE", &formula);
    kernel
}

pub(super) fn strides(kernel: &mut Kernel<'_>, name: &str, matrix: Matrix) {
    for (suffix, stride) in [("_batch", matrix.batch), ("_row", matrix.row), ("_column", matrix.column)] {
        kernel.stride(&[name, suffix].concat(), stride);
    }
}

/// The parameters of `matmul.cuh`. Every op has the same ones, so that they share their compiled kernels.
pub(super) fn declare(kernel: &mut Kernel<'_>, product: &Product, stored: DType) {
    let accumulator = product.dtype.accumulator();
    kernel.alias("Acc", accumulator).alias("Out", stored);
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
