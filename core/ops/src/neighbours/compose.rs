//! Plans `knn` from each backend's best `cdist`, `mm` and `topk`. A block of scores at a time is cut to each query's
//! best, which are merged with its best so far. Half types are first upcast to f32, so that rounding makes no ties.

use gemcut_runtime::{DType, Dims, Error, OpArg, Planner, Result, TensorRef, Value};

use super::block::{STEP, affordable_rows, even_part, most_bytes, sort_bytes};
use super::call::{Metric, Search};
use crate::common::compose::{Rows, copy, each_slice, for_blocks, op, transposed};
use crate::common::formula::map;

pub(super) const PARTS: &[&str] = &["cdist", "topk", "copy_", "add", "gather", "mm", "vector_norm", "evaluate"];

/// # Safety
/// As for [`Planner::op`].
pub(super) unsafe fn smallest(
    planner: &mut Planner<'_>,
    from: &TensorRef,
    values: &TensorRef,
    indices: &TensorRef,
) -> Result<()> {
    let last = values.layout().rank() - 1;
    let args = [from.into(), (values.layout().shape()[last] as i64).into(), (last as i64).into(), false.into()];
    // SAFETY: passed on from the caller.
    unsafe { planner.op("topk", &args, &[values, indices]) }.map(drop)
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let search = Search::new(planner.args)?;
    let [batches, rows] = search.walks(planner.outputs);
    let (m, row_strides) = rows.dims()[0];
    let mut outer: Vec<_> = rows.dims()[1..].iter().chain(batches.dims()).filter(|dim| dim.0 > 1).collect();
    outer.sort_by_key(|dim| dim.0);
    let tensors = [planner.input(0), planner.input(1), planner.output(0), planner.output(1)];
    let [queries, points, distances, indices] = std::array::from_fn(|at| {
        let (layout, mut strides) = (tensors[at].layout(), Dims::from_iter(outer.iter().map(|dim| dim.1[at])));
        let last = layout.rank() - 1;
        let (rows, row) = if at == 1 { (search.n, layout.strides()[last - 1]) } else { (m, row_strides[at]) };
        strides.extend([row, layout.strides()[last]]);
        let shape: Dims = outer.iter().map(|dim| dim.0).chain([rows, layout.shape()[last]]).collect();
        tensors[at].as_strided(&shape, &strides, 0)
    });
    by_batches(planner, &search, [queries?, points?, distances?, indices?])
}

/// `tensors` are the queries, the points and the outputs, with the same batch dimensions.
fn by_batches(planner: &mut Planner<'_>, search: &Search<'_>, tensors: [TensorRef; 4]) -> Result<()> {
    let [queries, points, distances, indices] = &tensors;
    let (dtype, shape) = (points.layout().dtype(), distances.layout().shape());
    if shape.len() == 2 {
        return by_blocks(planner, search, &tensors);
    }
    let bytes = (distances.layout().numel() / search.k).saturating_mul(search.n * dtype.size());
    if search.metric == Metric::Minkowski && dtype == dtype.accumulator() && bytes <= most_bytes(planner) / 2 {
        // SAFETY: it reads arguments, and writes these batches of the outputs.
        return unsafe {
            op!(planner, "cdist", queries, points, search.p).and_then(|all| smallest(planner, &all, distances, indices))
        };
    }
    let with_slices = |planner: &mut Planner<'_>, slice: &dyn Fn(&TensorRef) -> Result<TensorRef>| {
        let [queries, points, distances, indices] = tensors.each_ref().map(slice);
        by_batches(planner, search, [queries?, points?, distances?, indices?])
    };
    // The blocks leave room for one more loop, which the last and longest dimension gets.
    if shape.len() == 3 {
        return planner.repeat(shape[0], |planner, of| with_slices(planner, &|tensor| each_slice(tensor, of)));
    }
    (0..shape[0]).try_for_each(|at| {
        with_slices(planner, &|tensor| {
            let layout = tensor.layout();
            tensor.narrow(0, at..at + 1)?.as_strided(&layout.shape()[1..], &layout.strides()[1..], 0)
        })
    })
}

/// Writes `rows` to `to` in its dtype, and under cosine with a length of 1. A zero row stays zero.
///
/// # Safety
/// `rows` are an argument's.
unsafe fn convert(planner: &mut Planner<'_>, metric: Metric, rows: &TensorRef, to: &TensorRef) -> Result<()> {
    // SAFETY: each step reads an argument or what the one before wrote.
    unsafe {
        copy(planner, rows, to)?;
        // The largest magnitude goes first, since a length may be past the dtype's range.
        for order in [f64::INFINITY, 2.0].into_iter().filter(|_| metric == Metric::Cosine && to.layout().numel() > 0) {
            let length = op!(planner, "vector_norm", to, order, Value::Ints(&[1]), true)?;
            map!(planner, "select(length == 0.0, 0.0, row / length)", row = to.clone(), length => to)?;
        }
        Ok(())
    }
}

/// The nearest has the least score.
///
/// # Safety
/// Earlier steps have written both sides.
unsafe fn score(
    planner: &mut Planner<'_>,
    search: &Search<'_>,
    [queries, points]: [&TensorRef; 2],
    out: &TensorRef,
) -> Result<()> {
    // SAFETY: passed on from the caller.
    unsafe {
        if search.metric == Metric::Minkowski {
            return op!(planner, "cdist", queries, points, search.p => out).map(drop);
        }
        op!(planner, "mm", queries, &transposed(points, [0, 1])? => out)?;
        let text = if search.metric == Metric::Cosine { "minimum(maximum(1.0 - dot, 0.0), 2.0)" } else { "-dot" };
        map!(planner, text, dot = out.clone() => out).map(drop)
    }
}

fn by_blocks(planner: &mut Planner<'_>, search: &Search<'_>, tensors: &[TensorRef; 4]) -> Result<()> {
    let (&Search { n, features, k, metric, .. }, m) = (search, tensors[0].layout().shape()[0]);
    let (stored, dtype) = (search.points.dtype(), search.points.dtype().accumulator());
    let [rows, columns] = planner.choose("knn", &[("M", m), ("N", n), ("K", features)], ["ROWS", "COLUMNS"])?;
    let columns = even_part(n, columns).max(k.next_multiple_of(STEP)).min(n);
    let is_converted = dtype != stored || metric == Metric::Cosine;
    // Converted points take up to a quarter of the workspace, and an eighth is left for `topk`.
    let (budget, row_bytes) = (most_bytes(planner), if is_converted { features * dtype.size() } else { 0 });
    let at_once = even_part(columns, (budget / 4 / row_bytes.max(1)).max(STEP));
    let query_bytes =
        (columns.next_multiple_of(STEP) + 3 * k) * dtype.size() + 32 * k + sort_bytes(k, columns) + row_bytes;
    let rows =
        affordable_rows((budget - budget / 8).saturating_sub(at_once * row_bytes) / query_bytes).min(rows).min(m);
    let block = planner.scratch(dtype, &[rows, columns.next_multiple_of(STEP)])?;
    let converted_queries = planner.scratch(dtype, &[rows, row_bytes / dtype.size()])?;
    let converted_points = planner.scratch(dtype, &[at_once, row_bytes / dtype.size()])?;
    let is_direct = n == columns && search.queries.dtype() == dtype;
    let mut pair =
        |width| Ok::<_, Error>([planner.scratch(dtype, &[rows, width])?, planner.scratch(DType::I64, &[rows, width])?]);
    // The scores and indices of each query's best so far.
    let best = pair(if is_direct { 0 } else { k })?;
    // Those again, followed by a block's best.
    let both = pair(if n == columns { 0 } else { 2 * k })?;
    let positions = planner.scratch(DType::I64, &[rows, if n == columns { 0 } else { k }])?;

    // SAFETY: each op reads only what one before it wrote, and the last for each block of queries writes its outputs.
    for_blocks(planner, [0, m, rows], |planner, queries| unsafe {
        let side = |planner: &mut Planner<'_>, given: TensorRef, buffer: &TensorRef| {
            if !is_converted {
                return Ok(given);
            }
            let to = buffer.narrow(0, 0..given.layout().shape()[0])?;
            convert(planner, metric, &given, &to).map(|()| to)
        };
        let own = side(planner, queries.of(&tensors[0])?, &converted_queries)?;
        let part = |matrix: &TensorRef, range| matrix.narrow(0, 0..queries.count)?.narrow(1, range);
        let parts = |pair: &[TensorRef; 2], range: std::ops::Range<usize>| {
            Ok::<_, Error>([part(&pair[0], range.clone())?, part(&pair[1], range)?])
        };
        let scores = |planner: &mut Planner<'_>, points: Rows| {
            // Here and below, the last part overlaps the one before, so that all have one shape and equal points tie.
            for first in (0..columns).step_by(at_once).map(|first| first.min(columns - at_once)) {
                let others =
                    side(planner, points.of(&tensors[1])?.narrow(0, first..first + at_once)?, &converted_points)?;
                score(planner, search, [&own, &others], &part(&block, first..first + at_once)?)?;
            }
            part(&block, 0..columns)
        };
        let outputs = [queries.of(&tensors[2])?, queries.of(&tensors[3])?];
        let best = if is_direct { outputs.clone() } else { parts(&best, 0..k)? };
        for_blocks(planner, [0, columns, columns], |planner, points| {
            let scores = scores(planner, points)?;
            smallest(planner, &scores, &best[0], &best[1])
        })?;
        for_blocks(planner, [columns, n, columns], |planner, points| {
            let repeated = columns - points.count;
            let scores = scores(planner, Rows { first: points.first - repeated, count: columns, ..points })?;
            let found = k.min(points.count);
            let (old, new, both) = (parts(&both, 0..k)?, parts(&both, k..k + found)?, parts(&both, 0..k + found)?);
            let first = OpArg::Counter { of: points.of, start: points.first as i64, step: columns as i64 };
            let positions = part(&positions, 0..k)?;
            smallest(planner, &scores.narrow(1, repeated..columns)?, &new[0], &new[1])?;
            planner.op("add", &[(&new[1]).into(), first], &[&new[1]])?;
            copy(planner, &best[0], &old[0])?;
            copy(planner, &best[1], &old[1])?;
            smallest(planner, &both[0], &best[0], &positions)?;
            planner.op("gather", &[(&both[1]).into(), 1.into(), (&positions).into()], &[&best[1]]).map(drop)
        })?;
        if metric == Metric::InnerProduct {
            map!(planner, "0.0 - score", score = best[0].clone() => &best[0])?;
        }
        if is_direct { Ok(()) } else { (0..2).try_for_each(|i| copy(planner, &best[i], &outputs[i])) }
    })
}
