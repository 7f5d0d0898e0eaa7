//! One block of a search, as the kernels of `knn.cuh` are given it.

use gemcut_runtime::{Kernel, Memory, Planner, TensorArg, Walk};

use super::call::Search;
use crate::common::compose::Rows;
use crate::common::{LANES_SOURCE, vector};

/// The most that the workspace may take, unless one query's k results need more.
const MAX_BYTES: usize = 520 << 20;
/// Blocks start at multiples of this many rows, which keeps them as aligned as the tensor is.
pub(super) const STEP: usize = 16;

pub(super) fn most_bytes(planner: &Planner<'_>) -> usize {
    MAX_BYTES.min(planner.device.max_allocation / 2)
}

/// What `topk` may take to keep `k` of a query's `count` values. For a large k, it sorts them.
pub(super) fn sort_bytes(k: usize, count: usize) -> usize {
    if k > 1024 { 32 * count } else { 0 }
}

/// The queries in a block, when there is room for `most`.
pub(super) fn affordable_rows(most: usize) -> usize {
    if most < STEP { most.max(1) } else { most / STEP * STEP }
}

/// The size of equal parts of `total`, of which each has about `most` or fewer.
pub(super) fn even_part(total: usize, most: usize) -> usize {
    total.div_ceil(total.div_ceil(most)).next_multiple_of(STEP.min(most)).min(total)
}

/// Some queries against some points, in each of some batches.
#[derive(Clone, Copy)]
pub(super) struct Block<'s> {
    pub search: &'s Search<'s>,
    pub walks: &'s [Walk<4>; 2],
    pub batches: Rows,
    pub queries: Rows,
    pub points: Rows,
}

impl Block<'_> {
    /// The queries of all its batches.
    pub(super) fn rows(&self) -> usize {
        self.batches.count * self.queries.count
    }

    /// `sources` follow `knn.cuh`.
    pub(super) fn kernel<'a>(
        &self,
        planner: &Planner<'a>,
        entry: &'static str,
        sources: &[&'static str],
    ) -> Kernel<'a> {
        let Search { queries, points, n, features, k, metric, .. } = *self.search;
        let mut kernel = planner.kernel(entry, &[&[LANES_SOURCE, include_str!("kernels/knn.cuh")], sources].concat());
        kernel.constant("METRIC", metric as usize).alias("Query", queries.dtype()).alias("Point", points.dtype());
        let vector_width = |side: TensorArg<'_>| if vector::has_lines_of_vectors(side.layout, 4) { 4 } else { 1 };
        kernel.constant("QUERY_VEC", vector_width(queries)).constant("POINT_VEC", vector_width(points));
        for side in [queries, points] {
            kernel.reads(side.name, side.dtype(), side.memory());
            kernel.stride(&format!("{}_feature", side.name), side.strides()[side.rank() - 1]);
        }
        kernel.stride("points_row", points.strides()[points.rank() - 2]);
        kernel.shared_memory(0).size("n", n).size("features", features).size("k", k);
        kernel.walk("batches", &self.walks[0]).walk("rows", &self.walks[1]);
        self.batches.declare(&mut kernel, "batch");
        self.queries.declare(&mut kernel, "query");
        self.points.declare(&mut kernel, "point");
        kernel
    }
}

/// Gives a kernel the distances or the indices.
pub(super) fn declare_output(planner: &Planner<'_>, kernel: &mut Kernel<'_>, position: usize) {
    let (name, out) = (["distances", "indices"][position], &planner.outputs[position]);
    kernel
        .writes(name, out.dtype(), Memory::Output(position))
        .stride(&format!("{name}_column"), out.strides()[out.rank() - 1]);
}
