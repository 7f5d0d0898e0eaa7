//! Each squared distance is a term for each row, less twice their product. One whose error could pass the bound is
//! flagged with NaN, and recomputed.

use gemcut_runtime::{DType, Kernel, Planner, Result};

use super::factors::Factors;
use super::{FORWARD, points};
use crate::distance::Pairs;
use crate::distance::plan::{Recompute, recompute_flagged};

/// The side of a square of pairs that has one mark.
const MARKED: usize = 64;

pub(crate) fn plan(planner: &mut Planner<'_>, pairs: &Pairs) -> Result<()> {
    let (batches, sizes, facts) = (pairs.batch.count(), [pairs.m, pairs.n, pairs.k], &pairs.facts()[..4]);
    let [tile, sample] = planner.choose(FORWARD, facts, ["RECOMPUTE_TILE", "SAMPLE"])?;
    let factors = Factors::new(planner, (FORWARD, facts), batches, sizes, sample > 0, None)?;
    let centres = points::split(planner, &factors, pairs, sample)?;

    let [down, across] = factors.tiled().map(|rows| rows / MARKED);
    let marks = planner.workspace(batches * down * across * 4)?;
    let declare_marks = |kernel: &mut Kernel<'_>| {
        kernel.writes("marks", DType::I32, marks).size("marks_down", down).size("marks_across", across);
        kernel.size("marks_count", batches * down * across);
    };
    let declare = |kernel: &mut Kernel<'_>| {
        let [lowest, _] = pairs.norm.safe_sums(pairs.k, DType::F32);
        pairs.declare_points(kernel.constant("VEC", pairs.vector_width()).number("lowest", DType::F32, lowest.into()));
        centres.declare(kernel);
        declare_marks(kernel);
    };
    // SAFETY: the products write every distance and every mark, and `euclidean_recompute.cuh` reads those of its own tile.
    unsafe {
        factors.multiply(planner, &pairs.out, include_str!("../kernels/euclidean_distances.cuh"), declare)?;
        recompute_flagged(planner, pairs, Recompute { tile, declare: &declare_marks })
    }
}
