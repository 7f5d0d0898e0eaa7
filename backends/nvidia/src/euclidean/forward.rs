//! Each squared distance is |x|² + |y|² - 2 x·y. One whose error could pass the bound is left NaN, to be mended.

use gemcut_ops::distance::{Mend, Pairs};
use gemcut_runtime::{DType, Error, Kernel, Planner, Result};

use super::FORWARD;
use super::factors::{DEPTH, Factors};

/// The rows and columns whose pairs in doubt are counted together.
const STRIP: [usize; 2] = [16, 64];
/// Past this, the split's absolute error would count, and no pair could be trusted anyway.
const MAX_FEATURES: usize = 8192;

/// A squared distance is trusted if it is at least this share of |x|² + |y|².
///
/// Its error is at most that sum times: 1.4e-6 for centring, splitting and the norms; the truncation of a stage's 32 large
/// products, which sm_90 aligns with one more bit than sm_80; and 2^-24 for each stage that is added. The root halves a
/// relative error, and 1e-5 is promised.
fn trusted_share(features: usize, generation: u32) -> f64 {
    let truncation = 32.0 * 0.5f64.powi(if generation >= 90 { 25 } else { 24 });
    (1.4e-6 + truncation + features.div_ceil(DEPTH) as f64 * 0.5f64.powi(24)) / 1.9e-5
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let pairs = Pairs::forward(planner)?;
    let (Pairs { dtype, m, n, k, .. }, batches) = (&pairs, pairs.batch.count());
    if *dtype == DType::F64 || *k > MAX_FEATURES {
        return Err(Error::unsupported(format!("it is not for f64, or for more than {MAX_FEATURES} features")));
    }
    super::require_use(planner, FORWARD, &pairs)?;
    let [wide, stages, tile] = planner.choose(FORWARD, &pairs.facts()[..4], ["WGMMA", "STAGES", "RECOMPUTE_TILE"])?;
    let split = planner.workspace(Factors::bytes(batches, [*m, *n, *k])?)?;
    let factors = Factors::new(planner, batches, [*m, *n, *k], wide == 1, split)?;
    factors.split_points(planner, &pairs)?;

    let [down, across] = [0, 1].map(|side| factors.padded[side] / STRIP[side]);
    let doubts = planner.workspace(batches * down * across * 4)?;
    let share = trusted_share(*k, super::generation(planner));
    let for_products = |kernel: &mut Kernel<'_>| {
        kernel.alias("T", *dtype).constant("VECTORIZED", pairs.gives_vectors().into()).walk("batch", &pairs.batch);
        kernel.writes("out", *dtype, pairs.target).stride("out_row", pairs.out[0]).stride("out_column", pairs.out[1]);
        kernel.writes("doubts", DType::I32, doubts).number("trusted_share", DType::F32, share.into());
    };
    let for_mending = |kernel: &mut Kernel<'_>| {
        kernel.reads("doubts", DType::I32, doubts).size("doubts_down", down).size("doubts_across", across);
        kernel.size("doubts_count", batches * down * across);
    };
    // SAFETY: the products write every distance and every count, and `mend.cuh` reads those of its own tile.
    unsafe {
        factors.multiply(planner, stages, include_str!("kernels/distances.cuh"), for_products)?;
        pairs.mend(planner, Mend { tile, source: include_str!("kernels/mend.cuh"), declare: &for_mending })
    }
}
