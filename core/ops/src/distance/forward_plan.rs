//! Plans `cdist` on the portable kernels: by tiles or by pairs, with the features split when the pairs are few.

use gemcut_runtime::{DType, Kernel, Layout, Memory, Planner, Result, Walk};

use super::geometry::Pairs;
use super::norm::Power;

pub(super) const NORM: &str = include_str!("kernels/norm.cuh");
const ROWS: &str = include_str!("kernels/rows.cuh");
pub(super) const THREADS: usize = 256;
/// The terms that are added in a row before the sum is folded; `norm.cuh` says why.
pub(super) const RUN: usize = 128;
/// A split starts on a whole step of either kernel.
const SPLIT_ALIGNMENT: usize = 16;
/// The most workspace that one set of partial results may take.
pub(super) const MAX_PARTIAL_BYTES: usize = 16 << 20;

pub(super) fn plan(planner: &mut Planner<'_>, whole: Pairs) -> Result<()> {
    let [tiled, splits] = planner.choose("cdist", &whole.facts(), ["TILED", "SPLITS"])?;
    let (count, accumulator) = (whole.layout.numel(), whole.dtype.accumulator());
    let splits = splits.min(MAX_PARTIAL_BYTES / (count * accumulator.size())).max(1);
    let span = whole.k.div_ceil(splits).next_multiple_of(SPLIT_ALIGNMENT).max(SPLIT_ALIGNMENT);
    let splits = whole.k.div_ceil(span).max(1);
    let launch = if tiled == 1 { Pass::by_tiles } else { Pass::by_pairs };
    if splits == 1 {
        return launch(&Pass { pairs: whole, splits, span }, planner);
    }
    let partials = planner.workspace(splits * count * accumulator.size())?;
    let layout = Layout::contiguous("workspace", accumulator, whole.layout.shape())?;
    launch(&Pass { pairs: Pairs::new(planner.args, whole.first_arg, partials, &layout)?, splits, span }, planner)?;

    let mut kernel = planner.kernel("cdist_combine", &[NORM, include_str!("kernels/cdist_combine.cu")]);
    whole.norm.declare(&mut kernel, whole.layout.dtype());
    kernel.constant("RUN", RUN).number("inverse_power", accumulator, whole.norm.p.recip().into());
    declare_partials(&mut kernel, partials, splits, whole.target, &whole.layout);
    // SAFETY: a thread for each output element reads that element of each split.
    unsafe { planner.launch(kernel, count.div_ceil(THREADS), THREADS) }
}

/// The fields of a kernel that merges `splits` row-major partial results into `target`.
pub(super) fn declare_partials(kernel: &mut Kernel<'_>, partials: Memory, splits: usize, target: Memory, out: &Layout) {
    kernel.reads("partials", out.dtype().accumulator(), partials).writes("out", out.dtype(), target);
    kernel.size("splits", splits).size("count", out.numel());
    kernel.walk("place", &Walk::row_major(out));
}

/// One launch that writes, for each split of `span` features, the distances over those features.
struct Pass {
    pairs: Pairs,
    splits: usize,
    span: usize,
}

/// How a vendor's kernel has the tiled one compute just the distances that it left NaN.
pub struct Mend<'a> {
    /// A tile's side.
    pub tile: usize,
    /// Defines `bool mended(const Params&)`, which a block calls first, and which says if its tile is done.
    pub source: &'static str,
    /// Adds the parameters that `source` reads.
    pub declare: &'a dyn Fn(&mut Kernel<'_>),
}

impl Pairs {
    /// Adds that launch.
    ///
    /// # Safety
    /// Earlier steps have written every distance, and `mend.source` touches only what it is given.
    pub unsafe fn mend(&self, planner: &mut Planner<'_>, mend: Mend<'_>) -> Result<()> {
        Pass { pairs: self.clone(), splits: 1, span: self.k }.tiles(planner, Some(mend))
    }
}

impl Pass {
    fn kernel<'a>(&self, planner: &Planner<'a>, entry: &'static str, sources: &[&'static str]) -> Kernel<'a> {
        let Pairs { dtype, norm, m, n, k, first_arg, ref batch, x1, x2, out, .. } = self.pairs;
        let accumulator: DType = dtype.accumulator();
        let vectorized = self.pairs.takes_vectors(planner.args);
        let [lowest, highest] = norm.trusted_sums(k, accumulator);
        let mut kernel = planner.kernel(entry, &[&[NORM, ROWS], sources].concat());
        norm.declare(&mut kernel, dtype);
        kernel
            .alias("Out", self.pairs.layout.dtype())
            .constant("VEC", if vectorized { 4 } else { 1 })
            .constant("RUN", RUN);
        kernel.number("inverse_power", accumulator, norm.p.recip().into());
        kernel.number("lowest", accumulator, lowest.into()).number("highest", accumulator, highest.into());
        kernel.reads("x1", dtype, Memory::Input(first_arg)).reads("x2", dtype, Memory::Input(first_arg + 1));
        kernel.writes("out", self.pairs.layout.dtype(), self.pairs.target).size("out_split", self.pairs.layout.numel());
        kernel.size("m", m).size("n", n).size("k", k).size("span", self.span).divisor("splits", self.splits);
        kernel.stride("x1_row", x1[0]).stride("x1_feature", x1[1]).stride("x2_row", x2[0]).stride("x2_feature", x2[1]);
        kernel.stride("out_row", out[0]).stride("out_column", out[1]).walk("batch", batch);
        kernel
    }

    fn by_tiles(&self, planner: &mut Planner<'_>) -> Result<()> {
        self.tiles(planner, None)
    }

    fn tiles(&self, planner: &mut Planner<'_>, mend: Option<Mend<'_>>) -> Result<()> {
        let Pairs { m, n, norm, .. } = self.pairs;
        let [tile, unroll, resident] = planner.choose("cdist", &self.pairs.facts(), ["TILE", "UNROLL", "RESIDENT"])?;
        let (tile, first) = mend.as_ref().map_or((tile, ""), |mend| (mend.tile, mend.source));
        let mut kernel = self.kernel(planner, "cdist_tiles", &[first, include_str!("kernels/cdist_tiles.cu")]);
        kernel.define("MENDS", if mend.is_some() { "1" } else { "0" });
        mend.inspect(|mend| (mend.declare)(&mut kernel));
        let resident = if tile > 64 && !first.is_empty() { 1 } else { resident };
        kernel.constant("TILE", tile).constant("UNROLL", unroll).constant("RESIDENT", resident);
        kernel.constant("FOLDS", usize::from(self.span > RUN && norm.power != Power::Largest));
        kernel.number("out_vectorized", DType::Bool, f64::from(u8::from(self.pairs.gives_vectors())).into());
        kernel.divisor("down", m.div_ceil(tile)).divisor("across", n.div_ceil(tile));
        // Two stages of each side, each with 64 bytes of every row.
        kernel.shared_memory(4 * 64 * (tile + 4));
        let blocks = m.div_ceil(tile) * n.div_ceil(tile) * self.splits * self.pairs.batch.count();
        // SAFETY: the tiles cover the output, and each clamps its reads and writes to the sizes given.
        unsafe { planner.launch(kernel, blocks, THREADS) }
    }

    fn by_pairs(&self, planner: &mut Planner<'_>) -> Result<()> {
        let [lanes] = planner.choose("cdist", &self.pairs.facts(), ["LANES"])?;
        let count = self.pairs.layout.numel() * self.splits;
        let mut kernel = self.kernel(planner, "cdist_pairs", &[include_str!("kernels/cdist_pairs.cu")]);
        kernel
            .shared_memory(THREADS.div_ceil(planner.device.warp_size) * self.pairs.dtype.accumulator().size())
            .constant("LANES", lanes)
            .size("count", count)
            .divisor("down", self.pairs.m)
            .divisor("across", self.pairs.n);
        // SAFETY: each pair has a group of threads, and the groups past the last pair write nothing.
        unsafe { planner.launch(kernel, count.div_ceil(THREADS / lanes), THREADS) }
    }
}
