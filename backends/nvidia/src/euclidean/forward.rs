//! Each squared distance is |x|² + |y|² - 2 x·y. One whose error could pass the bound is flagged with NaN, and
//! recomputed.

use gemcut_ops::distance::{Pairs, Recompute};
use gemcut_runtime::{DType, Error, Kernel, Planner, Result};

use super::choice::{FORWARD, generation, require_use};
use super::factors::{DEPTH, Factors};

/// The rows and columns whose flagged pairs are counted together.
const STRIP: [usize; 2] = [16, 64];
/// Past this, the split's absolute error would count, and every pair would be flagged anyway.
const MAX_FEATURES: usize = 8192;

/// A squared distance is accurate enough if it is at least this share of |x|² + |y|².
///
/// Its error is at most that sum times: 1.4e-6 for centring, splitting and the norms; the truncation of a stage's 32
/// large products, which sm_90 aligns with one more bit than sm_80; and 2^-24 for each stage that is added. The root
/// halves a relative error, and 1e-5 is promised.
fn min_share(features: usize, generation: u32) -> f64 {
    let truncation = 32.0 * 0.5f64.powi(if generation >= 90 { 25 } else { 24 });
    (1.4e-6 + truncation + features.div_ceil(DEPTH) as f64 * 0.5f64.powi(24)) / 1.9e-5
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let pairs = Pairs::of_cdist(planner)?;
    let Pairs { dtype, m, n, k, .. } = pairs;
    let batches = pairs.batch.count();
    if dtype == DType::F64 || k > MAX_FEATURES {
        return Err(Error::unsupported(format!("it is not for f64, or for more than {MAX_FEATURES} features")));
    }
    require_use(planner, FORWARD, &pairs)?;
    let [is_wide, stages, tile] =
        planner.choose(FORWARD, &pairs.facts()[..4], ["WIDE_TILE", "STAGES", "RECOMPUTE_TILE"])?;
    let split = planner.workspace(Factors::bytes(batches, [m, n, k])?)?;
    let factors = Factors::new(planner, batches, [m, n, k], is_wide == 1, split)?;
    factors.split_points(planner, &pairs)?;

    let [down, across] = [0, 1].map(|side| factors.padded[side] / STRIP[side]);
    let flagged = planner.workspace(batches * down * across * 4)?;
    let share = min_share(k, generation(planner));
    let for_products = |kernel: &mut Kernel<'_>| {
        kernel.alias("T", dtype).constant("VECTORIZED", pairs.out.is_vectorizable().into()).walk("batch", &pairs.batch);
        pairs.out.written_by(kernel, ["out", "out_row", "out_column"]);
        kernel.writes("flagged", DType::I32, flagged).number("min_share", DType::F32, share.into());
    };
    let for_recomputing = |kernel: &mut Kernel<'_>| {
        kernel.reads("flagged", DType::I32, flagged).size("flagged_down", down).size("flagged_across", across);
        kernel.size("flagged_count", batches * down * across);
    };
    // SAFETY: the products write every distance and every count, and `recompute.cuh` reads those of its own tile.
    unsafe {
        factors.multiply(planner, stages, include_str!("kernels/distances.cuh"), for_products)?;
        Recompute { tile, source: include_str!("kernels/recompute.cuh"), declare: &for_recomputing }
            .plan(planner, &pairs)
    }
}
