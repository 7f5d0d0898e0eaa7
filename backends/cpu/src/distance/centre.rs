//! Euclidean distance as |a|² + |b|² - 2 a·b, which takes one instruction a term where the direct way takes two. The
//! points are first moved to a centre, and a pair that would still cancel is left to the direct way.
//!
//! In units of 2^-24 of |a|² + |b|², the products err by at most 131 and the rest by 22. A square of at least half that
//! sum is then within 306 units, and its root, centring included, within 160, which is under 1e-5.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use gemcut_ops::distance::Power;
use gemcut_runtime::Stream;
use parking_lot::Mutex;

use super::sums::{RUN, Sums};
use crate::LEVEL;
use crate::grid::Grid;
use crate::math::{Real, Vector};
use crate::threads::share;

/// The least share of |a|² + |b|² that a trusted square has.
const TRUSTED_SHARE: f64 = 0.5;
const SAMPLE_ROWS: usize = 32;
/// This bounds the sample's memory.
pub(super) const MAX_FEATURES: usize = 1 << 16;
pub(super) const MAX_DEPTH: usize = 1024;
/// A whole number of vectors.
const NORMS_IN_TASK: usize = 64;

/// Finds one side's points, on any thread.
type Side<'a> = &'a (dyn Fn() -> Grid + Sync);

/// It depends on the rows alone, so equal columns get equal distances, even in separate calls. `knn` needs that.
pub(super) struct Centre<A> {
    point: Vec<A>,
    /// The squared distances from it of the rows, and of the columns.
    norms: [Vec<A>; 2],
}

impl<A: Real> Centre<A> {
    /// Gives nothing if more than `doubts` in 64 of a sample's pairs would cancel.
    ///
    /// # Safety
    /// The sides have `m` and `n` rows of `k` features, and none of these is 0.
    pub(super) unsafe fn find(
        stream: Stream,
        sides: [Side<'_>; 2],
        [m, n, k]: [usize; 3],
        doubts: usize,
    ) -> Option<Self> {
        let count = m.min(SAMPLE_ROWS);
        let mut sample = vec![A::default(); count * k];
        for (i, row) in sample.chunks_mut(k).enumerate() {
            // SAFETY: the row is below `m`.
            unsafe { sides[0]().row(i * m / count).read(row) };
        }
        let point = dispatch!(*LEVEL, _simd => values_nearest_the_mean(&sample, k));
        (share_that_cancels(&sample, &point) * 64.0 <= doubts as f64).then(|| {
            // SAFETY: passed on from the caller.
            let norms = [(sides[0], m), (sides[1], n)].map(|(side, rows)| unsafe { norms(stream, side, rows, &point) });
            Self { point, norms }
        })
    }

    /// Fills `moved`, whose rows are `pitch` apart, with `depth` features of `rows` from `start`, less the centre's.
    ///
    /// # Safety
    /// There are that many rows, with those features.
    #[inline]
    pub(super) unsafe fn move_rows(&self, rows: Grid, [start, depth]: [usize; 2], moved: &mut [A], pitch: usize) {
        let (point, mut spare) = (&self.point[start..start + depth], [A::default(); MAX_DEPTH]);
        dispatch!(*LEVEL, _simd => for (i, moved) in moved.chunks_mut(pitch).enumerate() {
            // SAFETY: passed on from the caller.
            let row = unsafe { rows.row(i).skip(start).view(&mut spare[..depth]) };
            moved.iter_mut().zip(row.iter().zip(point)).for_each(|(to, (&value, &centre))| *to = value - centre);
        });
    }

    /// Moves a panel, which holds `width` values of each feature from `start`.
    pub(super) fn move_panel(&self, panel: &mut [A], start: usize, width: usize) {
        dispatch!(*LEVEL, _simd => for (values, &centre) in panel.chunks_exact_mut(width).zip(&self.point[start..]) {
            values.iter_mut().for_each(|value| *value -= centre);
        });
    }

    /// Turns the products of the rows from `top` and the columns from `left` into squares, or NaN where they cancel.
    pub(super) fn squares(&self, products: &mut [A], [top, left]: [usize; 2], [pitch, count]: [usize; 2]) {
        let (rows, columns) = (&self.norms[0][top..], &self.norms[1][left..]);
        dispatch!(*LEVEL, simd => squares(simd, products, [rows, columns], [pitch, count]));
    }
}

#[inline(always)]
fn squares<A: Real, S: Simd>(simd: S, products: &mut [A], [rows, columns]: [&[A]; 2], [pitch, count]: [usize; 2]) {
    let lanes = Vector::<A, S>::LEN;
    let [minus_two, share, nan] = [-2.0, TRUSTED_SHARE, f64::NAN].map(A::from_f64);
    for (products, &row) in products.chunks_exact_mut(pitch).zip(rows) {
        for (place, columns) in
            products.chunks_exact_mut(lanes).zip(columns.chunks_exact(lanes)).take(count.div_ceil(lanes))
        {
            let norms = Vector::<A, S>::from_slice(simd, columns) + row;
            let square = Vector::<A, S>::from_slice(simd, place).mul_add(minus_two, norms);
            square.simd_ge(norms * share).select(square, Vector::<A, S>::splat(simd, nan)).store_slice(place);
        }
    }
}

/// Values of the data's own keep whole numbers whole, so their distances stay exact and still tie.
#[inline(always)]
fn values_nearest_the_mean<A: Real>(sample: &[A], features: usize) -> Vec<A> {
    let (mut means, mut nearest) = (vec![0.0; features], sample[..features].to_vec());
    let weight = features as f64 / sample.len() as f64;
    for row in sample.chunks_exact(features) {
        means.iter_mut().zip(row).for_each(|(mean, value)| *mean += value.to_f64() * weight);
    }
    for row in sample.chunks_exact(features) {
        for ((nearest, &value), mean) in nearest.iter_mut().zip(row).zip(&means) {
            *nearest = if (value.to_f64() - mean).abs() < (nearest.to_f64() - mean).abs() { value } else { *nearest };
        }
    }
    nearest
}

fn share_that_cancels<A: Real>(sample: &[A], point: &[A]) -> f64 {
    let pair = Sums::<A>::new(Power::Two).pair;
    let square = |a: &[A], b: &[A]| pair(a, b, A::default()).to_f64();
    let rows: Vec<_> = sample.chunks(point.len()).map(|row| (row, square(row, point))).collect();
    let pairs = rows.iter().enumerate().flat_map(|(i, a)| rows[..i].iter().map(move |b| (a, b)));
    let kept = pairs.clone().filter(|(a, b)| square(a.0, b.0) > TRUSTED_SHARE * (a.1 + b.1)).count();
    1.0 - kept as f64 / pairs.count().max(1) as f64
}

/// Zeros follow them, so that the last can be read as part of a vector.
///
/// # Safety
/// `side` has that many rows, of as many features as `point`.
unsafe fn norms<A: Real>(stream: Stream, side: Side<'_>, rows: usize, point: &[A]) -> Vec<A> {
    let pair = Sums::<A>::new(Power::Two).pair;
    let mut norms = vec![A::default(); rows.next_multiple_of(NORMS_IN_TASK)];
    let parts: Vec<_> = norms[..rows].chunks_mut(NORMS_IN_TASK).map(Mutex::new).collect();
    share(stream, parts.len(), NORMS_IN_TASK * (20 + point.len() / 4), &|tasks| {
        let (side, mut spare) = (side(), [A::default(); RUN]);
        for task in tasks {
            for (row, norm) in (task * NORMS_IN_TASK..).zip(parts[task].lock().iter_mut()) {
                let runs = (0..).step_by(RUN).zip(point.chunks(RUN)).map(|(start, point)| {
                    // SAFETY: passed on from the caller.
                    let values = unsafe { side.row(row).skip(start).view(&mut spare[..point.len()]) };
                    pair(values, point, A::default()).to_f64()
                });
                *norm = A::from_f64(runs.sum());
            }
        }
    });
    drop(parts);
    norms
}
