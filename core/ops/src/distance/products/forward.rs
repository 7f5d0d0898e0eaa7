//! Each squared distance is a term for each row, less twice their product. One whose error could pass the bound is
//! flagged with NaN, and recomputed.

use gemcut_runtime::{DType, Kernel, Planner, Result};

use super::factors::Factors;
use super::{FORWARD, points};
use crate::distance::Pairs;
use crate::distance::plan::{Recompute, recompute_flagged};

/// The rows and columns whose flagged pairs are counted together.
const STRIP: [usize; 2] = [16, 64];

pub(crate) fn plan(planner: &mut Planner<'_>, pairs: &Pairs) -> Result<()> {
    let (batches, sizes, facts) = (pairs.batch.count(), [pairs.m, pairs.n, pairs.k], &pairs.facts()[..4]);
    let [tile, by_clusters] = planner.choose(FORWARD, facts, ["RECOMPUTE_TILE", "CLUSTERS"])?;
    let split = planner.workspace(Factors::bytes(batches, sizes))?;
    let factors = Factors::new(planner, (FORWARD, facts), batches, sizes, split)?;
    let centres = points::split(planner, &factors, pairs, by_clusters == 1)?;

    let [down, across] = [0, 1].map(|side| factors.padded[side] / STRIP[side]);
    let flagged = planner.workspace(batches * down * across * 4)?;
    let for_products = |kernel: &mut Kernel<'_>| {
        centres.declare(kernel.walk("batch", &pairs.batch).writes("flagged", DType::I32, flagged));
    };
    let for_recomputing = |kernel: &mut Kernel<'_>| {
        kernel.reads("flagged", DType::I32, flagged).size("flagged_down", down).size("flagged_across", across);
        kernel.size("flagged_count", batches * down * across);
    };
    // SAFETY: the products write every distance and every count, and `recompute.cuh` reads those of its own tile.
    unsafe {
        factors.multiply(planner, &pairs.out, include_str!("kernels/distances.cuh"), for_products)?;
        recompute_flagged(planner, pairs, Recompute { tile, declare: &for_recomputing })
    }
}
