//! Plans `knn` from each backend's best `cdist` and `topk`. A block of distances at a time is cut to each query's best,
//! which are merged with its best so far.

use gemcut_runtime::{DType, Error, Memory, OpArg, Planner, Result, TensorArg, TensorRef};

use super::call::Search;
use crate::common::compose::{Rows, copy, for_blocks};

/// The most that a block of distances and the candidates may take, unless 16 queries' k results need more.
const MAX_BLOCK_BYTES: usize = 520 << 20;
/// Blocks start at multiples of this many rows, which keeps them as aligned as the tensor is.
const STEP: usize = 16;
const UNPACK_THREADS: usize = 128;

/// The top left of a matrix.
fn corner(matrix: &TensorRef, rows: usize, columns: usize) -> Result<TensorRef> {
    matrix.narrow(0, 0..rows)?.narrow(1, 0..columns)
}

/// # Safety
/// As for [`Planner::op`].
unsafe fn smallest(planner: &mut Planner<'_>, from: &TensorRef, values: &TensorRef, indices: &TensorRef) -> Result<()> {
    let k = values.layout().shape()[1] as i64;
    // SAFETY: passed on from the caller.
    unsafe { planner.op("topk", &[from.into(), k.into(), 1.into(), false.into()], &[values, indices]) }.map(drop)
}

/// The queries and the points in a block of distances of `dtype`, when each query takes so many further bytes.
fn block_shape(
    planner: &mut Planner<'_>,
    search: Search<'_>,
    dtype: DType,
    bytes_per_query: usize,
) -> Result<[usize; 2]> {
    let Search { m, n, features, k, .. } = search;
    let [rows, columns] = planner.choose("knn", &[("M", m), ("N", n), ("K", features)], ["ROWS", "COLUMNS"])?;
    let columns = n.div_ceil(n.div_ceil(columns)).max(k).next_multiple_of(STEP).min(n);
    let most_bytes = MAX_BLOCK_BYTES.min(planner.device.max_allocation / 2);
    let affordable = most_bytes / (columns.next_multiple_of(STEP) * dtype.size() + bytes_per_query);
    Ok([rows.min((affordable / STEP).max(1) * STEP).min(m), columns])
}

/// Ranks the distances that `cdist` gives. Half types are first upcast to f32, so that rounding makes no ties.
pub(super) fn compose(planner: &mut Planner<'_>) -> Result<()> {
    let search @ Search { m, n, k, p, .. } = Search::new(planner.args)?;
    let stored = search.queries.dtype();
    let dtype = stored.accumulator();
    let upcast_features = if dtype == stored { 0 } else { search.features };
    let bytes_per_query = k * (3 * dtype.size() + 32) + upcast_features * dtype.size();
    let [rows, columns] = block_shape(planner, search, dtype, bytes_per_query)?;
    let block = planner.scratch(dtype, &[rows, columns.next_multiple_of(STEP)])?;
    let upcast_queries = planner.scratch(dtype, &[rows, upcast_features])?;
    let upcast_points = planner.scratch(dtype, &[columns, upcast_features])?;
    let is_one_block = n == columns && dtype == stored;
    let mut pair =
        |width| Ok::<_, Error>([planner.scratch(dtype, &[rows, width])?, planner.scratch(DType::I64, &[rows, width])?]);
    // The distances and indices of each query's best so far.
    let best = pair(if is_one_block { 0 } else { k })?;
    // Those again, followed by a block's best.
    let both = pair(if n == columns { 0 } else { 2 * k })?;
    let positions = planner.scratch(DType::I64, &[rows, if n == columns { 0 } else { k }])?;

    // SAFETY: each op reads only what one before it wrote, and the last for each block of queries writes its outputs.
    for_blocks(planner, [0, m, rows], |planner, queries| unsafe {
        let side = |planner: &mut Planner<'_>, arg: TensorArg<'_>, buffer: &TensorRef, rows: Rows| {
            let given = rows.of(&planner.input(arg.position))?;
            if dtype == stored {
                return Ok(given);
            }
            let upcast = buffer.narrow(0, 0..rows.count)?;
            copy(planner, &given, &upcast)?;
            Ok(upcast)
        };
        let own = side(planner, search.queries, &upcast_queries, queries)?;
        let distances = |planner: &mut Planner<'_>, points: Rows| {
            let others = side(planner, search.points, &upcast_points, points)?;
            let out = corner(&block, queries.count, columns)?;
            planner.op("cdist", &[(&own).into(), (&others).into(), p.into()], &[&out])?;
            Ok::<_, Error>(out)
        };
        let part = |pair: &[TensorRef; 2], range: std::ops::Range<usize>| {
            let [values, indices] =
                pair.each_ref().map(|tensor| tensor.narrow(0, 0..queries.count)?.narrow(1, range.clone()));
            Ok::<_, Error>([values?, indices?])
        };
        let outputs = [queries.of(&planner.output(0))?, queries.of(&planner.output(1))?];
        let best = if is_one_block { outputs.clone() } else { part(&best, 0..k)? };
        for_blocks(planner, [0, columns, columns], |planner, points| {
            let distances = distances(planner, points)?;
            smallest(planner, &distances, &best[0], &best[1])
        })?;
        for_blocks(planner, [columns, n, columns], |planner, points| {
            // The last block overlaps the one before, so that all have one shape and equal points tie.
            let repeated = columns - points.count;
            let distances = distances(planner, Rows { first: points.first - repeated, count: columns, ..points })?;
            let found = k.min(points.count);
            let old = part(&both, 0..k)?;
            let new = part(&both, k..k + found)?;
            let both = part(&both, 0..k + found)?;
            let first = OpArg::Counter { of: points.of, start: points.first as i64, step: columns as i64 };
            let positions = corner(&positions, queries.count, k)?;
            smallest(planner, &distances.narrow(1, repeated..columns)?, &new[0], &new[1])?;
            planner.op("add", &[(&new[1]).into(), first], &[&new[1]])?;
            copy(planner, &best[0], &old[0])?;
            copy(planner, &best[1], &old[1])?;
            smallest(planner, &both[0], &best[0], &positions)?;
            planner.op("gather", &[(&both[1]).into(), 1.into(), (&positions).into()], &[&best[1]]).map(drop)
        })?;
        if is_one_block { Ok(()) } else { (0..2).try_for_each(|i| copy(planner, &best[i], &outputs[i])) }
    })
}

/// At p=2, where `cdist` may take tensor cores: its distances only shortlist the points, and `knn_rerank.cu` computes
/// those of the shortlist again. A candidate is a key of 64 bits: its distance in f32, and then its index.
pub(super) fn rerank(planner: &mut Planner<'_>) -> Result<()> {
    let search @ Search { m, n, features, k, p, .. } = Search::new(planner.args)?;
    let dtype = search.queries.dtype();
    if p != 2.0 || dtype == DType::F64 || !planner.device.dtypes.contains(&DType::F64) || n > 1 << 32 {
        return Err(Error::unsupported("it reranks in f64, so it is for up to 2^32 points of f32 or less, at p=2"));
    }
    // Enough that a point which is left off is seldom as near as the k-th, by the rounded distances.
    let most_listed = n.min(if dtype == DType::F32 { k + k / 8 + 2 } else { 2 * k + 12 });
    let [rows, columns] = block_shape(planner, search, dtype, k * 24 + most_listed * (16 + dtype.size()))?;
    let block = planner.scratch(dtype, &[rows, columns.next_multiple_of(STEP)])?;
    let listed_distances = planner.scratch(dtype, &[rows, most_listed])?;
    let listed_columns = planner.scratch(DType::I64, &[rows, most_listed])?;
    let candidates = planner.scratch(DType::I64, &[rows, k + most_listed])?;
    let best = planner.scratch(DType::I64, &[rows, k])?;
    let positions = planner.scratch(DType::I64, &[rows, k])?;

    let search_block = |planner: &mut Planner<'_>, queries: Rows, points: Rows| {
        let listed = most_listed.min(points.count);
        let kept = if points.first == 0 { 0 } else { k };
        let part = |matrix, width| corner(matrix, queries.count, width);
        let x1 = queries.of(&planner.input(search.queries.position))?;
        let x2 = points.of(&planner.input(search.points.position))?;
        let distances = part(&block, points.count)?;
        let [threads] =
            planner.choose("knn_rerank", &[("M", queries.count), ("N", points.count), ("K", listed)], ["BLOCK"])?;

        let mut kernel =
            planner.kernel("knn_rerank", &[crate::common::LANES_SOURCE, include_str!("kernels/knn_rerank.cu")]);
        kernel.alias("T", dtype).shared_memory(threads / planner.device.warp_size * size_of::<u64>());
        for side in [search.queries, search.points] {
            let (name, strides) = (side.name, side.strides());
            kernel.reads(name, dtype, side.memory());
            kernel.stride(&format!("{name}_row"), strides[0]).stride(&format!("{name}_feature"), strides[1]);
        }
        queries.declare(&mut kernel, "query");
        points.declare(&mut kernel, "point");
        kernel.reads("distances", dtype, block.memory()).size("distances_row", block.layout().shape()[1]);
        kernel.reads("listed_distances", dtype, listed_distances.memory());
        kernel.reads("listed_columns", DType::I64, listed_columns.memory());
        kernel.reads("best", DType::I64, best.memory()).writes("candidates", DType::I64, candidates.memory());
        kernel.size("features", features).size("k", k).size("kept", kept);
        kernel.size("listed", listed).size("most_listed", most_listed);
        // `cdist`'s error on each of two distances, and then the rounding to its dtype.
        kernel.number("slack", DType::F32, (1.0 + 3e-5 + dtype.epsilon() / 2.0).into());
        kernel.number("smallest_gap", DType::F32, dtype.smallest_subnormal().into());
        // SAFETY: each step reads only what one before it wrote. A block of the kernel keeps to its own query's rows.
        unsafe {
            planner.op("cdist", &[(&x1).into(), (&x2).into()], &[&distances])?;
            smallest(planner, &distances, &part(&listed_distances, listed)?, &part(&listed_columns, listed)?)?;
            planner.launch(kernel, queries.count, threads)?;
            smallest(planner, &part(&candidates, kept + listed)?, &part(&best, k)?, &part(&positions, k)?)
        }
    };
    for_blocks(planner, [0, m, rows], |planner, queries| {
        for_blocks(planner, [0, columns, columns], |planner, points| search_block(planner, queries, points))?;
        for_blocks(planner, [columns, n, columns], |planner, points| search_block(planner, queries, points))?;

        let mut kernel = planner.kernel("knn_unpack", &[include_str!("kernels/knn_unpack.cu")]);
        kernel.alias("T", dtype).reads("best", DType::I64, best.memory()).divisor("k", k);
        queries.declare(&mut kernel, "query");
        for (position, name) in ["distances", "indices"].into_iter().enumerate() {
            let out = &planner.outputs[position];
            kernel.writes(name, out.dtype(), Memory::Output(position));
            kernel.stride(&format!("{name}_row"), out.strides()[0]).stride(&format!("{name}_column"), out.strides()[1]);
        }
        // SAFETY: a thread for each neighbour of these queries, and the blocks of queries cover both outputs.
        unsafe { planner.launch(kernel, (queries.count * k).div_ceil(UNPACK_THREADS), UNPACK_THREADS) }
    })
}
