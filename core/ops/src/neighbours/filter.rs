//! The first pass of a search, which rules out most pairs by products of f16 whose error is bounded.

use gemcut_runtime::{DType, Kernel, Memory, Planner, Result, Scalar, TILES, TensorRef};

use super::block::Block;
use super::call::Search;
use super::compose::smallest;
use crate::common::compose::reshaped;
use crate::common::tiles::{self, ProductTiles};

pub(super) const KERNEL: &str = "knn_filter";
const THREADS: usize = 256;
/// A row of masks is padded to this many points, which is the widest tile and what a thread of the scan reads at once.
pub(super) const MASK_STEP: usize = 256;
/// The bytes of a `RowStats`.
const STATS_BYTES: usize = 8;

/// Which points give the bound that the others must meet: one in `every`, with one bound for each `group` of them.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub every: usize,
    pub group: usize,
}

impl Sample {
    fn groups(self, points: usize) -> usize {
        points / self.every / self.group
    }

    /// The workspace that each query takes.
    pub(super) fn query_bytes(self, search: &Search<'_>, points: usize) -> usize {
        row_bytes(search) + points.next_multiple_of(MASK_STEP) / 8 + 4 * self.groups(points) + 12 * search.k
    }
}

fn padded_features(search: &Search<'_>) -> usize {
    search.features.next_multiple_of(8)
}

/// The workspace that a rounded row takes.
pub(super) fn row_bytes(search: &Search<'_>) -> usize {
    2 * padded_features(search) + STATS_BYTES
}

/// Rows in f16, and a `RowStats` for each.
#[derive(Clone, Copy)]
struct Rounded {
    rows: Memory,
    stats: Memory,
}

pub(super) struct Filter {
    sample: Sample,
    centre: Memory,
    queries: Rounded,
    points: Rounded,
    /// The sample's upper bounds, the k least of each query's, and their positions.
    bounds: [TensorRef; 3],
    masks: Memory,
    mask_words: usize,
}

impl Filter {
    /// For blocks of up to so many batches, queries and points.
    pub(super) fn new(
        planner: &mut Planner<'_>,
        search: &Search<'_>,
        sample: Sample,
        sizes: [usize; 3],
    ) -> Result<Self> {
        let ([batches, queries, points], features) = (sizes, padded_features(search));
        let (rows, mask_words) = (batches * queries, points.next_multiple_of(MASK_STEP) / 32);
        let mut rounded = |count: usize| -> Result<_> {
            Ok(Rounded {
                rows: planner.workspace(count * features * 2)?,
                stats: planner.workspace(count * STATS_BYTES)?,
            })
        };
        Ok(Self {
            sample,
            queries: rounded(rows)?,
            points: rounded(batches * points)?,
            centre: planner.workspace(batches * features * 4)?,
            bounds: [
                planner.scratch(DType::F32, &[rows, sample.groups(points)])?,
                planner.scratch(DType::F32, &[rows, search.k])?,
                planner.scratch(DType::I64, &[rows, search.k])?,
            ],
            masks: planner.workspace(rows * mask_words * 4)?,
            mask_words,
        })
    }

    pub(super) fn declare_masks(&self, kernel: &mut Kernel<'_>) {
        kernel.writes("masks", DType::I32, self.masks).size("mask_words", self.mask_words);
    }

    /// # Safety
    /// An earlier step has written the centre.
    unsafe fn round(&self, planner: &mut Planner<'_>, block: &Block<'_>, of_queries: bool) -> Result<()> {
        let features = padded_features(block.search);
        let lanes = (1 << (features / 16).max(1).ilog2()).min(planner.device.warp_size).min(32);
        let (to, rows) = if of_queries { (self.queries, block.queries) } else { (self.points, block.points) };
        let mut kernel = block.kernel(planner, "knn_round", &[include_str!("kernels/knn_round.cu")]);
        kernel.constant("OF_QUERIES", of_queries.into()).constant("LANES", lanes).size("padded_features", features);
        kernel.reads("centre", DType::F32, self.centre);
        kernel.writes("rounded", DType::F16, to.rows).writes("stats", DType::F32, to.stats);
        // SAFETY: a group of threads for each row, and those past the last write nothing.
        unsafe { planner.launch(kernel, (block.batches.count * rows.count).div_ceil(THREADS / lanes), THREADS) }
    }

    /// Once for all the blocks that have these points.
    pub(super) fn prepare_points(&self, planner: &mut Planner<'_>, block: &Block<'_>) -> Result<()> {
        let features = padded_features(block.search);
        let mut kernel = block.kernel(planner, "knn_centre", &[include_str!("kernels/knn_centre.cu")]);
        kernel.size("padded_features", features).divisor("parts", features.div_ceil(THREADS));
        kernel.writes("centre", DType::F32, self.centre).shared_memory(THREADS / 2);
        // SAFETY: a thread for each feature of each batch, which reads only points that exist.
        unsafe {
            planner.launch(kernel, block.batches.count * features.div_ceil(THREADS), THREADS)?;
            self.round(planner, block, false)
        }
    }

    /// Writes the masks.
    ///
    /// # Safety
    /// Earlier steps have prepared the block's points.
    pub(super) unsafe fn run(&self, planner: &mut Planner<'_>, block: &Block<'_>) -> Result<()> {
        let (rows, k, groups) = (block.rows(), block.search.k, self.sample.groups(block.points.count));
        let is_bounded = groups >= k;
        // SAFETY: each step reads only what one before it wrote.
        unsafe {
            self.round(planner, block, true)?;
            if is_bounded {
                self.multiply(planner, block, self.sample.group, groups * self.sample.group, is_bounded)?;
                let [all, least, positions] =
                    [(0, groups), (1, k), (2, k)].map(|(at, width)| reshaped(&self.bounds[at], &[rows, width]));
                smallest(planner, &all?, &least?, &positions?)?;
            }
            self.multiply(planner, block, 0, block.points.count, is_bounded)
        }
    }

    /// # Safety
    /// Earlier steps have rounded both sides, and for masks that are bounded, found the least bounds.
    unsafe fn multiply(
        &self,
        planner: &mut Planner<'_>,
        block: &Block<'_>,
        group: usize,
        columns: usize,
        is_bounded: bool,
    ) -> Result<()> {
        let (features, dtypes) = (padded_features(block.search), [DType::F16; 2]);
        let sizes = [block.batches.count, block.queries.count, columns, features];
        let mut tiles = ProductTiles::choose(planner, KERNEL, sizes, dtypes)?;
        // A word of a mask has 32 points.
        tiles.columns = tiles.columns.max(32);
        let sources = [TILES, tiles::IO_SOURCE, tiles::PRODUCT_SOURCE, include_str!("kernels/knn_filter.cu")];
        let mut kernel = block.kernel(planner, KERNEL, &sources);
        tiles.declare(
            kernel.alias("T", DType::F16).alias("Out", DType::F16).alias("Acc", DType::F32),
            dtypes,
            [false; 2],
        );
        kernel.constant("GROUP", group).size("every", self.sample.every).size("columns", columns);
        kernel.size("padded_features", features).number("is_bounded", DType::Bool, Scalar::Int(is_bounded.into()));
        kernel.reads("rounded_queries", DType::F16, self.queries.rows).reads(
            "query_stats",
            DType::F32,
            self.queries.stats,
        );
        kernel.reads("rounded_points", DType::F16, self.points.rows).reads(
            "point_stats",
            DType::F32,
            self.points.stats,
        );
        kernel.writes("bounds", DType::F32, self.bounds[0].memory()).reads(
            "least_bounds",
            DType::F32,
            self.bounds[1].memory(),
        );
        self.declare_masks(&mut kernel);
        let covered = if group == 0 { columns.next_multiple_of(MASK_STEP) } else { columns };
        let (down, across) = (block.queries.count.div_ceil(tiles.rows), covered.div_ceil(tiles.columns));
        kernel.divisor("down", down).divisor("across", across);
        // SAFETY: the tiles cover the bounds or the masks, and each guards its accesses with the sizes.
        unsafe { planner.launch(kernel, block.batches.count * down * across, tiles.threads) }
    }
}
