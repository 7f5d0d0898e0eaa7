//! With w for a pair's gradient over its distance, a row's gradient is x Σw - Σ w y, and the second sum is a matrix
//! product. A row for which that cancels too much is flagged, and recomputed directly.

use gemcut_ops::distance::{Backward, Pairs};
use gemcut_runtime::{DType, Error, Kernel, Planner, Result};

use super::choice::{BACKWARD, require_use};
use super::factors::{Factors, LAYOUT, SPLIT, SPLIT_THREADS};

const F32: DType = DType::F32;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let call = Backward::new(planner)?;
    let Pairs { dtype, m, n, k, .. } = call.pairs;
    if dtype != F32 || call.pairs.batch.count() != 1 {
        return Err(Error::unsupported("it is for one batch of f32"));
    }
    require_use(planner, BACKWARD, &call.pairs)?;
    let gradients = call.gradients(planner.outputs);
    // Each step has finished with the split rows before the next begins, so all share one buffer.
    let mut split_bytes = Factors::bytes(1, [m, n, k])?;
    for gradient in &gradients {
        split_bytes = split_bytes.max(Factors::bytes(1, [gradient.m, k, gradient.n])?);
    }
    let split = planner.workspace(split_bytes)?;
    let points = Factors::new(planner, 1, [m, n, k], false, split)?;
    let centre = points.split_points(planner, &call.pairs)?;

    for gradient in gradients {
        let facts = [("BATCH", 1), ("M", gradient.m), ("N", gradient.n), ("K", k)];
        let [is_wide, stages] = planner.choose(BACKWARD, &facts, ["WIDE_TILE", "STAGES"])?;
        let factors = Factors::new(planner, 1, [gradient.m, k, gradient.n], is_wide == 1, split)?;
        let flagged = planner.workspace(factors.padded[0] * 4)?;
        let first_row = [0, points.padded[0]];

        let mut kernel =
            planner.kernel("euclidean_split_weights", &[LAYOUT, SPLIT, include_str!("kernels/split_weights.cu")]);
        factors.declare(&mut kernel);
        gradient.declare_pairs(&mut kernel);
        kernel.reads("centre", F32, centre).reads("lengths", F32, points.row_stats);
        kernel.writes("flagged", DType::I32, flagged);
        kernel.size("first_own", first_row[gradient.side]).size("first_other", first_row[1 - gradient.side]);
        // SAFETY: a block for each 16 padded rows, which clamps its reads to the sizes given.
        unsafe { planner.launch(kernel, factors.groups(), SPLIT_THREADS) }?;

        let vectorized = gradient.own.is_vectorizable() && gradient.out.is_vectorizable();
        let declare = |kernel: &mut Kernel<'_>| {
            kernel.constant("VECTORIZED", vectorized.into()).reads("centre", F32, centre);
            gradient.own.read_by(kernel, ["own", "own_row", "own_feature"]);
            gradient.out.written_by(kernel, ["out", "out_row", "out_column"]);
        };
        // SAFETY: the products write the whole gradient, and `flagged` has a word for each of its rows.
        unsafe {
            factors.multiply(planner, stages, include_str!("kernels/gradients.cuh"), declare)?;
            gradient.recompute_flagged(planner, flagged)?;
        }
    }
    Ok(())
}
