//! Finds centres for two sets of points, and splits the points about them.

use gemcut_runtime::{DType, Kernel, Memory, Planner, Result};

use super::factors::{DEPTH, Factors, LAYOUT, SPLIT, SPLIT_THREADS};
use crate::common::LANES_SOURCE;
use crate::distance::Pairs;

const SAMPLE: &str = include_str!("kernels/sample.cuh");
const POINTS: &str = include_str!("kernels/points.cuh");
/// The threads of a block that reads the sample, and so its rows.
const SAMPLE_ROWS: usize = 256;
/// With more clusters than this, the pairs within the rest are few enough to recompute.
const MOST_CENTRES: usize = 64;

pub(super) struct Centres {
    /// Each batch's centres, of padded features. The first is that of all of x1.
    points: Memory,
    most: usize,
    clusters: Option<Clusters>,
}

struct Clusters {
    /// How many centres each batch has.
    counts: Memory,
    /// For each centre, the `Term` of each padded row and of each centre.
    table: Memory,
    table_row: usize,
}

impl Centres {
    pub(super) fn declare(&self, kernel: &mut Kernel<'_>) {
        kernel.constant("CENTRES", self.most).writes("centres", DType::F32, self.points);
        kernel.define("CLUSTERS", if self.clusters.is_some() { "1" } else { "0" });
        if let Some(Clusters { counts, table, table_row }) = self.clusters {
            kernel.writes("centre_counts", DType::I32, counts);
            kernel.writes("table", DType::F32, table).size("table_row", table_row);
        }
    }
}

/// Fills `factors`, which have the sizes of `pairs`.
pub(super) fn split(planner: &mut Planner<'_>, factors: &Factors, pairs: &Pairs, by_clusters: bool) -> Result<Centres> {
    let (batches, features) = (factors.batches, factors.steps() * DEPTH);
    let table_row = 16 * factors.groups() + MOST_CENTRES;
    // An offset into a batch's table has 32 bits.
    let clusters = match by_clusters && table_row * MOST_CENTRES < 1 << 30 {
        true => Some(Clusters {
            counts: planner.workspace(batches * 4)?,
            table: planner.workspace(batches * MOST_CENTRES * table_row * 8)?,
            table_row,
        }),
        false => None,
    };
    let most = if clusters.is_some() { MOST_CENTRES } else { 1 };
    let centres = Centres { points: planner.workspace(batches * most * features * 4)?, most, clusters };
    let leaders = planner.workspace(if most > 1 { batches * SAMPLE_ROWS * 4 } else { 0 })?;

    let declare = |kernel: &mut Kernel<'_>| {
        factors.declare(kernel);
        centres.declare(kernel);
        pairs.declare_points(kernel);
        kernel.alias("T", pairs.dtype);
    };
    let read_sample = |planner: &mut Planner<'_>, entry, source, [blocks, parts]: [usize; 2]| {
        let mut kernel = planner.kernel(entry, &[LANES_SOURCE, LAYOUT, SAMPLE, source]);
        declare(kernel.writes("leaders", DType::I32, leaders).divisor("parts", parts));
        // SAFETY: both kernels read only rows and features that exist, and write what their block is for.
        unsafe { planner.launch(kernel, batches * blocks * parts, SAMPLE_ROWS) }
    };
    let read_rows = |planner: &mut Planner<'_>, entry, source, groups| {
        let mut kernel = planner.kernel(entry, &[LAYOUT, SPLIT, POINTS, source]);
        declare(kernel.constant("VEC", pairs.vector_width()).divisor("groups", groups));
        kernel.number("additions", DType::F32, (factors.additions() as f64).into());
        // SAFETY: a block for each 16 padded rows, which guards its reads with the sizes given.
        unsafe { planner.launch(kernel, batches * groups, SPLIT_THREADS) }
    };
    if most > 1 {
        read_sample(planner, "euclidean_leaders", include_str!("kernels/leaders.cu"), [SAMPLE_ROWS, 1])?;
    }
    read_sample(
        planner,
        "euclidean_centres",
        include_str!("kernels/centres.cu"),
        [most, features.div_ceil(SAMPLE_ROWS)],
    )?;
    if most > 1 {
        read_rows(planner, "euclidean_table", include_str!("kernels/table.cu"), table_row / 16)?;
    }
    read_rows(planner, "euclidean_split", include_str!("kernels/split.cu"), factors.groups())?;
    Ok(centres)
}
