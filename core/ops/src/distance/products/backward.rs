//! With w for a pair's gradient over its distance, a row's gradient is x Σw - Σ w y, and the second sum is a matrix
//! product. A row for which that cancels too much is flagged, and recomputed directly.

use gemcut_runtime::{DType, Kernel, Layout, Planner, Result};

use super::factors::{Factors, LAYOUT, SPLIT, SPLIT_THREADS};
use super::points;
use crate::distance::call::{Backward, Pairs};

/// The name that heuristics know its kernels by.
pub(crate) const BACKWARD: &str = "cdist_backward_by_products";

/// Each step has finished with the split rows before the next begins, so all share one buffer of this size.
pub(super) fn split_bytes(call: &Backward, outputs: &[Layout]) -> usize {
    let Pairs { m, n, k, .. } = call.pairs;
    let gradients = call.gradients(outputs).into_iter().map(|gradient| Factors::bytes(1, [gradient.m, k, gradient.n]));
    gradients.fold(Factors::bytes(1, [m, n, k]), usize::max)
}

pub(crate) fn plan(planner: &mut Planner<'_>, call: &Backward) -> Result<()> {
    let Pairs { m, n, k, .. } = call.pairs;
    let split = planner.workspace(split_bytes(call, planner.outputs))?;
    let points = Factors::new(planner, (BACKWARD, &call.pairs.facts()[..4]), 1, [m, n, k], false, Some(split))?;
    let centres = points::split(planner, &points, &call.pairs, 0)?;

    for gradient in call.gradients(planner.outputs) {
        let factors =
            Factors::new(planner, (BACKWARD, &gradient.facts()), 1, [gradient.m, k, gradient.n], false, Some(split))?;
        let flagged = planner.workspace(factors.padded[0] * 4)?;
        let first_row = [0, points.padded[0]];

        let mut kernel = planner
            .kernel("euclidean_split_weights", &[LAYOUT, SPLIT, include_str!("../kernels/euclidean_split_weights.cu")]);
        factors.declare(&mut kernel);
        centres.declare(&mut kernel);
        gradient.declare_pairs(&mut kernel);
        kernel.reads("lengths", DType::F32, points.row_stats).writes("flagged", DType::I32, flagged);
        kernel.size("first_own", first_row[gradient.side]).size("first_other", first_row[1 - gradient.side]);
        // Each team's totals.
        kernel.shared_memory(4096);
        // SAFETY: a block for each 16 padded rows, which clamps its reads to the sizes given.
        unsafe { planner.launch(kernel, factors.groups(), SPLIT_THREADS) }?;

        let declare = |kernel: &mut Kernel<'_>| {
            centres.declare(kernel);
            gradient.own.read_by(kernel, ["own", "own_row", "own_feature"]);
        };
        // SAFETY: the products write the whole gradient, and `flagged` has a word for each of its rows.
        unsafe {
            factors.multiply(planner, &gradient.out, include_str!("../kernels/euclidean_gradients.cuh"), declare)?;
            gradient.recompute_flagged(planner, flagged)?;
        }
    }
    Ok(())
}
