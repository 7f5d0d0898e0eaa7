//! Reductions that keep one value.

use super::method::{Block, LANES, Method, Number};

pub(super) struct Fold<A, Transform, Combine, Finish> {
    pub identity: A,
    pub transform: Transform,
    pub combine: Combine,
    pub finish: Finish,
}

impl<A: Number, Transform, Combine, Finish> Method for Fold<A, Transform, Combine, Finish>
where
    Transform: Fn(A) -> A + Send + Sync + 'static,
    Combine: Fn(A, A) -> A + Send + Sync + 'static,
    Finish: Fn(A) -> A + Send + Sync + 'static,
{
    type Value = A;
    type Other = A;
    type State = A;

    fn identity(&self) -> A {
        self.identity
    }

    #[inline(always)]
    fn merge(&self, a: A, b: A) -> A {
        (self.combine)(a, b)
    }

    #[inline(always)]
    fn summarise(&self, block: &Block<A>) -> [A; LANES] {
        let mut states = [self.identity; LANES];
        block.for_each(
            #[inline(always)]
            |_, lane, x| states[lane] = self.merge(states[lane], (self.transform)(x)),
        );
        states
    }

    #[inline(always)]
    fn finish(&self, state: A) -> (A, A) {
        ((self.finish)(state), state)
    }

    fn size(&self, state: A) -> f64 {
        state.to_scalar().to_f64().abs()
    }

    fn finish_scaled(&self, state: A, scale: A) -> (A, A) {
        ((self.finish)(state).times(scale), state)
    }
}
