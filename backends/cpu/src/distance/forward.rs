//! `cdist`. A task takes a tile of the output, turns its columns into panels so that a vector holds one feature of
//! several rows, and passes strips of rows over each panel. The vector units bound it. When one side has too few
//! rows for that, tasks take pairs instead.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use gemcut_ops::distance::{Pairs, Power};
use gemcut_runtime::{Invocation, Memory, Planner, Result};

use super::pair::{CHUNK, Metric};
use super::scratch::with_scratch;
use super::sums::{Block, STRIP, lanes};
use crate::LEVEL;
use crate::convert::Run;
use crate::math::{Real, Vector};
use crate::threads::share;

pub(super) fn plan<A: Real>(planner: &mut Planner<'_>, pairs: Pairs) -> Result<()> {
    let width = 2 * lanes::<A>();
    // Distance is symmetric, so a side that cannot fill a panel becomes the rows.
    let swapped = pairs.n < width && pairs.m > pairs.n;
    let (m, n) = if swapped { (pairs.n, pairs.m) } else { (pairs.m, pairs.n) };
    let (k, batches) = (pairs.k, pairs.batch.count());
    let facts = [("BATCH", batches), ("M", m), ("N", n), ("K", k)];
    let [tiled, rows, columns, depth] = planner.choose("cpu_cdist", &facts, ["TILED", "ROWS", "COLUMNS", "DEPTH"])?;
    let (rows, columns) = (rows.min(m.next_multiple_of(STRIP)), columns.min(n.next_multiple_of(width)));
    let job = Job::<A> {
        metric: Metric::new(pairs.norm, k),
        pairs,
        swapped,
        m,
        n,
        rows,
        columns,
        depth: depth.min(k).max(1),
        width,
    };
    let step = move |call: &Invocation<'_>| {
        if tiled == 1 {
            let tiles = batches * m.div_ceil(rows) * n.div_ceil(columns);
            share(call.stream(), tiles, rows * columns * (k + 16) / 16, &|tiles| job.tiles(call, tiles));
        } else {
            share(call.stream(), batches * m * n, 20 + k / 4, &|pairs| job.pairs(call, pairs));
        }
        Ok(())
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}

struct Job<A> {
    pairs: Pairs,
    metric: Metric<A>,
    swapped: bool,
    m: usize,
    n: usize,
    rows: usize,
    columns: usize,
    depth: usize,
    width: usize,
}

/// One batch of a tensor.
#[derive(Clone, Copy)]
struct Matrix {
    first_row: Run,
    row_stride: isize,
}

impl Matrix {
    #[inline]
    fn row(self, row: usize) -> Run {
        Run::new(self.first_row.data, self.first_row.dtype, row as isize * self.row_stride, self.first_row.stride)
    }
}

impl<A: Real> Job<A> {
    /// The rows, the columns and the output.
    fn matrices(&self, call: &Invocation<'_>, batch: usize) -> [Matrix; 3] {
        let Pairs { dtype, first_arg, target, ref layout, x1, x2, out, .. } = self.pairs;
        let offsets = self.pairs.batch.offsets(batch);
        let matrix = |memory, dtype, offset, [row_stride, stride]: [isize; 2]| Matrix {
            first_row: Run::new(call.address(memory), dtype, offset, stride),
            row_stride,
        };
        let x1 = matrix(Memory::Input(first_arg), dtype, offsets[0], x1);
        let x2 = matrix(Memory::Input(first_arg + 1), dtype, offsets[1], x2);
        match self.swapped {
            false => [x1, x2, matrix(target, layout.dtype(), offsets[2], out)],
            true => [x2, x1, matrix(target, layout.dtype(), offsets[2], [out[1], out[0]])],
        }
    }

    fn pairs(&self, call: &Invocation<'_>, pairs: Range<usize>) {
        with_scratch::<A, 1>([2 * CHUNK], |[spare]| {
            let mut next = pairs.start;
            while next < pairs.end {
                let (row, first) = (next / self.n % self.m, next % self.n);
                let [x1, x2, out] = self.matrices(call, next / self.n / self.m);
                let count = (self.n - first).min(pairs.end - next);
                for column in first..first + count {
                    // SAFETY: the pair is within the planned tensors, and no other task has it.
                    unsafe {
                        out.row(row).skip(column).write(&[self.metric.distance([x1.row(row), x2.row(column)], spare)])
                    };
                }
                next += count;
            }
        });
    }

    fn tiles(&self, call: &Invocation<'_>, tiles: Range<usize>) {
        let (down, across) = (self.m.div_ceil(self.rows), self.n.div_ceil(self.columns));
        let Self { rows, columns, depth, .. } = *self;
        let lengths =
            [rows * depth, self.width * depth, rows * columns, rows * columns, (2 * CHUNK).max(depth), columns];
        with_scratch::<A, 6>(lengths, |[packed, panel, totals, carries, spare, distances]| {
            for tile in tiles {
                let (top, left) = (tile / across % down * rows, tile % across * columns);
                let (rows, columns) = (top..self.m.min(top + rows), left..self.n.min(left + columns));
                let [x1, x2, out] = self.matrices(call, tile / across / down);
                // SAFETY: the ranges are within the planned tensors, and no other task has this tile.
                unsafe {
                    self.add_up([x1, x2], &rows, &columns, [packed, panel, totals, carries, spare]);
                    for (row, sums) in rows.zip(totals.chunks_exact(self.columns)) {
                        let sums = &sums[..columns.len().next_multiple_of(self.width)];
                        if !dispatch!(*LEVEL, simd => roots(simd, &self.metric, sums, columns.len(), distances)) {
                            for (j, column) in
                                columns.clone().enumerate().filter(|&(j, _)| !self.metric.trusts(sums[j]))
                            {
                                distances[j] = self.metric.scaled_distance([x1.row(row), x2.row(column)], spare);
                            }
                        }
                        out.row(row).skip(left).write(&distances[..columns.len()]);
                    }
                }
            }
        });
    }

    /// Leaves a tile's sums in `totals`. Columns past the end repeat the last, and are ignored.
    ///
    /// # Safety
    /// The ranges are within the matrices.
    unsafe fn add_up(
        &self,
        [x1, x2]: [Matrix; 2],
        rows: &Range<usize>,
        columns: &Range<usize>,
        scratch: [&mut [A]; 5],
    ) {
        let [packed, panel, totals, carries, spare] = scratch;
        let k = self.pairs.k;
        let in_place = x1.first_row.dtype == A::DTYPE && x1.first_row.stride == 1 && k > 0;
        for start in (0..k.max(1)).step_by(self.depth) {
            let depth = self.depth.min(k - start);
            if !in_place {
                for (row, to) in rows.clone().zip(packed.chunks_exact_mut(self.depth)) {
                    // SAFETY: the caller vouches for the row, and the features are below `k`.
                    unsafe { x1.row(row).skip(start).read(&mut to[..depth]) };
                }
            }
            let (first_row, row_stride) = match in_place {
                true => (x1.row(rows.start).skip(start).data.cast_const().cast(), x1.row_stride),
                false => (packed.as_ptr(), self.depth as isize),
            };
            for left in (0..columns.len()).step_by(self.width) {
                for lane in 0..self.width {
                    let column = (columns.start + left + lane).min(columns.end - 1);
                    // SAFETY: as above.
                    let features = unsafe { x2.row(column).skip(start).view(&mut spare[..depth]) };
                    panel.chunks_exact_mut(self.width).zip(features).for_each(|(to, &feature)| to[lane] = feature);
                }
                let block = Block {
                    rows: first_row,
                    row_stride,
                    height: rows.len(),
                    panel: &panel[..self.width * depth],
                    totals: &mut totals[left..],
                    carries: &mut carries[left..],
                    pitch: self.columns,
                    first: start == 0,
                    continues: start + depth < k,
                };
                // SAFETY: the rows are `depth` contiguous `A`s, in the tensor or just packed.
                unsafe { (self.metric.sums.block)(block, self.metric.p) };
            }
        }
    }
}

/// Takes the roots of the first `count` sums, which are padded to whole vectors, and says whether all are trusted.
#[inline(always)]
fn roots<A: Real, S: Simd>(simd: S, metric: &Metric<A>, sums: &[A], count: usize, distances: &mut [A]) -> bool {
    let lanes = Vector::<A, S>::LEN;
    match metric.power {
        Power::Count | Power::One | Power::Largest => distances[..count].copy_from_slice(&sums[..count]),
        Power::Two => {
            for (sums, to) in sums.chunks_exact(lanes).zip(distances.chunks_exact_mut(lanes)) {
                Vector::<A, S>::from_slice(simd, sums).sqrt().store_slice(to);
            }
        }
        _ => sums[..count].iter().zip(distances).for_each(|(sum, to)| *to = sum.powf(metric.inverse_p)),
    }
    let mut trusted = true;
    for &sum in &sums[..count] {
        trusted &= metric.trusts(sum);
    }
    trusted
}
