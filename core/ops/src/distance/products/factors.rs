//! Two matrices that are split in the workspace, as `layout.cuh` describes, and the launch that multiplies them.

use gemcut_runtime::{DType, Kernel, Memory, Planner, Result, TILES};

use crate::common::{LANES_SOURCE, tiles};
use crate::distance::Matrices;

pub(super) const LAYOUT: &str = include_str!("kernels/layout.cuh");
pub(super) const SPLIT: &str = include_str!("kernels/split.cuh");
/// The features in a stage.
pub(super) const DEPTH: usize = 32;
/// The rows that lie together.
const GROUP: usize = 128;
/// The bytes of a `RowStats`.
const STATS_BYTES: usize = 16;
pub(super) const SPLIT_THREADS: usize = 256;

/// A block's share of the products.
#[derive(Clone, Copy)]
struct Tile {
    rows: usize,
    columns: usize,
    stages: usize,
}

impl Tile {
    /// A stage has a high and a low f16 for each feature of each row. The results take the stages' place.
    fn bytes(self) -> usize {
        let Self { rows, columns, stages } = self;
        ((rows + columns) * stages * DEPTH * 4).max(rows * columns * 4) + (rows + columns) * STATS_BYTES
    }

    /// What does not fit the device is made smaller.
    fn choose(planner: &mut Planner<'_>, kernel: &str, facts: &[(&str, usize)]) -> Result<Self> {
        let [rows, is_wide, stages] = planner.choose(kernel, facts, ["TILE", "WIDE_TILE", "STAGES"])?;
        let smallest = Self { rows: 64, columns: 64, stages: 2 };
        let narrow = Self { rows, columns: rows, stages };
        let choices = [Self { columns: rows << is_wide, ..narrow }, narrow, Self { stages, ..smallest }];
        Ok(choices.into_iter().find(|tile| tile.bytes() <= tiles::shared_limit(planner.device)).unwrap_or(smallest))
    }
}

/// In each batch, `m` rows against `n` rows, of `k` terms each.
pub(super) struct Factors {
    pub batches: usize,
    sizes: [usize; 3],
    /// The rows of each side, in whole tiles and groups.
    pub padded: [usize; 2],
    tile: Tile,
    split: Memory,
    /// A `RowStats` for each padded row.
    pub row_stats: Memory,
}

impl Factors {
    /// The bytes of the split rows.
    pub(super) fn bytes(batches: usize, [m, n, k]: [usize; 3]) -> usize {
        let rows = batches.saturating_mul(m.next_multiple_of(GROUP) + n.next_multiple_of(2 * GROUP));
        rows.saturating_mul(k.next_multiple_of(DEPTH) * 4)
    }

    /// `facts` are the inputs of the heuristics of `kernel`, and `split` has at least [`Factors::bytes`].
    pub(super) fn new(
        planner: &mut Planner<'_>,
        (kernel, facts): (&str, &[(&str, usize)]),
        batches: usize,
        sizes: [usize; 3],
        split: Memory,
    ) -> Result<Self> {
        let tile = Tile::choose(planner, kernel, facts)?;
        let padded = [sizes[0].next_multiple_of(GROUP), sizes[1].next_multiple_of(tile.columns.max(GROUP))];
        let row_stats = planner.workspace(batches * (padded[0] + padded[1]) * STATS_BYTES)?;
        Ok(Self { batches, sizes, padded, tile, split, row_stats })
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

    /// Multiplies them. `epilogue` is the source that makes the results for `out`, and `declare` adds its parameters.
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
        let Tile { rows, columns, stages } = self.tile;
        let (down, across) = (self.padded[0] / rows, self.padded[1] / columns);
        let slabs = if (rows, columns) == (GROUP, GROUP) { 2 } else { 1 };
        let [threads, resident] = tiles::threads(planner.device, [rows, columns], [slabs, 256 / columns])?;
        let sources = [TILES, tiles::IO_SOURCE, LANES_SOURCE, LAYOUT, epilogue, include_str!("kernels/products.cu")];
        let mut kernel = planner.kernel("euclidean_products", &sources);
        self.declare(&mut kernel);
        kernel.constant("ROWS", rows).constant("COLUMNS", columns).constant("STAGES", stages);
        kernel.constant("RESIDENT", resident).dynamic_shared_memory(self.tile.bytes());
        kernel.constant("CHUNKED", (self.steps() > self.chunk()).into()).size("chunk", self.chunk());
        let rank = out.layout.rank();
        kernel.alias("T", out.dtype()).constant("WRITING", tiles::writing(&out.layout, [rank - 2, rank - 1]));
        out.written_by(&mut kernel, ["out", "out_row", "out_column"]);
        declare(kernel.divisor("down", down).divisor("across", across));
        // SAFETY: the tiles cover the padded rows, and the caller vouches for the rest.
        unsafe { planner.launch(kernel, self.batches * down * across, threads) }
    }
}
