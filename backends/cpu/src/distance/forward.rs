//! `cdist`. A task takes a tile of the output, transposes its columns into panels so that a vector holds one feature of
//! several rows, and passes strips of rows over each panel. The vector units bound it. When one side has too few
//! rows for that, tasks take pairs instead. A large call at p=1 or p=2 goes by products.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use gemcut_ops::distance::{Matrices, Pairs, Power};
use gemcut_runtime::{DType, Invocation, Planner, Result};

use super::by_products::ByProducts;
use super::pair::{CHUNK, Metric};
use super::products::Products;
use super::sums::{Block, STRIP, lanes};
use crate::convert::Run;
use crate::grid::{Grid, convert_grid};
use crate::math::{Real, Vector};
use crate::scratch::with_scratch;
use crate::simd::LEVEL;
use crate::threads::share;

/// The rows of a tile whose roots are taken and written together, and the pairs likewise.
const BAND: usize = 16;
const PAIRS: usize = 256;

pub(super) fn plan<A: Real>(planner: &mut Planner<'_>, pairs: &Pairs) -> Result<()> {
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
        pairs: pairs.clone(),
        swapped,
        m,
        n,
        rows,
        columns,
        depth: depth.min(k).max(1),
        width,
    };
    let suits_products = A::DTYPE == DType::F32 && matches!(pairs.norm.power, Power::One | Power::Two) && tiled == 1;
    let products = match suits_products {
        true => Products::choose(planner, pairs.norm.power == Power::Two, false, [batches, m, n, k])?,
        false => None,
    };
    let by_products = products.map(|products| ByProducts::new(products, Metric::new(pairs.norm, k), [m, n, k]));
    let step = move |call: &Invocation<'_>| {
        let (tiles, cost) = (m.div_ceil(rows) * n.div_ceil(columns), rows * columns * (k + 16) / 16);
        if let Some(by_products) = &by_products {
            // SAFETY: those are the planned matrices.
            let rest =
                (0..batches).filter(|&batch| !unsafe { by_products.run(call.stream(), &|| job.matrices(call, batch)) });
            for first in rest.map(|batch| batch * tiles) {
                share(call.stream(), tiles, cost, &|tiles| job.tiles(call, first + tiles.start..first + tiles.end));
            }
        } else if tiled == 1 {
            share(call.stream(), batches * tiles, cost, &|tiles| job.tiles(call, tiles));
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

impl<A: Real> Job<A> {
    /// The rows, the columns and the output.
    fn matrices(&self, call: &Invocation<'_>, batch: usize) -> [Grid; 3] {
        let offsets = self.pairs.batch.offsets(batch);
        let grid = |tensor: &Matrices, offset| Grid {
            first: Run::new(call.address(tensor.memory), tensor.dtype(), offset, tensor.strides[1]),
            pitch: tensor.strides[0],
        };
        let x1 = grid(&self.pairs.x1, offsets[0]);
        let x2 = grid(&self.pairs.x2, offsets[1]);
        let out = grid(&self.pairs.out, offsets[2]);
        if self.swapped { [x2, x1, out.transposed()] } else { [x1, x2, out] }
    }

    fn pairs(&self, call: &Invocation<'_>, pairs: Range<usize>) {
        with_scratch::<A, 2>([2 * CHUNK, PAIRS], |[spare, distances]| {
            let mut next = pairs.start;
            while next < pairs.end {
                let (row, first) = (next / self.n % self.m, next % self.n);
                let [x1, x2, out] = self.matrices(call, next / self.n / self.m);
                let distances = &mut distances[..(self.n - first).min(pairs.end - next).min(PAIRS)];
                // SAFETY: the pairs are within the planned tensors, and no other task has them.
                unsafe {
                    for (column, distance) in (first..).zip(&mut *distances) {
                        *distance = self.metric.distance([x1.row(row), x2.row(column)], spare);
                    }
                    out.row(row).skip(first).write(distances);
                }
                next += distances.len();
            }
        });
    }

    fn tiles(&self, call: &Invocation<'_>, tiles: Range<usize>) {
        let (down, across) = (self.m.div_ceil(self.rows), self.n.div_ceil(self.columns));
        let Self { rows, columns, depth, .. } = *self;
        let lengths = [rows * depth, self.width * depth, rows * columns, rows * columns, 2 * CHUNK, BAND * columns];
        with_scratch::<A, 6>(lengths, |[packed, panel, totals, carries, spare, distances]| {
            for tile in tiles {
                let (top, left) = (tile / across % down * rows, tile % across * columns);
                let (height, count) = (rows.min(self.m - top), columns.min(self.n - left));
                let [x1, x2, out] = self.matrices(call, tile / across / down);
                let (x1, x2) = (x1.at(top, 0), x2.at(left, 0));
                // SAFETY: the tile is within the planned tensors, and no other task has it.
                unsafe {
                    self.add_up([x1, x2], [height, count], [packed, panel, totals, carries]);
                    for (first, sums) in (0..).step_by(BAND).zip(totals[..height * columns].chunks(BAND * columns)) {
                        if !dispatch!(*LEVEL, simd => roots(simd, &self.metric, sums, [columns, count], distances)) {
                            for i in
                                (0..sums.len()).filter(|&i| !self.metric.is_in_range(sums[i]) && i % columns < count)
                            {
                                let pair = [x1.row(first + i / columns), x2.row(i % columns)];
                                distances[i] = self.metric.scaled_distance(pair, spare);
                            }
                        }
                        let band = Grid::of_rows(distances.as_mut_ptr().cast(), A::DTYPE, columns);
                        convert_grid(out.at(top + first, left), band, [sums.len() / columns, count]);
                    }
                }
            }
        });
    }

    /// Leaves in `totals` the sums of the first `height` rows of `x1` against the first `count` of `x2`.
    ///
    /// # Safety
    /// The matrices have those rows.
    unsafe fn add_up(&self, [x1, x2]: [Grid; 2], [height, count]: [usize; 2], scratch: [&mut [A]; 4]) {
        let [packed, panel, totals, carries] = scratch;
        let k = self.pairs.k;
        let in_place = x1.first.dtype == A::DTYPE && x1.first.stride == 1 && k > 0;
        for start in (0..k.max(1)).step_by(self.depth) {
            let (depth, mut rows) = (self.depth.min(k - start), x1.at(0, start));
            if !in_place {
                rows = Grid::of_rows(packed.as_mut_ptr().cast(), A::DTYPE, self.depth);
                // SAFETY: the caller vouches for the rows, and the features are below `k`.
                unsafe { convert_grid(rows, x1.at(0, start), [height, depth]) };
            }
            for left in (0..count).step_by(self.width) {
                let (panel, lanes) = (&mut panel[..self.width * depth], self.width.min(count - left));
                if lanes < self.width {
                    // The spare lanes are ignored, but what they last held could be slow to compute with.
                    panel.fill(A::default());
                }
                let transposed = Grid::of_rows(panel.as_mut_ptr().cast(), A::DTYPE, self.width);
                // SAFETY: as above.
                unsafe { convert_grid(transposed, x2.at(left, start).transposed(), [depth, lanes]) };
                let block = Block {
                    rows: rows.first.data.cast(),
                    row_stride: rows.pitch,
                    height,
                    panel,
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

/// Takes the roots of the first `count` sums in each row of `pitch`, a multiple of the lanes. Says whether all are in
/// range.
#[inline(always)]
fn roots<A: Real, S: Simd>(
    simd: S,
    metric: &Metric<A>,
    sums: &[A],
    [pitch, count]: [usize; 2],
    distances: &mut [A],
) -> bool {
    let (lanes, mut in_range) = (Vector::<A, S>::LEN, true);
    for (sums, distances) in sums.chunks_exact(pitch).zip(distances.chunks_exact_mut(pitch)) {
        let vectors = sums.chunks_exact(lanes).zip(distances.chunks_exact_mut(lanes)).take(count.div_ceil(lanes));
        match metric.power {
            Power::Count | Power::One | Power::Largest | Power::Two => {
                for (sums, to) in vectors {
                    let sums = Vector::<A, S>::from_slice(simd, sums);
                    (if metric.power == Power::Two { sums.sqrt() } else { sums }).store_slice(to);
                }
            }
            _ => sums[..count].iter().zip(distances).for_each(|(sum, to)| *to = sum.powf(metric.inverse_p)),
        }
        for &sum in &sums[..count] {
            in_range &= metric.is_in_range(sum);
        }
    }
    in_range
}
