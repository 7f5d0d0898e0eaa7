//! Plans the portable kernels. A block at a time, the filter rules out most pairs, the scan computes the scores of the
//! rest in f64, and `topk` keeps each query's best. A few queries go straight to the scan.

use gemcut_runtime::{DType, Error, KernelSpec, Planner, Result, TensorRef};

use super::block::{Block, STEP, affordable_rows, declare_output, even_part, most_bytes, sort_bytes};
use super::call::Search;
use super::compose::smallest;
use super::filter::{self, Filter, MASK_STEP, Sample};
use crate::common::compose::for_blocks;
use crate::common::tiles;

const KERNEL: &str = "knn_scan";
const THREADS: usize = 128;

pub(super) fn kernel_spec() -> KernelSpec {
    KernelSpec::new(KERNEL, "neighbours", &["BATCH", "M", "N", "K", "NEIGHBOURS"])
        .pow2_param("ROWS", 16, 1 << 16)
        .pow2_param("COLUMNS", 16, 1 << 22)
        .param("PREFILTER", &[0, 1])
        .pow2_param("EVERY", 1, 32)
        .param("GROUP", &[1, 32])
        .pow2_param("SPLITS", 1, 1 << 12)
}

/// Each query has a list of `capacity` keys for each `span` of a block's points.
#[derive(Clone, Copy)]
struct Lists {
    span: usize,
    capacity: usize,
}

impl Lists {
    fn new(k: usize, points: usize, splits: usize, sample: Option<Sample>) -> Self {
        let span = points.div_ceil(splits).next_multiple_of(if sample.is_some() { MASK_STEP } else { THREADS });
        // About `every` times k points pass the filter. A list that fills up all the same is cut to its best.
        let expected = sample.map_or(span, |sample| (2 * sample.every * k + THREADS).next_power_of_two());
        Self { span, capacity: expected.min(span).min(points) }
    }

    /// A query's keys: its `k` best so far, and then the lists.
    fn keys(self, k: usize, points: usize) -> usize {
        k + points.div_ceil(self.span) * self.capacity
    }
}

struct Scan {
    lists: Lists,
    /// All keys of each query, its best, and their positions.
    keys: [TensorRef; 3],
    filter: Option<Filter>,
}

impl Scan {
    /// # Safety
    /// Earlier steps have prepared the block's points, and scanned those before them.
    unsafe fn run(&self, planner: &mut Planner<'_>, block: &Block<'_>) -> Result<()> {
        let (&Search { features, k, .. }, Lists { span, capacity }) = (block.search, self.lists);
        let (rows, splits) = (block.rows(), block.points.count.div_ceil(span));
        let [keys, best, positions] = self.keys.each_ref().map(|keys| keys.narrow(0, 0..rows));
        let (keys, best) = (keys?.narrow(1, 0..self.lists.keys(k, block.points.count))?, best?);

        let mut scan = block.kernel(planner, KERNEL, &[include_str!("kernels/knn_scan.cu")]);
        scan.constant("LANES", (1 << (features / 8).max(1).ilog2()).min(planner.device.warp_size).min(8));
        // A point for each thread, and a count for each warp.
        scan.shared_memory(4 * (THREADS + THREADS.div_ceil(planner.device.warp_size)));
        scan.define("FILTERED", if self.filter.is_some() { "1" } else { "0" });
        scan.divisor("down", block.queries.count)
            .divisor("splits", splits)
            .size("span", span)
            .size("capacity", capacity);
        scan.writes("keys", DType::I64, keys.memory()).stride("keys_row", keys.layout().strides()[0]);
        declare_output(planner, &mut scan, 1);
        let mut unpack = block.kernel(planner, "knn_unpack", &[include_str!("kernels/knn_unpack.cu")]);
        unpack.reads("best", DType::I64, best.memory()).divisor("ranks", k).divisor("down", block.queries.count);
        (0..2).for_each(|position| declare_output(planner, &mut unpack, position));
        // SAFETY: each step reads only what one before it wrote. A block of the scan keeps to its own list.
        unsafe {
            if let Some(filter) = &self.filter {
                filter.declare_masks(&mut scan);
                filter.run(planner, block)?;
            }
            planner.launch(scan, rows * splits, THREADS)?;
            smallest(planner, &keys, &best, &positions?)?;
            planner.launch(unpack, (rows * k).div_ceil(THREADS), THREADS)
        }
    }
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let search = &Search::new(planner.args)?;
    let Search { queries, n, features, k, p, .. } = *search;
    if p != 2.0 || queries.dtype() == DType::F64 || !planner.device.dtypes.contains(&DType::F64) || n > 1 << 32 {
        return Err(Error::unsupported("it scores in f64, so it is for up to 2^32 points of f32 or less, at p=2"));
    }
    let walks = &search.walks(planner.outputs);
    let ([batches, m], budget) = (walks.each_ref().map(|walk| walk.count()), most_bytes(planner));
    let facts = |batches, m, n| [("BATCH", batches), ("M", m), ("N", n), ("K", features), ("NEIGHBOURS", k)];
    let [rows, columns, filters] = planner.choose(KERNEL, &facts(batches, m, n), ["ROWS", "COLUMNS", "PREFILTER"])?;
    let filters = filters == 1 && features > 0 && tiles::suit(planner.device);
    // The points may take half of the workspace, and so may the keys of the fewest queries.
    let point_bytes = if filters { filter::row_bytes(search) } else { 0 };
    let columns = even_part(n, columns.min(budget / 2 / point_bytes.max(8 * m.min(STEP))).max(STEP));
    let [every, group, splits] = planner.choose(KERNEL, &facts(batches, m, columns), ["EVERY", "GROUP", "SPLITS"])?;
    let sample = filters.then_some(Sample { every, group });
    let lists = Lists::new(k, columns, splits, sample);

    let (keys, filtering) = (lists.keys(k, columns), sample.map_or(0, |own| own.query_bytes(search, columns)));
    let query_bytes = 8 * (keys + 2 * k) + sort_bytes(k, keys.max(columns / every / group)) + filtering;
    // An eighth is left for `topk`.
    let budget = budget - budget / 8;
    let affordable = budget.saturating_sub(columns * point_bytes) / query_bytes;
    let rows = even_part(m, rows.min(affordable_rows(affordable)));
    let at_once = (budget / (rows * query_bytes + (columns + 2) * point_bytes)).clamp(1, batches);
    let mut keys = |width| planner.scratch(DType::I64, &[at_once * rows, width]);
    let keys = [keys(lists.keys(k, columns))?, keys(k)?, keys(k)?];
    let filter = sample.map(|sample| Filter::new(planner, search, sample, [at_once, rows, columns])).transpose()?;
    let scan = Scan { lists, keys, filter };

    for_blocks(planner, [0, batches, at_once], |planner, batches| {
        for_blocks(planner, [0, n, columns], |planner, points| {
            // Preparing the points reads no query.
            let block = Block { search, walks, batches, queries: batches, points };
            scan.filter.iter().try_for_each(|filter| filter.prepare_points(planner, &block))?;
            // SAFETY: the points are prepared, and the last of their blocks writes the outputs.
            for_blocks(planner, [0, m, rows], |planner, queries| unsafe {
                scan.run(planner, &Block { queries, ..block })
            })
        })
    })
}
