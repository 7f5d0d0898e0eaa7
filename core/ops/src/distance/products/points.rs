//! Finds centres for two sets of points, and splits the points about them.

use gemcut_runtime::{DType, Kernel, Memory, Planner, Result};

use super::factors::{CENTRES, DEPTH, Factors, LAYOUT, SPLIT, SPLIT_THREADS};
use crate::common::LANES_SOURCE;
use crate::distance::call::Pairs;

const SAMPLE: &str = include_str!("../kernels/euclidean_sample.cuh");
/// A thread for each row of the largest sample.
const THREADS: usize = 256;

pub(super) struct Centres {
    /// Each batch's centres, of padded features. The first is that of all of x1.
    points: Memory,
    clusters: Option<Clusters>,
}

struct Clusters {
    /// How many centres each batch has, and the squared distances between them.
    counts: Memory,
    gaps: Memory,
    /// For each centre, the term of each padded row, as `euclidean_table.cuh` describes.
    table: Memory,
    table_row: usize,
}

impl Centres {
    pub(super) fn declare(&self, kernel: &mut Kernel<'_>) {
        let (most, define) = if self.clusters.is_some() { (CENTRES, "1") } else { (1, "0") };
        kernel.constant("CENTRES", most).define("CLUSTERS", define).writes("centres", DType::F32, self.points);
        if let Some(Clusters { counts, gaps, table, table_row }) = self.clusters {
            kernel.writes("centre_counts", DType::I32, counts).writes("gaps", DType::F32, gaps);
            kernel.writes("table", DType::F32, table).size("table_row", table_row);
        }
    }
}

/// Fills `factors`, which have the sizes of `pairs`. If they have room for centres, clusters are sought in a `sample` of rows.
pub(super) fn split(planner: &mut Planner<'_>, factors: &Factors, pairs: &Pairs, sample: usize) -> Result<Centres> {
    let (batches, features, table_row) = (factors.batches, factors.steps() * DEPTH, 16 * factors.groups());
    let clusters = match factors.has_centres {
        true => Some(Clusters {
            counts: planner.workspace(batches * 4)?,
            gaps: planner.workspace(batches * CENTRES * CENTRES * 4)?,
            table: planner.workspace(batches * CENTRES * table_row * 4)?,
            table_row,
        }),
        false => None,
    };
    let room = if factors.has_centres { CENTRES } else { 1 };
    let centres = Centres { points: planner.workspace(batches * room * features * 4)?, clusters };
    let leaders = planner.workspace(batches * THREADS * 4)?;
    // A cluster has two rows or more.
    let sample = sample.max(32).min(pairs.m);
    let most_centres = room.min(sample / 2 + 1);

    let declare = |kernel: &mut Kernel<'_>| {
        factors.declare(kernel);
        centres.declare(kernel);
        pairs.declare_points(kernel);
        kernel.alias("T", pairs.dtype).constant("VEC", pairs.vector_width());
    };
    let of_sample = |planner: &mut Planner<'_>, entry, source, [centres, parts]: [usize; 2]| {
        let mut kernel = planner.kernel(entry, &[LANES_SOURCE, LAYOUT, SAMPLE, source]);
        declare(kernel.writes("leaders", DType::I32, leaders).size("sample", sample));
        // A word for each thread and the centre's members, and two vectors for each warp.
        kernel.shared_memory(4 * THREADS + 272 + 32 * THREADS / planner.device.warp_size);
        kernel.divisor("most_centres", centres).divisor("parts", parts);
        // SAFETY: each kernel reads only rows and features that exist, and writes what its block is for.
        unsafe { planner.launch(kernel, batches * centres * parts, THREADS) }
    };
    if factors.has_centres {
        of_sample(
            planner,
            "euclidean_leaders",
            include_str!("../kernels/euclidean_leaders.cu"),
            [1, sample.div_ceil(4)],
        )?;
    }
    let parts = features.div_ceil(THREADS).min((4 * planner.device.units / most_centres).div_ceil(batches).max(2));
    of_sample(planner, "euclidean_centres", include_str!("../kernels/euclidean_centres.cu"), [most_centres, parts])?;
    if factors.has_centres {
        of_sample(
            planner,
            "euclidean_gaps",
            include_str!("../kernels/euclidean_gaps.cu"),
            [most_centres, most_centres.div_ceil(16)],
        )?;
    }

    let mut kernel = planner.kernel("euclidean_split", &[LAYOUT, SPLIT, include_str!("../kernels/euclidean_split.cu")]);
    declare(kernel.divisor("groups", factors.groups()).number(
        "additions",
        DType::F32,
        (factors.additions() as f64).into(),
    ));
    // Each team's totals, the sampled features, and each thread's choice of centre.
    kernel.shared_memory(2048 + 4096 + 2048);
    // SAFETY: a block for each 16 padded rows, which guards its reads with the sizes given.
    unsafe {
        planner.launch(kernel, batches * factors.groups(), SPLIT_THREADS)?;
        if factors.has_centres {
            factors.multiply_by_centres(planner, |kernel| centres.declare(kernel))?;
        }
    }
    Ok(centres)
}
