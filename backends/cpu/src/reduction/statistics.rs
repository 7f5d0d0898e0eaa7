//! Reductions that take two passes over each block while it is in cache, with the portable kernels' formulas.

use super::method::{Block, LANES, Method, Real};

pub(super) struct Moments<A> {
    pub divisor: A,
    pub root: bool,
}

/// The mean is `centre + rest`, so that the difference of two means keeps its precision far from zero.
#[derive(Clone, Copy, Default)]
pub(super) struct Spread<A> {
    count: A,
    centre: A,
    rest: A,
    squares: A,
}

impl<A: Real> Method for Moments<A> {
    type Value = A;
    type Other = A;
    type State = Spread<A>;

    fn identity(&self) -> Spread<A> {
        Spread::default()
    }

    #[inline(always)]
    fn merge(&self, a: Spread<A>, b: Spread<A>) -> Spread<A> {
        if a.count == A::of(0.0) || b.count == A::of(0.0) {
            return if a.count == A::of(0.0) { b } else { a };
        }
        let (count, gap) = (a.count + b.count, (b.centre - a.centre) + (b.rest - a.rest));
        let step = gap * (b.count / count);
        let rest = a.rest + step;
        let centre = a.centre + rest;
        Spread {
            count,
            centre,
            rest: rest - (centre - a.centre),
            squares: a.squares + b.squares + gap * step * a.count,
        }
    }

    #[inline(always)]
    fn summarise(&self, block: &Block<A>) -> [Spread<A>; LANES] {
        let (count, centre) = (A::of(block.rows as f64), *block.row(0));
        let (mut rest, mut squares) = ([A::of(0.0); LANES], [A::of(0.0); LANES]);
        block.for_each(
            #[inline(always)]
            |_, lane, x| rest[lane] = rest[lane] + (x - centre[lane]),
        );
        rest.iter_mut().for_each(|rest| *rest = *rest / count);
        block.for_each(
            #[inline(always)]
            |_, lane, x| {
                let deviation = x - centre[lane] - rest[lane];
                squares[lane] = squares[lane] + deviation * deviation;
            },
        );
        std::array::from_fn(|lane| Spread { count, centre: centre[lane], rest: rest[lane], squares: squares[lane] })
    }

    #[inline(always)]
    fn finish(&self, state: Spread<A>) -> (A, A) {
        let variance = state.squares / self.divisor;
        let has_mean = state.count > A::of(0.0) && !state.squares.is_nan();
        let mean = if has_mean { state.centre + state.rest } else { variance };
        (if self.root { variance.sqrt() } else { variance }, mean)
    }

    /// Equal numbers have no squares, and need no rescaling.
    fn size(&self, state: Spread<A>) -> f64 {
        (state.squares + (state.centre * state.centre).smaller(A::of(1.0))).to_scalar().to_f64()
    }

    fn finish_scaled(&self, state: Spread<A>, scale: A) -> (A, A) {
        let (spread, mean) = self.finish(state);
        (if self.root { spread * scale } else { spread * scale * scale }, mean * scale)
    }
}

/// Keeps a peak and the sum of `exp(x - peak)`. The peak stays finite, so that infinities need no branch.
pub(super) struct LogSumExp<A> {
    pub largest: A,
}

impl<A: Real> Method for LogSumExp<A> {
    type Value = A;
    type Other = A;
    type State = (A, A);

    fn identity(&self) -> (A, A) {
        (-self.largest, A::of(0.0))
    }

    #[inline(always)]
    fn merge(&self, a: (A, A), b: (A, A)) -> (A, A) {
        let (low, high) = if a.0 < b.0 { (a, b) } else { (b, a) };
        (high.0, low.1 * (low.0 - high.0).exp() + high.1)
    }

    #[inline(always)]
    fn summarise(&self, block: &Block<A>) -> [(A, A); LANES] {
        let (mut peaks, mut sums) = ([-self.largest; LANES], [A::of(0.0); LANES]);
        block.for_each(
            #[inline(always)]
            |_, lane, x| peaks[lane] = if x > peaks[lane] { x } else { peaks[lane] },
        );
        peaks.iter_mut().for_each(|peak| *peak = peak.smaller(self.largest));
        block.for_each(
            #[inline(always)]
            |_, lane, x| sums[lane] = sums[lane] + (x - peaks[lane]).exp(),
        );
        std::array::from_fn(|lane| (peaks[lane], sums[lane]))
    }

    #[inline(always)]
    fn finish(&self, (peak, sum): (A, A)) -> (A, A) {
        (peak + sum.ln(), peak)
    }
}
