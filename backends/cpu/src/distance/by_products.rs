//! `cdist` at p=1 and p=2 from [`Products`]. A pair whose error could pass the bound is computed again directly.

use fearless_simd::dispatch;
use gemcut_ops::distance::Power;
use gemcut_runtime::{DType, Stream};

use super::pair::{CHUNK, Metric};
use super::products::{Products, SAMPLE, Terms, Tile, centre_of, sampled_row};
use crate::grid::{Grid, convert_grid};
use crate::simd::LEVEL;
use crate::threads::share;

/// A pair alone costs about 20 times what it does in a tile, so past one in this many, the direct loops are faster.
const MOST_RECOMPUTED: usize = 64;

pub(super) struct ByProducts {
    products: Products,
    metric: Metric<f32>,
    sizes: [usize; 3],
    /// A sum is accurate enough if it is this share of both rows' sizes.
    least_share: f32,
}

impl ByProducts {
    pub(super) fn new(products: Products, metric: Metric<f32>, sizes: [usize; 3]) -> Self {
        // A root halves a relative error, and 1e-5 is promised.
        let allowed = if metric.power == Power::Two { 1.9e-5 } else { (0.99e-5 - products.error()).max(0.0) };
        Self { least_share: products.error() / allowed, products, metric, sizes }
    }

    /// Whether few pairs of a sample of `x1` would be recomputed. A row of `x2` is then near few rows of `x1` too.
    ///
    /// # Safety
    /// `x1` has the planned shape.
    unsafe fn pays(&self, x1: Grid, centre: &mut [f32]) -> bool {
        let (mut spare, rows) = ([0.0; 2 * CHUNK], SAMPLE.min(self.sizes[0]));
        let row = |i| x1.row(if rows < SAMPLE { i } else { sampled_row(self.sizes[0], i) });
        let origin = Grid::of_rows(centre.as_mut_ptr().cast(), DType::F32, 0).first;
        // SAFETY: both are rows of the planned features.
        let mut sum =
            |pair| unsafe { self.metric.distance(pair, &mut spare) }.powi(1 + i32::from(self.products.squares));
        let sizes: Vec<_> = (0..rows).map(|i| sum([row(i), origin])).collect();
        let pairs = (0..rows).flat_map(|i| (0..i).map(move |j| (i, j)));
        let accurate = pairs.filter(|&(i, j)| sum([row(i), row(j)]) > self.least_share * (sizes[i] + sizes[j])).count();
        let count = rows * (rows - 1) / 2;
        (count - accurate) * MOST_RECOMPUTED <= count
    }

    /// Writes one batch, unless its rows lie in too few clusters. Says whether it did.
    ///
    /// # Safety
    /// The matrices have the planned shapes.
    pub(super) unsafe fn run(&self, stream: Stream, matrices: &(dyn Fn() -> [Grid; 3] + Sync)) -> bool {
        let ([m, n, k], Products { rows, columns, .. }) = (self.sizes, self.products);
        // SAFETY: passed on from the caller.
        let mut centre = unsafe { centre_of(matrices()[0], [m, k]) };
        // SAFETY: likewise.
        if !unsafe { self.pays(matrices()[0], &mut centre) } {
            return false;
        }
        let across = n.div_ceil(columns);
        share(stream, m.div_ceil(rows) * across, rows * columns * (k + 16) / 32, &|tiles| {
            for tile in tiles {
                let ([x1, x2, out], top, left) = (matrices(), tile / across * rows, tile % across * columns);
                let (sides, shape) = ([x1.at(top, 0), x2.at(left, 0)], [rows.min(m - top), columns.min(n - left)]);
                // SAFETY: the tile is within the planned tensors, and no other task has it.
                unsafe { self.products.tile(sides, shape, &centre, |tile| self.write(tile, sides, out.at(top, left))) };
            }
        });
        true
    }

    /// Turns a row's totals into distances, or into NaN where they may be inaccurate. Says whether none is.
    #[inline(always)]
    fn to_distances(&self, totals: &mut [f32], [own, size]: [f32; 2], columns: Terms<'_>) -> bool {
        let (squares, weight, least_share) = (self.products.squares, self.products.weight(), self.least_share);
        let mut flagged = 0u32;
        for (total, (other, other_size)) in totals.iter_mut().zip(columns.own.iter().zip(columns.sizes)) {
            let sum = (own + other) + weight * *total;
            let is_accurate = sum >= least_share * (size + other_size);
            flagged += u32::from(!is_accurate);
            let sum = if is_accurate { sum } else { f32::NAN };
            *total = if squares { sum.sqrt() } else { sum };
        }
        flagged == 0
    }

    /// # Safety
    /// The tile is of the first rows of `sides`, and `out` has room for it.
    unsafe fn write(&self, Tile { totals, rows, columns }: Tile<'_>, [x1, x2]: [Grid; 2], out: Grid) {
        let (mut spare, pitch) = ([0.0; 2 * CHUNK], self.products.columns);
        for (i, (totals, (&own, &size))) in totals.chunks_mut(pitch).zip(rows.own.iter().zip(rows.sizes)).enumerate() {
            let is_accurate = dispatch!(*LEVEL, _ => self.to_distances(totals, [own, size], columns));
            let checked = if is_accurate { 0 } else { columns.own.len() };
            for (j, flagged) in totals[..checked].iter_mut().enumerate().filter(|(_, distance)| distance.is_nan()) {
                // SAFETY: passed on from the caller.
                *flagged = unsafe { self.metric.distance([x1.row(i), x2.row(j)], &mut spare) };
            }
        }
        let distances = Grid::of_rows(totals.as_mut_ptr().cast(), DType::F32, pitch);
        // SAFETY: passed on from the caller.
        unsafe { convert_grid(out, distances, [rows.own.len(), columns.own.len()]) };
    }
}
