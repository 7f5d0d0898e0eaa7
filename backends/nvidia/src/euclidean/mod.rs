//! `cdist` at p=2 on tensor cores, as exact as the direct kernel.
//!
//! The rows are moved to a common centre, scaled, and split into two f16 each. Three products of those give each dot
//! product to about f32's precision, and |x|² + |y|² - 2 x·y the squared distance. That cancels for close pairs, so any
//! pair whose error could pass the bound is left NaN, and the direct kernel then mends those.

use gemcut_ops::distance::{Mend, Pairs, Power};
use gemcut_runtime::{Backend, DType, Error, Kernel, KernelSpec, Memory, Override, Planner, Result};

const KERNEL: &str = "cdist_by_products";
const LAYOUT: &str = include_str!("layout.cuh");
/// The features in a stage.
const DEPTH: usize = 32;
/// Those of a block's tile.
const ROWS: usize = 128;
/// The rows and columns whose pairs in doubt are counted together.
const STRIP: [usize; 2] = [16, 64];
const THREADS: usize = 256;
/// Past this, the split's absolute error would count, and no pair could be trusted anyway.
const MAX_FEATURES: usize = 8192;
/// So that offsets into the split rows fit the kernels' 32-bit `Index`.
const MAX_SPLIT_BYTES: usize = 1 << 32;

pub(crate) fn add(backend: Backend) -> Backend {
    let spec = KernelSpec::new(KERNEL, "distance", &["BATCH", "M", "N", "K", "POWERS"]).param("USE", &[0, 1]);
    backend
        .kernel(spec.param("WIDE", &[0, 1]).param("STAGES", &[2, 3, 4]).param("MEND_TILE", &[64, 128]))
        .heuristics("backends/nvidia/src/euclidean/euclidean.yaml", include_str!("euclidean.yaml"))
        .with_override(Override::new("cdist", "tensor cores", plan))
}

/// A squared distance is trusted if it is at least this share of |x|² + |y|².
///
/// Its error is at most that sum times: 1.5e-6 for centring, splitting, the norms and the tensor cores' truncation within
/// a stage, and 2^-24 for each stage that is added. The root halves a relative error, and 1e-5 is promised.
fn trusted_share(features: usize) -> f64 {
    (1.5e-6 + features.div_ceil(DEPTH) as f64 * 0.5f64.powi(24)) / 1.9e-5
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let pairs = Pairs::forward(planner)?;
    let Pairs { dtype, m, n, k, .. } = pairs;
    let generation = planner.device.architecture.trim_start_matches("sm_").parse().unwrap_or(0u32);
    if pairs.norm.power != Power::Two || dtype == DType::F64 || generation < 80 || !(1..=MAX_FEATURES).contains(&k) {
        return Err(Error::unsupported("it is for p=2, below f64, with up to 8192 features, on sm_80 and later"));
    }
    if planner.choose(KERNEL, &pairs.facts(), ["USE"])? == [0] {
        return Err(Error::unsupported("the direct kernel is faster at this size"));
    }
    let [wide, stages, mend_tile] = planner.choose(KERNEL, &pairs.facts(), ["WIDE", "STAGES", "MEND_TILE"])?;
    let (columns, entry, source) = match wide == 1 && generation == 90 {
        true => (256, "euclidean_wide_products", include_str!("wide_products.cu")),
        false => (128, "euclidean_products", include_str!("products.cu")),
    };
    let (batches, [down, across]) = (pairs.batch.count(), [m.next_multiple_of(ROWS), n.next_multiple_of(columns)]);
    let (steps, all_rows) = (k.div_ceil(DEPTH), batches * (down + across));
    let split_bytes = all_rows.saturating_mul(steps * DEPTH * 4);
    if split_bytes > MAX_SPLIT_BYTES {
        return Err(Error::unsupported("the split rows would take more than 4 GiB"));
    }
    let centre = planner.workspace(batches * steps * DEPTH * 4)?;
    let (split, measures) = (planner.workspace(split_bytes)?, planner.workspace(all_rows * 8)?);
    let doubts = planner.workspace(batches * (down / STRIP[0]) * (across / STRIP[1]) * 4)?;
    let sized = |kernel: &mut Kernel<'_>| {
        kernel
            .alias("T", dtype)
            .size("m", m)
            .size("n", n)
            .size("k", k)
            .size("steps", steps)
            .walk("batch", &pairs.batch);
        kernel.size("padded_m", down).size("padded_n", across);
    };
    let reads_points = |kernel: &mut Kernel<'_>| {
        kernel.reads("x1", dtype, Memory::Input(0)).stride("x1_row", pairs.x1[0]).stride("x1_feature", pairs.x1[1]);
        kernel.reads("x2", dtype, Memory::Input(1)).stride("x2_row", pairs.x2[0]).stride("x2_feature", pairs.x2[1]);
    };

    let mut kernel = planner.kernel("euclidean_centre", &[LAYOUT, include_str!("centre.cu")]);
    sized(&mut kernel);
    reads_points(&mut kernel);
    kernel.writes("centre", DType::F32, centre).divisor("parts", steps);
    // SAFETY: a thread for each padded feature of each batch, which reads only rows and features that exist.
    unsafe { planner.launch(kernel, batches * steps, DEPTH) }?;

    let mut kernel = planner.kernel("euclidean_split", &[LAYOUT, include_str!("split.cu")]);
    sized(&mut kernel);
    reads_points(&mut kernel);
    kernel.reads("centre", DType::F32, centre).writes("split", DType::I32, split).writes(
        "measures",
        DType::F32,
        measures,
    );
    kernel
        .constant("PACK", if pairs.takes_packs(planner.args) { 4 } else { 1 })
        .divisor("groups", (down + across) / 16);
    // SAFETY: a block for each 16 padded rows, which guards its reads with the sizes given.
    unsafe { planner.launch(kernel, all_rows / 16, THREADS) }?;

    let mut kernel = planner.kernel(entry, &[LAYOUT, include_str!("products.cuh"), source]);
    sized(&mut kernel);
    kernel
        .constant("ROWS", ROWS)
        .constant("COLUMNS", columns)
        .constant("STAGES", stages)
        .constant("PACKED", pairs.gives_packs().into());
    kernel.reads("split", DType::I32, split).reads("measures", DType::F32, measures).writes(
        "doubts",
        DType::I32,
        doubts,
    );
    kernel.writes("out", dtype, pairs.target).stride("out_row", pairs.out[0]).stride("out_column", pairs.out[1]);
    kernel.number("trusted_share", DType::F32, trusted_share(k).into());
    kernel.divisor("across", across / columns).divisor("down", down / ROWS);
    // SAFETY: the tiles cover the padded rows, and guard their writes with the sizes given.
    unsafe { planner.launch(kernel, batches * (down / ROWS) * (across / columns), columns) }?;

    let declare = |kernel: &mut Kernel<'_>| {
        kernel
            .reads("doubts", DType::I32, doubts)
            .size("doubts_down", down / STRIP[0])
            .size("doubts_across", across / STRIP[1]);
    };
    // SAFETY: `mend.cuh` reads the counts that were just written, and the pairs of its own tile.
    unsafe { pairs.mend(planner, Mend { tile: mend_tile, source: include_str!("mend.cuh"), declare: &declare }) }
}
