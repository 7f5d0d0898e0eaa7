//! The family, from `baddbmm`.

use gemcut_runtime::{Memory, OpArg, Planner, Result};

use super::call::{AddmmArgs, Matrix, Product};
use crate::common::compose::{converted, copy, op};

pub(super) fn product(planner: &mut Planner<'_>) -> Result<()> {
    let product @ Product { batches, rows, columns, depth, .. } = Product::new(planner);
    let view = |matrix: Matrix, [rows, columns]: [usize; 2]| {
        let tensor =
            if let Memory::Input(position) = matrix.memory { planner.input(position) } else { planner.output(0) };
        tensor.as_strided(&[batches, rows, columns], &[matrix.batch, matrix.row, matrix.column], 0)
    };
    let (left, right) = (view(product.left, [rows, depth])?, view(product.right, [depth, columns])?);
    let (addend, out) =
        (view(product.addend.unwrap_or(product.out), [rows, columns])?, view(product.out, [rows, columns])?);
    let [beta, alpha] = match product.alpha {
        Some(alpha) => [alpha.position - 1, alpha.position].map(OpArg::Forward),
        None => [0, 1].map(OpArg::from),
    };
    // SAFETY: it reads arguments. The output stands in for an addend only with a `beta` of 0, which does not read it.
    unsafe { op!(planner, "baddbmm", &addend, &left, &right, beta, alpha, product.allow_tf32 => &out) }.map(drop)
}

/// `addmm` and then `epilogue`, both in the accumulator's dtype, so that the result is rounded once.
pub(super) fn with_epilogue(planner: &mut Planner<'_>, epilogue: &str) -> Result<()> {
    let AddmmArgs { addend, left, right, alpha, allow_tf32, .. } = planner.args.read();
    let (out, dtype) = (planner.output(0), left.dtype());
    let [beta, alpha] = [alpha.position - 1, alpha.position].map(OpArg::Forward);
    // SAFETY: each op reads the arguments or the last one's result, and the copy writes all of the output.
    unsafe {
        let [addend, left, right] =
            [addend, left, right].map(|tensor| converted(planner, planner.input(tensor.position), dtype.accumulator()));
        let allow_tf32 = allow_tf32 && dtype == dtype.accumulator();
        let sums = op!(planner, "addmm", &addend?, &left?, &right?, beta, alpha, allow_tf32)?;
        planner.op(epilogue, &[(&sums).into()], &[&sums])?;
        copy(planner, &sums, &out)
    }
}
