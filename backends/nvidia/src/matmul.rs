//! The matmul family on cuBLASLt.

use gemcut_ops::matmul::{Matrix, Product};
use gemcut_runtime::{Error, Planner, Result};

use crate::cublaslt::{Addend, Gemm, Problem};

pub(crate) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let product = Product::new(planner);
    let Product { dtype, batches, rows, columns, depth, left, right, out, allow_tf32, .. } = product;
    if product.may_be_in_place && dtype != dtype.accumulator() {
        return Err(Error::unsupported("in place, it may round a half type twice"));
    }
    if product.by_vectors().is_some() && planner.choose("cublaslt", &product.sizes(), ["GEMV"])? == [0] {
        return Err(Error::unsupported("the portable kernel is faster for one row"));
    }
    let is_aligned = |matrix: &Matrix| (matrix.row.max(matrix.column) * dtype.size() as isize) % 16 == 0;
    if ![left, right, out].iter().all(is_aligned) && planner.choose("cublaslt", &product.sizes(), ["UNALIGNED"])? == [0]
    {
        return Err(Error::unsupported("the portable kernel is faster for lines that are not aligned"));
    }
    let (sizes, addend) = ([batches, rows, columns, depth], addend(&product));
    let problem = Problem { sizes, factors: dtype, result: dtype, allow_tf32, left, right, addend, out };
    let gemm = Gemm::plan(planner, &problem)?;
    // SAFETY: the problem describes the planned tensors, and the product is the whole output.
    unsafe { planner.call(move |call| gemm.run(call, product.scales(call))) }
}

fn addend(product: &Product) -> Addend {
    let Some(addend) = product.addend else { return Addend::None };
    let is_one_row = (product.batches, addend.row, addend.column) == (1, 0, 1);
    // Some algorithms add a bias after they have written the product, and some assume that it is aligned.
    let is_safe = !product.may_be_in_place && addend.alignment >= 16 && product.depth > 1;
    if is_one_row && is_safe && product.beta.is_none() { Addend::Bias(addend.memory) } else { Addend::Scaled(addend) }
}
