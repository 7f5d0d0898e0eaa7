//! Two matrices that are split in the workspace, as `euclidean_layout.cuh` describes, and the launches that multiply them.

use gemcut_runtime::{DType, Kernel, Memory, Planner, Result, TILES};

use crate::common::{LANES_SOURCE, tiles};
use crate::distance::call::Matrices;

pub(super) const LAYOUT: &str = include_str!("../kernels/euclidean_layout.cuh");
pub(super) const SPLIT: &str = include_str!("../kernels/euclidean_split.cuh");
/// The features in a stage.
pub(super) const DEPTH: usize = 32;
/// With more clusters than this, the pairs within the rest are few enough to recompute.
pub(super) const CENTRES: usize = 64;
/// The rows that lie together.
const GROUP: usize = 128;
/// The bytes of a `RowStats`.
const STATS_BYTES: usize = 32;
pub(super) const SPLIT_THREADS: usize = 256;

/// A block's share of the products.
#[derive(Clone, Copy)]
struct Tile {
    rows: usize,
    columns: usize,
    stages: usize,
}

impl Tile {
    /// What an epilogue may use in the stages' place: room for its part of the table.
    fn spare_bytes(self) -> usize {
        CENTRES * (self.rows + self.columns + 8) * 4
    }

    /// A stage has a high and a low f16 for each feature of each row.
    fn bytes(self) -> usize {
        let Self { rows, columns, stages } = self;
        let staged = (rows + columns) * stages * DEPTH * 4;
        staged.max(rows * columns * 4).max(self.spare_bytes()) + (rows + columns) * STATS_BYTES
    }

    /// What does not fit the device is made smaller.
    fn fitted(self, planner: &Planner<'_>) -> Self {
        let smallest = Self { rows: 64, columns: 64, stages: 2 };
        let choices = [self, Self { columns: self.rows, ..self }, Self { stages: self.stages, ..smallest }];
        choices.into_iter().find(|tile| tile.bytes() <= tiles::shared_limit(planner.device)).unwrap_or(smallest)
    }
}

/// In each batch, `m` rows against `n` rows, of `k` terms each.
pub(super) struct Factors {
    pub batches: usize,
    sizes: [usize; 3],
    /// Whether each side ends with a group for the centres.
    pub has_centres: bool,
    /// The rows of each side, in whole tiles and groups.
    pub padded: [usize; 2],
    tile: Tile,
    split: Memory,
    /// A `RowStats` for each padded row.
    pub row_stats: Memory,
}

impl Factors {
    /// The most bytes that the split rows take, besides any centres.
    pub(super) fn bytes(batches: usize, [m, n, k]: [usize; 3]) -> usize {
        let rows = batches.saturating_mul(m.next_multiple_of(GROUP) + n.next_multiple_of(2 * GROUP));
        rows.saturating_mul(k.next_multiple_of(DEPTH) * 4)
    }

    /// `facts` are the inputs of the heuristics of `kernel`. If `split` is given, it has [`Factors::bytes`].
    pub(super) fn new(
        planner: &mut Planner<'_>,
        (kernel, facts): (&str, &[(&str, usize)]),
        batches: usize,
        sizes @ [m, n, k]: [usize; 3],
        has_centres: bool,
        split: Option<Memory>,
    ) -> Result<Self> {
        let [rows, is_wide, stages] = planner.choose(kernel, facts, ["TILE", "WIDE_TILE", "STAGES"])?;
        let tile = Tile { rows, columns: rows << is_wide, stages }.fitted(planner);
        let padded = [m.next_multiple_of(GROUP), n.next_multiple_of(tile.columns.max(GROUP))];
        let padded = padded.map(|rows| rows + GROUP * usize::from(has_centres));
        let rows = batches * (padded[0] + padded[1]);
        let split = split.map_or_else(|| planner.workspace(rows * k.next_multiple_of(DEPTH) * 4), Ok)?;
        Ok(Self { batches, sizes, has_centres, padded, tile, split, row_stats: planner.workspace(rows * STATS_BYTES)? })
    }

    /// The rows of each side that tiles cover.
    pub(super) fn tiled(&self) -> [usize; 2] {
        self.padded.map(|rows| rows - GROUP * usize::from(self.has_centres))
    }

    pub(super) fn steps(&self) -> usize {
        self.sizes[2].div_ceil(DEPTH)
    }

    /// The steps that are added up before their sum is set aside.
    fn chunk(&self) -> usize {
        self.steps().isqrt().max(64)
    }

    /// The most additions that a stage's sum passes through.
    pub(super) fn additions(&self) -> usize {
        self.steps().min(self.chunk()) + self.steps() / self.chunk()
    }

    /// The groups of 16 rows in one batch.
    pub(super) fn groups(&self) -> usize {
        (self.padded[0] + self.padded[1]) / 16
    }

    pub(super) fn declare(&self, kernel: &mut Kernel<'_>) {
        kernel.size("m", self.sizes[0]).size("n", self.sizes[1]).size("k", self.sizes[2]).size("steps", self.steps());
        kernel.size("padded_m", self.padded[0]).size("padded_n", self.padded[1]);
        kernel.writes("split", DType::I32, self.split).writes("row_stats", DType::F32, self.row_stats);
    }

    /// `euclidean_products.cu` with an epilogue, and its threads.
    fn kernel<'a>(&self, planner: &Planner<'a>, tile: Tile, epilogue: &'static str) -> Result<(Kernel<'a>, usize)> {
        let Tile { rows, columns, stages } = tile;
        let slabs = if (rows, columns) == (GROUP, GROUP) { 2 } else { 1 };
        let [threads, resident] = tiles::threads(planner.device, [rows, columns], [slabs, 256 / columns])?;
        let [staging, products] =
            [include_str!("../kernels/euclidean_staging.cuh"), include_str!("../kernels/euclidean_products.cu")];
        let sources = [TILES, tiles::IO_SOURCE, LANES_SOURCE, LAYOUT, staging, epilogue, products];
        let mut kernel = planner.kernel("euclidean_products", &sources);
        self.declare(&mut kernel);
        kernel.constant("ROWS", rows).constant("COLUMNS", columns).constant("STAGES", stages);
        kernel
            .constant("RESIDENT", resident)
            .constant("SPARE_BYTES", tile.spare_bytes())
            .dynamic_shared_memory(tile.bytes());
        kernel.constant("CHUNKED", (self.steps() > self.chunk()).into()).size("chunk", self.chunk());
        Ok((kernel, threads))
    }

    /// Multiplies them. `epilogue` is the source that writes `out`, and `declare` adds its parameters.
    ///
    /// # Safety
    /// Earlier steps have split both sides, and `epilogue` guards its accesses with the sizes.
    pub(super) unsafe fn multiply(
        &self,
        planner: &mut Planner<'_>,
        out: &Matrices,
        epilogue: &'static str,
        declare: impl FnOnce(&mut Kernel<'_>),
    ) -> Result<()> {
        let (down, across) = (self.tiled()[0] / self.tile.rows, self.tiled()[1] / self.tile.columns);
        let ((mut kernel, threads), rank) = (self.kernel(planner, self.tile, epilogue)?, out.layout.rank());
        kernel.alias("T", out.dtype()).constant("WRITING", tiles::writing(&out.layout, [rank - 2, rank - 1]));
        out.written_by(&mut kernel, ["out", "out_row", "out_column"]);
        declare(kernel.divisor("down", down).divisor("across", across));
        // SAFETY: the tiles cover the padded rows, and the caller vouches for the rest.
        unsafe { planner.launch(kernel, self.batches * down * across, threads) }
    }

    /// Multiplies each side by the other's copy of the centres, for the table. `declare` adds that.
    ///
    /// # Safety
    /// They have centres, and earlier steps have split them and both sides.
    pub(super) unsafe fn multiply_by_centres(
        &self,
        planner: &mut Planner<'_>,
        declare: impl FnOnce(&mut Kernel<'_>),
    ) -> Result<()> {
        let tile = Tile { rows: CENTRES, columns: CENTRES, stages: 4 }.fitted(planner);
        let tiles = self.tiled().iter().sum::<usize>() / CENTRES;
        let (mut kernel, threads) = self.kernel(planner, tile, include_str!("../kernels/euclidean_table.cuh"))?;
        declare(kernel.alias("T", DType::F32).define("OF_CENTRES", "1").divisor("tiles", tiles));
        // SAFETY: a block for each 64 rows of either side, which writes their terms.
        unsafe { planner.launch(kernel, self.batches * tiles, threads) }
    }
}
