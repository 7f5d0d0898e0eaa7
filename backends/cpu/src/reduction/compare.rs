//! Reductions that keep an extreme with its position, or both extremes.

use super::method::{Block, LANES, Method, Number};

/// The first of the largest or smallest elements, or the first NaN.
pub(super) struct Position<A, const LARGEST: bool> {
    pub worst: A,
}

impl<A: Number, const LARGEST: bool> Position<A, LARGEST> {
    #[inline(always)]
    fn beats(a: A, b: A) -> bool {
        let is_no_better = if LARGEST { a <= b } else { a >= b };
        !is_no_better & !b.is_nan()
    }
}

impl<A: Number, const LARGEST: bool> Method for Position<A, LARGEST> {
    type Value = A;
    type Other = i64;
    type State = (A, i64);

    fn identity(&self) -> (A, i64) {
        (self.worst, i64::MAX)
    }

    #[inline(always)]
    fn merge(&self, a: (A, i64), b: (A, i64)) -> (A, i64) {
        std::hint::select_unpredictable(Self::beats(b.0, a.0) | (!Self::beats(a.0, b.0) & (b.1 < a.1)), b, a)
    }

    #[inline(always)]
    fn summarise(&self, block: &Block<A>) -> [(A, i64); LANES] {
        let (mut best, mut rows) = (*block.row(0), [0_u32; LANES]);
        block.for_each(
            #[inline(always)]
            |row, lane, x| {
                (best[lane], rows[lane]) =
                    if Self::beats(x, best[lane]) { (x, row as u32) } else { (best[lane], rows[lane]) };
            },
        );
        std::array::from_fn(|lane| (best[lane], block.position_of(rows[lane] as usize, lane) as i64))
    }

    #[inline(always)]
    fn finish(&self, state: (A, i64)) -> (A, i64) {
        state
    }
}

pub(super) struct Range<A> {
    pub lowest: A,
    pub highest: A,
}

impl<A: Number> Method for Range<A> {
    type Value = A;
    type Other = A;
    type State = (A, A);

    fn identity(&self) -> (A, A) {
        (self.highest, self.lowest)
    }

    #[inline(always)]
    fn merge(&self, a: (A, A), b: (A, A)) -> (A, A) {
        (a.0.smaller(b.0), a.1.larger(b.1))
    }

    #[inline(always)]
    fn summarise(&self, block: &Block<A>) -> [(A, A); LANES] {
        let (mut least, mut most) = (*block.row(0), *block.row(0));
        block.for_each(
            #[inline(always)]
            |_, lane, x| (least[lane], most[lane]) = self.merge((least[lane], most[lane]), (x, x)),
        );
        std::array::from_fn(|lane| (least[lane], most[lane]))
    }

    #[inline(always)]
    fn finish(&self, state: (A, A)) -> (A, A) {
        state
    }
}
