//! `knn`. A task passes some queries over some points, and keeps each query's best in a heap. [`Products`] bound the
//! scores, and only a point that could join the best has its score computed, in f64. The vector units bound it.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Mutex;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use gemcut_ops::neighbours::{Metric, Search};
use gemcut_runtime::{Backend, DType, Error, Invocation, Memory, Override, Planner, Result, Walk};

use crate::convert::Run;
use crate::distance::products::{Products, Tile, centre_of, sum_of_lanes};
use crate::grid::Grid;
use crate::simd::LEVEL;
use crate::threads::share;

/// The most candidates that a task keeps, unless one query's need more.
const MOST_KEPT: usize = 1 << 18;

pub(crate) fn add(backend: Backend) -> Backend {
    backend.with_override(Override::new("knn", "cpu simd", plan).for_every_form())
}

/// A score in f32 as an integer of the same order, with NaN last, and then the point.
type Key = (i32, usize);

fn in_order(bits: i32) -> i32 {
    if bits < 0 { bits ^ i32::MAX } else { bits }
}

fn score_in(key: Key) -> f32 {
    f32::from_bits(in_order(key.0) as u32)
}

/// The sum of `term` over two rows, in an order that depends only on their length.
#[inline(always)]
fn add_up(a: &[f32], b: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((whole_a, rest_a), (whole_b, rest_b), mut sums) = (a.as_chunks::<16>(), b.as_chunks::<16>(), [0.0; 16]);
    for (a, b) in whole_a.iter().zip(whole_b) {
        for lane in 0..16 {
            sums[lane] += term(a[lane].into(), b[lane].into());
        }
    }
    rest_a.iter().zip(rest_b).fold(sum_of_lanes(sums), |sum, (&a, &b)| sum + term(a.into(), b.into()))
}

/// The first column from `start` on whose lower bound is not past `limit`.
#[inline(always)]
fn first_within<S: Simd>(
    simd: S,
    [totals, weights, offsets]: [&[f32]; 3],
    start: usize,
    scale: f32,
    limit: f32,
) -> Option<usize> {
    let (lanes, mut at) = (S::f32s::LEN, start);
    while at + lanes <= weights.len() {
        let total = S::f32s::from_slice(simd, &totals[at..at + lanes]);
        let weight = S::f32s::from_slice(simd, &weights[at..at + lanes]);
        let offset = S::f32s::from_slice(simd, &offsets[at..at + lanes]);
        if !(total * weight + offset * scale).simd_gt(limit).all_true() {
            break;
        }
        at += lanes;
    }
    (at..weights.len())
        .find(|&at| (totals[at] * weights[at] + offsets[at] * scale).partial_cmp(&limit).is_none_or(Ordering::is_le))
}

/// One query, and its best so far.
struct Best {
    query: Vec<f32>,
    square: f64,
    heap: BinaryHeap<Key>,
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let search = Search::new(planner.args)?;
    let Search { queries, points, n, features, k, p, metric, .. } = search;
    if queries.dtype() == DType::F64 || (p != 1.0 && p != 2.0) {
        return Err(Error::unsupported("it scores in f64, so it is for f32 or less, at p=1 and p=2"));
    }
    let walks = search.walks(planner.outputs);
    let [batches, m] = walks.each_ref().map(Walk::count);
    let products = Products::choose(planner, p == 2.0, true, [batches, m, n, features])?;
    let rows = products.map_or(1, |products| products.rows).min((MOST_KEPT / (k + features / 4)).max(1)).min(m);
    let splits = (4 * planner.device.units / (batches * m.div_ceil(rows))).min(n / (64 * k).max(1024)).max(1);
    let layouts = [queries.layout, points.layout, &planner.outputs[0], &planner.outputs[1]];
    let job = Job {
        tensors: layouts.map(|layout| (layout.dtype(), layout.strides()[layout.rank() - 1])),
        pitch: points.strides()[points.rank() - 2],
        walks,
        products,
        metric,
        is_manhattan: p == 1.0,
        features,
        k,
    };
    let step = move |call: &Invocation<'_>| {
        let (down, span) = (m.div_ceil(rows), n.div_ceil(splits));
        // For each block of queries, what its finished splits have found.
        let found = Vec::from_iter((0..if splits > 1 { batches * down } else { 0 }).map(|_| Mutex::new(Vec::new())));
        share(call.stream(), batches * down * splits, rows.max(4) * span * (features + 16) / 32, &|tasks| {
            for task in tasks {
                let (block, first) = (task / splits, task % splits * span);
                let (batch, queries) = (block / down, block % down * rows..m.min((block % down + 1) * rows));
                // SAFETY: the queries and the points are within the planned tensors.
                let mut parts = vec![unsafe { job.search(call, batch, queries.clone(), first..n.min(first + span)) }];
                if let Some(found) = found.get(block) {
                    let mut found = found.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
                    found.append(&mut parts);
                    if found.len() < splits {
                        continue;
                    }
                    parts = std::mem::take(&mut found);
                }
                for (i, query) in queries.enumerate() {
                    let keys = parts.iter().flat_map(|part| part[i].heap.iter().copied()).collect();
                    // SAFETY: only the last split of this block gets here.
                    unsafe { job.write(job.runs(call, batch, query), keys) };
                }
            }
        });
        Ok(())
    };
    // SAFETY: the blocks cover the outputs.
    unsafe { planner.call(step) }
}

struct Job {
    /// Of the queries, the points, the distances and the indices: the dtype, and the last stride.
    tensors: [(DType, isize); 4],
    /// From one point to the next.
    pitch: isize,
    walks: [Walk<4>; 2],
    products: Option<Products>,
    metric: Metric,
    is_manhattan: bool,
    features: usize,
    k: usize,
}

impl Job {
    /// A query, its first point, and its two results.
    fn runs(&self, call: &Invocation<'_>, batch: usize, query: usize) -> [Run; 4] {
        let (offsets, own) = (self.walks[0].offsets(batch), self.walks[1].offsets(query));
        let memory = [Memory::Input(0), Memory::Input(1), Memory::Output(0), Memory::Output(1)];
        std::array::from_fn(|i| {
            Run::new(call.address(memory[i]), self.tensors[i].0, offsets[i] + own[i], self.tensors[i].1)
        })
    }

    /// The nearest has the least.
    #[inline(always)]
    fn score(&self, Best { query, square, .. }: &Best, point: &[f32]) -> f64 {
        match self.metric {
            Metric::Minkowski if self.is_manhattan => add_up(query, point, |a, b| (a - b).abs()),
            Metric::Minkowski => add_up(query, point, |a, b| (a - b) * (a - b)).sqrt(),
            Metric::InnerProduct => -add_up(query, point, |a, b| a * b),
            Metric::Cosine => match add_up(query, point, |a, b| a * b) {
                0.0 => 1.0,
                dot => (1.0 - dot / (square * add_up(point, point, |a, b| a * b)).sqrt()).clamp(0.0, 2.0),
            },
        }
    }

    fn offer(&self, best: &mut Best, point: &[f32], index: usize) {
        let score = dispatch!(*LEVEL, _ => self.score(best, point)) as f32 + 0.0;
        let key = (in_order(if score.is_nan() { f32::NAN.abs() } else { score }.to_bits() as i32), index);
        if best.heap.len() < self.k {
            best.heap.push(key);
        } else if let Some(mut worst) = best.heap.peek_mut().filter(|worst| key < **worst) {
            *worst = key;
        }
    }

    /// # Safety
    /// The batch has those queries and points.
    unsafe fn search(
        &self,
        call: &Invocation<'_>,
        batch: usize,
        queries: Range<usize>,
        among: Range<usize>,
    ) -> Vec<Best> {
        let (features, mut spare) = (self.features, vec![0.0; self.features]);
        let points = Grid { first: self.runs(call, batch, 0)[1], pitch: self.pitch };
        let mut rows = vec![0f32; queries.len() * features];
        let mut all = Vec::from_iter(queries.enumerate().map(|(i, query)| {
            let row = &mut rows[i * features..][..features];
            // SAFETY: passed on from the caller.
            unsafe { self.runs(call, batch, query)[0].read(row) };
            Best { query: row.to_vec(), square: add_up(row, row, |a, b| a * b), heap: BinaryHeap::new() }
        }));
        // SAFETY: it is given only points that the caller vouches for.
        let mut offer = |best: &mut Best, index| self.offer(best, unsafe { points.row(index).view(&mut spare) }, index);
        let Some(products) = self.products.filter(|_| !among.is_empty()) else {
            all.iter_mut().for_each(|best| among.clone().for_each(|index| offer(best, index)));
            return all;
        };
        let rows = Grid::of_rows(rows.as_mut_ptr().cast(), DType::F32, features);
        let is_centred = self.metric == Metric::Minkowski;
        // SAFETY: `rows` has the queries, and the tiles keep to the caller's points.
        unsafe {
            let centre = if is_centred { centre_of(rows, [all.len(), features]) } else { vec![0.0; features] };
            for left in among.clone().step_by(products.columns) {
                let shape = [all.len(), products.columns.min(among.end - left)];
                products.tile([rows, points.at(left, 0)], shape, &centre, |tile| {
                    self.filter(products, tile, &mut all, |best, column| offer(best, left + column))
                });
            }
        }
        all
    }

    /// Offers each query the columns whose lower bounds are within its k-th score. A NaN rules nothing out.
    fn filter(&self, products: Products, tile: Tile<'_>, all: &mut [Best], mut offer: impl FnMut(&mut Best, usize)) {
        // Twice, which covers the rounding of the bounds and of the ranked scores.
        let error = 2.0 * products.error();
        let column = |(&own, &size): (&f32, &f32)| match self.metric {
            Metric::Minkowski => (products.weight(), own - error * size),
            Metric::Cosine => (-1.0 / size.sqrt(), -error),
            Metric::InnerProduct => (-1.0, -error * size.sqrt()),
        };
        let (weights, offsets): (Vec<_>, Vec<_>) = tile.columns.own.iter().zip(tile.columns.sizes).map(column).unzip();
        let terms = tile.rows.own.iter().zip(tile.rows.sizes);
        for ((best, totals), (&own, &size)) in all.iter_mut().zip(tile.totals.chunks(products.columns)).zip(terms) {
            let scale = if self.metric == Metric::Minkowski { 1.0 } else { size.sqrt() };
            let limit = |best: &Best| {
                let worst =
                    best.heap.peek().filter(|_| best.heap.len() == self.k).map_or(f32::NAN, |&key| score_in(key));
                match self.metric {
                    Metric::Minkowski => {
                        (if products.squares { worst * worst } else { worst }) * (1.0 + error) - own + error * size
                    }
                    Metric::Cosine => (worst - 1.0) * scale,
                    Metric::InnerProduct => worst,
                }
            };
            let mut next = 0;
            while let Some(column) =
                dispatch!(*LEVEL, simd => first_within(simd, [totals, &weights, &offsets], next, scale, limit(best)))
            {
                offer(best, column);
                next = column + 1;
            }
        }
    }

    /// # Safety
    /// No other thread writes these results.
    unsafe fn write(&self, [_, _, distances, indices]: [Run; 4], mut keys: Vec<Key>) {
        keys.sort_unstable();
        let value = |key| if self.metric == Metric::InnerProduct { 0.0 - score_in(key) } else { score_in(key) };
        let (values, points): (Vec<f32>, Vec<i64>) =
            keys[..self.k].iter().map(|&key| (value(key), key.1 as i64)).unzip();
        // SAFETY: each has room for k.
        unsafe {
            distances.write(&values);
            indices.write(&points);
        }
    }
}
