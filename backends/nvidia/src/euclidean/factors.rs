//! Two matrices that are split in the workspace, as `layout.cuh` describes, and the launches that make and multiply
//! them.

use gemcut_ops::distance::Pairs;
use gemcut_runtime::{DType, Error, Kernel, Memory, Planner, Result, TILES};

pub(super) const LAYOUT: &str = include_str!("kernels/layout.cuh");
pub(super) const SPLIT: &str = include_str!("kernels/split.cuh");
/// The features in a stage.
pub(super) const DEPTH: usize = 32;
/// The rows of a block's tile.
const ROWS: usize = 128;
/// The shared memory of a tile with twice as many columns, at the most stages.
const WIDE_TILE_BYTES: usize = 3 * ROWS * (4 * DEPTH * 4 + 8);
pub(super) const SPLIT_THREADS: usize = 256;
/// So that offsets into the split rows fit the kernels' 32-bit `Index`.
const MAX_SPLIT_BYTES: usize = 1 << 32;

/// In each batch, `m` rows against `n` rows, of `k` terms each.
pub(super) struct Factors {
    batches: usize,
    sizes: [usize; 3],
    /// The rows of each side, in whole tiles.
    pub padded: [usize; 2],
    /// The columns of a block's tile.
    columns: usize,
    split: Memory,
    /// A `RowStats` for each padded row.
    pub row_stats: Memory,
}

impl Factors {
    /// The bytes of the split rows, if they are within the limit.
    pub(super) fn bytes(batches: usize, [m, n, k]: [usize; 3]) -> Result<usize> {
        let rows = batches * (m.next_multiple_of(ROWS) + n.next_multiple_of(2 * ROWS));
        let bytes = Some(rows.saturating_mul(k.next_multiple_of(DEPTH) * 4)).filter(|&bytes| bytes <= MAX_SPLIT_BYTES);
        bytes.ok_or_else(|| Error::unsupported("the split rows would take more than 4 GiB"))
    }

    /// `split` has at least [`Factors::bytes`].
    pub(super) fn new(
        planner: &mut Planner<'_>,
        batches: usize,
        sizes: [usize; 3],
        is_wide: bool,
        split: Memory,
    ) -> Result<Self> {
        let has_room = planner.device.dynamic_shared_memory >= WIDE_TILE_BYTES;
        let columns = if is_wide && has_room { 2 * ROWS } else { ROWS };
        let padded = [sizes[0].next_multiple_of(ROWS), sizes[1].next_multiple_of(columns)];
        let row_stats = planner.workspace(batches * (padded[0] + padded[1]) * 8)?;
        Ok(Self { batches, sizes, padded, columns, split, row_stats })
    }

    fn steps(&self) -> usize {
        self.sizes[2].div_ceil(DEPTH)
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

    /// Centres and splits the two sets of points, which have these sizes, and gives the centre.
    pub(super) fn split_points(&self, planner: &mut Planner<'_>, pairs: &Pairs) -> Result<Memory> {
        let centre = planner.workspace(self.batches * self.steps() * DEPTH * 4)?;
        let declare = |kernel: &mut Kernel<'_>| {
            self.declare(kernel);
            pairs.declare_points(kernel);
            kernel.alias("T", pairs.dtype).writes("centre", DType::F32, centre);
        };
        let mut kernel = planner.kernel("euclidean_centre", &[LAYOUT, include_str!("kernels/centre.cu")]);
        declare(&mut kernel);
        kernel.divisor("parts", self.steps());
        // SAFETY: a thread for each padded feature of each batch, which reads only rows and features that exist.
        unsafe { planner.launch(kernel, self.batches * self.steps(), DEPTH) }?;

        let mut kernel = planner.kernel("euclidean_split", &[LAYOUT, SPLIT, include_str!("kernels/split.cu")]);
        declare(&mut kernel);
        kernel.constant("VEC", pairs.vector_width()).divisor("groups", self.groups());
        // SAFETY: a block for each 16 padded rows, which guards its reads with the sizes given.
        unsafe { planner.launch(kernel, self.batches * self.groups(), SPLIT_THREADS) }?;
        Ok(centre)
    }

    /// Multiplies them. `epilogue` is the source that writes the results, and `declare` adds its parameters.
    ///
    /// # Safety
    /// Earlier steps have split both sides, and `epilogue` guards its accesses with the sizes.
    pub(super) unsafe fn multiply(
        &self,
        planner: &mut Planner<'_>,
        stages: usize,
        epilogue: &'static str,
        declare: impl FnOnce(&mut Kernel<'_>),
    ) -> Result<()> {
        let tiles = [self.padded[0] / ROWS, self.padded[1] / self.columns];
        let mut kernel =
            planner.kernel("euclidean_products", &[TILES, LAYOUT, epilogue, include_str!("kernels/products.cu")]);
        self.declare(&mut kernel);
        kernel.constant("ROWS", ROWS).constant("COLUMNS", self.columns).constant("STAGES", stages);
        // A stage has a high and a low f16 for each feature of each row. The rows' stats follow.
        kernel.dynamic_shared_memory((ROWS + self.columns) * (stages * DEPTH * 4 + 8));
        declare(kernel.divisor("down", tiles[0]).divisor("across", tiles[1]));
        // SAFETY: the tiles cover the padded rows, and the caller vouches for the rest.
        unsafe { planner.launch(kernel, self.batches * tiles[0] * tiles[1], self.columns) }
    }
}
