//! Each squared distance is a term for each row, less twice their product. One whose error could pass the bound is
//! flagged with NaN, and recomputed.

use gemcut_runtime::{DType, Kernel, Planner, Result, Value};

use super::factors::{DEPTH, Factors};
use super::points;
use crate::common::compose::op;
use crate::distance::call::Pairs;
use crate::distance::plan::{Recompute, recompute_flagged};

/// The name that heuristics know its kernels by.
pub(crate) const FORWARD: &str = "cdist_by_products";
/// The side of a square of pairs that has one mark.
const MARKED: usize = 64;

/// Where the tiles are too few, each split of the features is a batch. A distance is the norm of its splits' distances.
fn by_splits(planner: &mut Planner<'_>, pairs: &Pairs, splits: usize) -> Result<()> {
    let Pairs { m, n, k, .. } = *pairs;
    let span = k / splits / DEPTH * DEPTH;
    let has_rest = splits * span < k;
    let partials = planner.scratch(DType::F32, &[splits + usize::from(has_rest), m, n])?;
    // The first split, how many, and their length.
    for [first, count, length] in
        [[0, splits, span], [splits, 1, k - splits * span]].into_iter().filter(|part| part[2] > 0)
    {
        let [x1, x2] = [(0, m, &pairs.x1), (1, n, &pairs.x2)].map(|(position, rows, points)| {
            let ([row, feature], step) = (points.strides, points.strides[1] * span as isize);
            planner.input(position).as_strided(&[count, rows, length], &[step, row, feature], step * first as isize)
        });
        // SAFETY: it reads arguments.
        unsafe { op!(planner, "cdist", &x1?, &x2? => &partials.narrow(0, first..first + count)?) }?;
    }
    let out = planner.output(0).as_strided(&[m, n], &pairs.out.strides, 0)?;
    // SAFETY: the calls above wrote every split.
    unsafe { op!(planner, "vector_norm", &partials, 2.0, Value::Ints(&[0]) => &out) }.map(drop)
}

pub(crate) fn plan(planner: &mut Planner<'_>, pairs: &Pairs) -> Result<()> {
    let (batches, sizes, facts) = (pairs.batch.count(), [pairs.m, pairs.n, pairs.k], &pairs.facts()[..4]);
    let [tile, sample, splits] = planner.choose(FORWARD, facts, ["RECOMPUTE_TILE", "SAMPLE", "SPLITS"])?;
    if splits > 1 && batches == 1 && pairs.dtype == DType::F32 && pairs.k >= splits * DEPTH {
        return by_splits(planner, pairs, splits);
    }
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
