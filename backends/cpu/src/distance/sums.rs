//! The inner loops that add up powers of differences, compiled for each kind of p and each SIMD level.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use gemcut_ops::distance::Power;

use crate::math::{Real, Vector};
use crate::simd::LEVEL;

/// The rows whose sums are in registers at once, each against a panel of two vectors of columns.
pub(super) const STRIP: usize = 4;
/// The terms that are added in a row before the sum is folded. This bounds the error, whatever the length.
pub(super) const RUN: usize = 128;

const COUNT: u8 = 0;
const INTEGER: u8 = 1;
const HALF: u8 = 2;
const LARGEST: u8 = 3;
const GENERAL: u8 = 4;

/// A tile's rows against a panel. The running sums are `totals + carries`, in rows that are `pitch` apart and padded
/// to whole strips.
pub(super) struct Block<'a, A> {
    /// `height` rows of as many features as the panel has, `row_stride` apart.
    pub rows: *const A,
    pub row_stride: isize,
    pub height: usize,
    /// Feature by feature.
    pub panel: &'a [A],
    pub totals: &'a mut [A],
    pub carries: &'a mut [A],
    pub pitch: usize,
    /// Whether the sums start here, and whether more features follow.
    pub first: bool,
    pub continues: bool,
}

/// The loops for one kind of p.
#[derive(Clone, Copy)]
pub(super) struct Sums<A> {
    pub block: unsafe fn(Block<'_, A>, A),
    /// Over one pair's features, of which there are few enough that no lane adds more than [`RUN`].
    pub pair: fn(&[A], &[A], A) -> A,
}

impl<A: Real> Sums<A> {
    pub(super) fn new(power: Power) -> Self {
        macro_rules! by_exponent {
            ($kind:ident, $exponent:expr, $($n:literal)*) => {
                match $exponent {
                    $($n => Self::of::<$kind, $n>(),)*
                    _ => Self::of::<GENERAL, 0>(),
                }
            };
        }
        match power {
            Power::Count => Self::of::<COUNT, 0>(),
            Power::One => Self::of::<INTEGER, 1>(),
            Power::Two => Self::of::<INTEGER, 2>(),
            Power::Largest => Self::of::<LARGEST, 0>(),
            Power::Integer(n) => by_exponent!(INTEGER, n, 3 4 5 6 7 8 9 10 11 12 13 14 15 16),
            Power::Half(n) => by_exponent!(HALF, n, 1 2 3),
            Power::General | Power::Fraction => Self::of::<GENERAL, 0>(),
        }
    }

    fn of<const KIND: u8, const N: u32>() -> Self {
        Self {
            // SAFETY: this is an unsafe function, whose caller vouches for the rows.
            block: |work, p| dispatch!(*LEVEL, simd => unsafe { block::<A, _, KIND, N>(simd, work, p) }),
            pair: |a, b, p| dispatch!(*LEVEL, simd => pair::<A, _, KIND, N>(simd, a, b, p)),
        }
    }
}

/// The lanes in a vector of `A` on this machine.
pub(super) fn lanes<A: Real>() -> usize {
    fn at<A: Real, S: Simd>(_: S) -> usize {
        Vector::<A, S>::LEN
    }
    dispatch!(*LEVEL, simd => at::<A, _>(simd))
}

/// `x^n` for `n` of 1 or more, by squaring. With a constant `n` only the multiplications remain.
#[inline(always)]
pub(super) fn integer_power<S: Simd, V: SimdFloat<S>>(x: V, n: u32) -> V {
    let mut power = x;
    for bit in (0..n.max(1).ilog2()).rev() {
        power *= power;
        if n >> bit & 1 == 1 {
            power *= x;
        }
    }
    power
}

#[inline(always)]
fn add_power<A: Real, S: Simd, const KIND: u8, const N: u32>(
    simd: S,
    sum: Vector<A, S>,
    d: Vector<A, S>,
    p: A,
) -> Vector<A, S> {
    match (KIND, N) {
        (COUNT, _) => {
            sum + d
                .abs()
                .simd_gt(Vector::<A, S>::splat(simd, A::default()))
                .select(Vector::<A, S>::splat(simd, A::from(true)), d.abs())
        }
        // Multiplying by p, which is 1, moves the addition off the adders that the subtraction needs.
        (INTEGER, 1) => d.abs().mul_add(Vector::<A, S>::splat(simd, p), sum),
        (INTEGER, _) if N % 2 == 1 => integer_power(d, N - 1).mul_add(d.abs(), sum),
        (INTEGER, _) => integer_power(d, N / 2).mul_add(integer_power(d, N / 2), sum),
        (HALF, _) => integer_power(d.abs(), N).mul_add(d.abs().sqrt(), sum),
        // As integers, NaNs are the largest magnitudes, so they propagate for nothing.
        (LARGEST, _) => Vector::<A, S>::from_bits(sum.to_bits().max(d.abs().to_bits())),
        _ => sum + A::pow(simd, d.abs(), p),
    }
}

/// # Safety
/// The block's rows are readable.
#[inline(always)]
unsafe fn block<A: Real, S: Simd, const KIND: u8, const N: u32>(simd: S, work: Block<'_, A>, p: A) {
    let Block { rows, row_stride, height, panel, totals, carries, pitch, first, continues } = work;
    let (lanes, zero) = (Vector::<A, S>::LEN, Vector::<A, S>::splat(simd, A::default()));
    let depth = panel.len() / (2 * lanes);
    for top in (0..height).step_by(STRIP) {
        let slot = |i: usize| (top + i / 2) * pitch + i % 2 * lanes..(top + i / 2) * pitch + (i % 2 + 1) * lanes;
        // Rows past the end repeat the last, and their sums are ignored.
        let mut strip = [rows; STRIP];
        for (i, row) in strip.iter_mut().enumerate() {
            *row = rows.wrapping_offset((top + i).min(height - 1) as isize * row_stride);
        }
        let (mut total, mut run) = ([zero; 2 * STRIP], [zero; 2 * STRIP]);
        if !first {
            for i in 0..2 * STRIP {
                total[i] = Vector::<A, S>::from_slice(simd, &totals[slot(i)]);
                run[i] = Vector::<A, S>::from_slice(simd, &carries[slot(i)]);
            }
        }
        for start in (0..depth).step_by(RUN) {
            for k in start..depth.min(start + RUN) {
                // SAFETY: `k` is below the panel's depth.
                let (left, right) = unsafe { panel.get_unchecked(2 * lanes * k..2 * lanes * (k + 1)) }.split_at(lanes);
                let columns = [Vector::<A, S>::from_slice(simd, left), Vector::<A, S>::from_slice(simd, right)];
                for i in 0..STRIP {
                    // SAFETY: the caller vouches for that many features of each row.
                    let row = Vector::<A, S>::splat(simd, unsafe { *strip[i].add(k) });
                    run[2 * i] = add_power::<A, S, KIND, N>(simd, run[2 * i], row - columns[0], p);
                    run[2 * i + 1] = add_power::<A, S, KIND, N>(simd, run[2 * i + 1], row - columns[1], p);
                }
            }
            if KIND != LARGEST && (continues || start + RUN < depth) {
                // Kahan summation: the rounding error stays in the run, so no error builds up from run to run.
                for i in 0..2 * STRIP {
                    let before = total[i];
                    total[i] += run[i];
                    run[i] -= total[i] - before;
                }
            }
        }
        for i in 0..2 * STRIP {
            if continues {
                total[i].store_slice(&mut totals[slot(i)]);
                run[i].store_slice(&mut carries[slot(i)]);
            } else {
                (total[i] + run[i]).store_slice(&mut totals[slot(i)]);
            }
        }
    }
}

#[inline(always)]
fn pair<A: Real, S: Simd, const KIND: u8, const N: u32>(simd: S, a: &[A], b: &[A], p: A) -> A {
    let lanes = Vector::<A, S>::LEN;
    let mut sums = [Vector::<A, S>::splat(simd, A::default()); 2];
    let (vectors_a, vectors_b) = (a.chunks_exact(lanes), b.chunks_exact(lanes));
    let (rest_a, rest_b) = (vectors_a.remainder(), vectors_b.remainder());
    for (a, b) in vectors_a.zip(vectors_b) {
        let d = Vector::<A, S>::from_slice(simd, a) - Vector::<A, S>::from_slice(simd, b);
        sums = [sums[1], add_power::<A, S, KIND, N>(simd, sums[0], d, p)];
    }
    if !rest_a.is_empty() {
        let d = Vector::<A, S>::from_fn(simd, |i| if i < rest_a.len() { rest_a[i] - rest_b[i] } else { A::default() });
        sums[0] = add_power::<A, S, KIND, N>(simd, sums[0], d, p);
    }
    if KIND != LARGEST {
        return (sums[0] + sums[1]).reduce_sum();
    }
    let largest = sums[0].to_bits().max(sums[1].to_bits());
    Vector::<A, S>::from_bits(SimdBase::splat(simd, largest.reduce_max()))[0]
}
