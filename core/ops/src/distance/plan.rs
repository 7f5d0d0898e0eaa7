//! Plans the portable kernels. `cdist` goes by tiles or by pairs, and splits the features when the pairs are few.
//! `cdist_backward` takes a launch for each gradient, and splits the other rows when the own rows are few.

use gemcut_runtime::{DType, Kernel, Memory, Planner, Result, Scalar, Walk};

use super::call::{Backward, Gradient, Matrices, Pairs};
use super::norm::Power;
use crate::common::LANES_SOURCE;

const NORM: &str = include_str!("kernels/norm.cuh");
const ROWS: &str = include_str!("kernels/rows.cuh");
const THREADS: usize = 256;
/// The terms that are added plainly between two compensated additions; `norm.cuh` says why.
const RUN: usize = 128;
/// A split starts on a step of either forward kernel.
const SPLIT_ALIGNMENT: usize = 16;
/// The most workspace that one set of partial results may take.
const MAX_PARTIAL_BYTES: usize = 16 << 20;

/// `splits`, or as many as have room for their partial results.
fn affordable(splits: usize, out: &Matrices) -> usize {
    splits.min(MAX_PARTIAL_BYTES / (out.layout.numel() * out.dtype().accumulator().size())).max(1)
}

/// Launches a kernel that merges `splits` row-major `partials` into `out`.
fn merge_splits(
    planner: &mut Planner<'_>,
    mut kernel: Kernel<'_>,
    partials: &Matrices,
    splits: usize,
    out: &Matrices,
) -> Result<()> {
    let count = out.layout.numel();
    kernel.reads("partials", partials.dtype(), partials.memory).writes("out", out.dtype(), out.memory);
    kernel.size("splits", splits).size("count", count).walk("out_walk", &Walk::row_major(&out.layout));
    // SAFETY: a thread for each output element reads that element of each split.
    unsafe { planner.launch(kernel, count.div_ceil(THREADS), THREADS) }
}

pub(super) fn forward(planner: &mut Planner<'_>, pairs: &Pairs) -> Result<()> {
    let [tiled, splits] = planner.choose("cdist", &pairs.facts(), ["TILED", "SPLITS"])?;
    let span = pairs.k.div_ceil(affordable(splits, &pairs.out)).next_multiple_of(SPLIT_ALIGNMENT).max(SPLIT_ALIGNMENT);
    let splits = pairs.k.div_ceil(span).max(1);
    let launch = |planner: &mut Planner<'_>, pairs: &Pairs| {
        let launch = ForwardLaunch { pairs, splits, span };
        if tiled == 1 { launch.by_tiles(planner, None) } else { launch.by_pairs(planner) }
    };
    if splits == 1 {
        return launch(planner, pairs);
    }
    let partial = pairs.with_output(pairs.out.accumulators(planner, splits)?);
    launch(planner, &partial)?;

    let mut kernel = planner.kernel("cdist_combine", &[NORM, include_str!("kernels/cdist_combine.cu")]);
    pairs.norm.declare(&mut kernel, pairs.out.dtype());
    kernel.constant("RUN", RUN).number("inverse_power", pairs.dtype.accumulator(), pairs.norm.p.recip().into());
    merge_splits(planner, kernel, &partial.out, splits, &pairs.out)
}

/// Has the tiled kernel recompute the distances that are NaN. `declare` adds what `euclidean_recompute.cuh` reads.
///
/// # Safety
/// Earlier steps have written every distance, and the marks of the tiles where some are flagged.
pub(super) unsafe fn recompute_flagged(
    planner: &mut Planner<'_>,
    pairs: &Pairs,
    recompute: Recompute<'_>,
) -> Result<()> {
    ForwardLaunch { pairs, splits: 1, span: pairs.k }.by_tiles(planner, Some(recompute))
}

pub(super) struct Recompute<'a> {
    /// A tile's side.
    pub tile: usize,
    pub declare: &'a dyn Fn(&mut Kernel<'_>),
}

/// One launch that writes, for each split of `span` features, the distances over those features.
struct ForwardLaunch<'a> {
    pairs: &'a Pairs,
    splits: usize,
    span: usize,
}

impl ForwardLaunch<'_> {
    fn kernel<'a>(&self, planner: &Planner<'a>, entry: &'static str, sources: [&'static str; 2]) -> Kernel<'a> {
        let Pairs { dtype, norm, m, n, k, ref out, .. } = *self.pairs;
        let accumulator = dtype.accumulator();
        let [lowest, highest] = norm.safe_sums(k, accumulator);
        let mut kernel = planner.kernel(entry, &[NORM, ROWS, sources[0], sources[1]]);
        norm.declare(&mut kernel, dtype);
        kernel.alias("Out", out.dtype()).constant("VEC", self.pairs.vector_width()).constant("RUN", RUN);
        kernel.number("inverse_power", accumulator, norm.p.recip().into());
        kernel.number("lowest", accumulator, lowest.into()).number("highest", accumulator, highest.into());
        self.pairs.declare_points(&mut kernel);
        out.written_by(&mut kernel, ["out", "out_row", "out_column"]);
        kernel.size("out_split", out.layout.numel());
        kernel.size("m", m).size("n", n).size("k", k).size("span", self.span).divisor("splits", self.splits);
        kernel
    }

    fn by_tiles(&self, planner: &mut Planner<'_>, recompute: Option<Recompute<'_>>) -> Result<()> {
        let Pairs { m, n, norm, ref out, .. } = *self.pairs;
        let [mut tile, unroll, mut resident] =
            planner.choose("cdist", &self.pairs.facts(), ["TILE", "UNROLL", "RESIDENT"])?;
        let prologue = if recompute.is_some() { include_str!("kernels/euclidean_recompute.cuh") } else { "" };
        let mut kernel = self.kernel(planner, "cdist_tiles", [prologue, include_str!("kernels/cdist_tiles.cu")]);
        kernel.define("RECOMPUTES", if recompute.is_some() { "1" } else { "0" });
        if let Some(recompute) = recompute {
            (recompute.declare)(&mut kernel);
            tile = recompute.tile;
            resident = if tile > 64 { 1 } else { resident };
        }
        kernel.constant("TILE", tile).constant("UNROLL", unroll).constant("RESIDENT", resident);
        kernel.constant("FOLDS", usize::from(self.span > RUN && norm.power != Power::Largest));
        kernel.number("out_vectorized", DType::Bool, Scalar::Int(out.is_vectorizable().into()));
        kernel.divisor("down", m.div_ceil(tile)).divisor("across", n.div_ceil(tile));
        // Two stages of each side, each with 64 bytes of every row.
        kernel.shared_memory(4 * 64 * (tile + 4));
        let blocks = m.div_ceil(tile) * n.div_ceil(tile) * self.splits * self.pairs.batch.count();
        // SAFETY: the tiles cover the output, and each clamps its reads and writes to the sizes given.
        unsafe { planner.launch(kernel, blocks, THREADS) }
    }

    fn by_pairs(&self, planner: &mut Planner<'_>) -> Result<()> {
        let Pairs { dtype, m, n, ref out, .. } = *self.pairs;
        let [lanes] = planner.choose("cdist", &self.pairs.facts(), ["LANES"])?;
        let count = out.layout.numel() * self.splits;
        let mut kernel = self.kernel(planner, "cdist_pairs", [LANES_SOURCE, include_str!("kernels/cdist_pairs.cu")]);
        kernel.shared_memory(THREADS.div_ceil(planner.device.warp_size) * dtype.accumulator().size());
        kernel.constant("LANES", lanes).size("count", count).divisor("down", m).divisor("across", n);
        // SAFETY: each pair has a group of threads, and the groups past the last pair write nothing.
        unsafe { planner.launch(kernel, count.div_ceil(THREADS / lanes), THREADS) }
    }
}

pub(super) fn backward(planner: &mut Planner<'_>, call: Backward) -> Result<()> {
    let call = call.with_precise_distances(planner, forward)?;
    for gradient in call.gradients(planner.outputs) {
        let [features, splits] = planner.choose("cdist_backward", &gradient.facts(), ["FEATURES", "SPLITS"])?;
        let tiling = BackwardTiling::new(&gradient, features, affordable(splits, &gradient.out));
        if tiling.splits == 1 {
            tiling.launch(planner, &gradient, None)?;
            continue;
        }
        let partial = call.gradient(gradient.side, gradient.out.accumulators(planner, tiling.splits)?);
        tiling.launch(planner, &partial, None)?;
        let mut kernel = planner.kernel("cdist_backward_sum", &[include_str!("kernels/cdist_backward_sum.cu")]);
        kernel.alias("T", gradient.dtype).alias("Acc", gradient.dtype.accumulator());
        merge_splits(planner, kernel, &partial.out, tiling.splits, &gradient.out)?;
    }
    Ok(())
}

impl Gradient {
    /// Recomputes the tiles that hold a row whose word in `flags` is not 0.
    ///
    /// # Safety
    /// There is one batch, earlier steps have written the whole gradient, and `flags` has an i32 for each row.
    pub(super) unsafe fn recompute_flagged(&self, planner: &mut Planner<'_>, flags: Memory) -> Result<()> {
        let [features] = planner.choose("cdist_backward", &self.facts(), ["FEATURES"])?;
        BackwardTiling::new(self, features, 1).launch(planner, self, Some(flags))
    }
}

/// A block takes `features` features of some own rows, and `span` of the `steps` steps of `depth` other rows.
struct BackwardTiling {
    features: usize,
    depth: usize,
    steps: usize,
    span: usize,
    splits: usize,
}

impl BackwardTiling {
    fn new(gradient: &Gradient, features: usize, most_splits: usize) -> Self {
        let depth = 64 / gradient.dtype.accumulator().size();
        let batches = if gradient.norm.power == Power::Count { 0 } else { gradient.summed.count() };
        let steps = batches * gradient.n.div_ceil(depth);
        let span = steps.div_ceil(most_splits).max(1);
        Self { features, depth, steps, span, splits: steps.div_ceil(span).max(1) }
    }

    fn launch(&self, planner: &mut Planner<'_>, gradient: &Gradient, flags: Option<Memory>) -> Result<()> {
        let Self { features, depth, steps, span, splits } = *self;
        let Gradient { dtype, norm, m, n, k, ref out, .. } = *gradient;
        let own_rows = if features == 64 { 4 } else { 1 };
        let rows = THREADS / (features / 4) * own_rows;
        let mut kernel = planner.kernel("cdist_backward", &[NORM, include_str!("kernels/cdist_backward.cu")]);
        norm.declare(&mut kernel, dtype);
        kernel.alias("Out", out.dtype()).constant("RUN", RUN).constant("DEPTH", depth);
        kernel.define("RECOMPUTES", if flags.is_some() { "1" } else { "0" });
        if let Some(flags) = flags {
            kernel.reads("flags", DType::I32, flags);
        }
        kernel.constant("FEATURES", features).constant("OWN_ROWS", own_rows);
        kernel.shared_memory(depth * (2 * (rows + 4) + features) * dtype.accumulator().size());
        kernel.number("ratio_limit", dtype.accumulator(), norm.ratio_limit().into());
        gradient.own.read_by(&mut kernel, ["own", "own_row", "own_feature"]);
        gradient.declare_pairs(&mut kernel);
        out.written_by(&mut kernel, ["out", "out_row", "out_feature"]);
        kernel.size("out_split", out.layout.numel());
        kernel.size("m", m).size("n", n).size("k", k).size("steps", steps).size("span", span);
        kernel.divisor("across", k.div_ceil(features)).divisor("down", m.div_ceil(rows)).divisor("splits", splits);
        kernel
            .divisor("steps_per_batch", n.div_ceil(depth))
            .walk("kept", &gradient.kept)
            .walk("summed", &gradient.summed);
        let blocks = k.div_ceil(features) * m.div_ceil(rows) * splits * gradient.kept.count();
        // SAFETY: the tiles cover the output, and each guards its reads and writes with the sizes given.
        unsafe { planner.launch(kernel, blocks, THREADS) }
    }
}
