//! The distance of one pair of rows, with vectors along the features. It also recomputes a tile's sums that are out of
//! range.

use gemcut_ops::distance::{Norm, Power};

use super::sums::Sums;
use crate::convert::Run;
use crate::math::Real;

/// With two vectors of two lanes, the fewest there are, no lane adds more than 128 terms.
pub(super) const CHUNK: usize = 512;

pub(super) struct Metric<A> {
    pub power: Power,
    pub p: A,
    pub inverse_p: A,
    safe_sums: [A; 2],
    pub sums: Sums<A>,
    largest: Sums<A>,
    features: usize,
}

impl<A: Real> Metric<A> {
    pub(super) fn new(norm: Norm, features: usize) -> Self {
        Self {
            power: norm.power,
            p: A::from_f64(norm.p),
            inverse_p: A::from_f64(norm.p.recip()),
            safe_sums: norm.safe_sums(features, A::DTYPE).map(A::from_f64),
            sums: Sums::new(norm.power),
            largest: Sums::new(Power::Largest),
            features,
        }
    }

    #[inline(always)]
    pub(super) fn is_in_range(&self, sum: A) -> bool {
        (sum >= self.safe_sums[0]) & (sum <= self.safe_sums[1])
    }

    fn root(&self, sum: f64) -> f64 {
        match self.power {
            Power::Count | Power::One | Power::Largest => sum,
            Power::Two => sum.sqrt(),
            _ => sum.powf(self.p.to_f64().recip()),
        }
    }

    /// Gives `visit` the two rows a chunk at a time. `spare` holds two chunks.
    ///
    /// # Safety
    /// Both rows have this metric's features.
    #[inline]
    unsafe fn chunks(&self, rows: [Run; 2], spare: &mut [A], mut visit: impl FnMut(&[A], &[A])) {
        let (spare_a, spare_b) = spare.split_at_mut(CHUNK);
        for start in (0..self.features).step_by(CHUNK) {
            let length = CHUNK.min(self.features - start);
            // SAFETY: passed on from the caller.
            unsafe {
                visit(
                    rows[0].skip(start).view(&mut spare_a[..length]),
                    rows[1].skip(start).view(&mut spare_b[..length]),
                )
            };
        }
    }

    /// # Safety
    /// As for [`Self::chunks`].
    #[inline]
    pub(super) unsafe fn distance(&self, rows: [Run; 2], spare: &mut [A]) -> A {
        let mut sum = 0.0;
        // SAFETY: passed on from the caller.
        unsafe {
            if self.power != Power::Largest {
                self.chunks(rows, spare, |a, b| sum += (self.sums.pair)(a, b, self.p).to_f64());
                if self.is_in_range(A::from_f64(sum)) {
                    return A::from_f64(self.root(sum));
                }
            }
            self.scaled_distance(rows, spare)
        }
    }

    /// Divides by the largest difference first, so that no power can overflow or lose the term that matters most.
    ///
    /// # Safety
    /// As for [`Self::chunks`].
    pub(super) unsafe fn scaled_distance(&self, rows: [Run; 2], spare: &mut [A]) -> A {
        let mut largest = 0f64;
        let keep_largest = |a: &[A], b: &[A]| {
            let part = (self.largest.pair)(a, b, self.p).to_f64();
            largest = if largest.is_nan() || part <= largest { largest } else { part };
        };
        // SAFETY: passed on from the caller.
        unsafe { self.chunks(rows, spare, keep_largest) };
        let scale = A::from_f64(largest);
        if self.power == Power::Largest || largest == 0.0 || !largest.is_finite() {
            return scale;
        }
        let mut ratios = [A::default(); CHUNK];
        let zeros = [A::default(); CHUNK];
        let mut sum = 0.0;
        let add_scaled = |a: &[A], b: &[A]| {
            ratios.iter_mut().zip(a.iter().zip(b)).for_each(|(ratio, (&a, &b))| *ratio = (a - b) / scale);
            sum += (self.sums.pair)(&ratios[..a.len()], &zeros[..a.len()], self.p).to_f64();
        };
        // SAFETY: passed on from the caller.
        unsafe { self.chunks(rows, spare, add_scaled) };
        A::from_f64(largest * self.root(sum))
    }
}
