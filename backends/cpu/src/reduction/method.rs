//! What a way of reducing must provide, and the numbers that it works on.

use std::ops::{Add, Div, Mul, Neg, RangeInclusive, Sub};

use fearless_simd::dispatch;
use gemcut_expression::math_f32;
use gemcut_runtime::Element;

use crate::simd::LEVEL;

/// Several vectors, so that no addition waits for the one before.
pub(super) const LANES: usize = 32;

/// One or more rows of `LANES` values.
#[derive(Clone, Copy)]
pub(super) struct Block<A> {
    data: *const A,
    pitch: isize,
    pub rows: usize,
    /// The position of the first value among its result's elements.
    pub position: usize,
    /// Whether all lanes belong to one result, rather than each to its own.
    is_along: bool,
}

impl<A: Copy> Block<A> {
    /// # Safety
    /// `data` holds `rows` rows, `pitch` values apart, for as long as the block is used.
    pub(super) unsafe fn new(data: *const A, pitch: isize, rows: usize, position: usize, is_along: bool) -> Self {
        Self { data, pitch, rows, position, is_along }
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[A; LANES] {
        assert!(row < self.rows);
        // SAFETY: the maker of the block vouched for this row.
        unsafe { &*self.data.offset(row as isize * self.pitch).cast() }
    }

    /// Calls `visit(row, lane, value)` for each value, row by row.
    #[inline(always)]
    pub(super) fn for_each(&self, mut visit: impl FnMut(usize, usize, A)) {
        for row in 0..self.rows {
            for (lane, &value) in self.row(row).iter().enumerate() {
                visit(row, lane, value);
            }
        }
    }

    #[inline(always)]
    pub(super) fn position_of(&self, row: usize, lane: usize) -> usize {
        self.position + if self.is_along { row * LANES + lane } else { row }
    }
}

pub(super) trait Method: Send + Sync + 'static {
    type Value: Number;
    /// The type of a second output, or of an index.
    type Other: Element;
    type State: Copy + Send + Sync;

    fn identity(&self) -> Self::State;
    fn merge(&self, a: Self::State, b: Self::State) -> Self::State;
    /// The state of each lane of `block`.
    fn summarise(&self, block: &Block<Self::Value>) -> [Self::State; LANES];
    fn finish(&self, state: Self::State) -> (Self::Value, Self::Other);

    /// For a method that may need rescaling: the state's sum of powers.
    fn size(&self, _state: Self::State) -> f64 {
        1.0
    }

    /// Likewise: the results, where `state` is of the elements divided by `scale`.
    fn finish_scaled(&self, state: Self::State, _scale: Self::Value) -> (Self::Value, Self::Other) {
        self.finish(state)
    }
}

/// A method's loops, compiled for each SIMD level. They are called indirectly, so that their callers are compiled once.
pub(super) trait Loops<Value, Other, State>: Send + Sync {
    /// Merges the first `lanes` lanes of `block` into `states`.
    fn absorb(&self, states: &mut [State; LANES], block: &Block<Value>, lanes: usize);
    fn merge_lanes(&self, states: &mut [State; LANES]) -> State;
    fn merge_two(&self, a: State, b: State) -> State;
    fn finish_all(&self, states: &[State], values: &mut [Value], others: &mut [Other]);
    /// The position of the first of `states` whose size is not in `safe`.
    fn first_out_of_range(&self, states: &[State], safe: &RangeInclusive<f64>) -> Option<usize>;
    fn finish_rescaled(&self, state: State, scale: Value) -> (Value, Other);
}

impl<M: Method> Loops<M::Value, M::Other, M::State> for M {
    fn absorb(&self, states: &mut [M::State; LANES], block: &Block<M::Value>, lanes: usize) {
        dispatch!(*LEVEL, _ => {
            let new = self.summarise(block);
            for lane in 0..LANES {
                let merged = self.merge(states[lane], new[lane]);
                states[lane] = if lane < lanes { merged } else { states[lane] };
            }
        })
    }

    fn merge_lanes(&self, states: &mut [M::State; LANES]) -> M::State {
        dispatch!(*LEVEL, _ => {
            for level in (0..LANES.ilog2()).rev() {
                for lane in 0..1 << level {
                    states[lane] = self.merge(states[lane], states[lane + (1 << level)]);
                }
            }
            states[0]
        })
    }

    fn merge_two(&self, a: M::State, b: M::State) -> M::State {
        self.merge(a, b)
    }

    fn finish_all(&self, states: &[M::State], values: &mut [M::Value], others: &mut [M::Other]) {
        for ((&state, value), other) in states.iter().zip(values).zip(others) {
            (*value, *other) = self.finish(state);
        }
    }

    fn first_out_of_range(&self, states: &[M::State], safe: &RangeInclusive<f64>) -> Option<usize> {
        states.iter().position(|&state| !safe.contains(&self.size(state)))
    }

    fn finish_rescaled(&self, state: M::State, scale: M::Value) -> (M::Value, M::Other) {
        self.finish_scaled(state, scale)
    }
}

pub(super) trait Number: Element + PartialOrd {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn is_nan(self) -> bool;

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if (self > other) | self.is_nan() { self } else { other }
    }

    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if (self < other) | self.is_nan() { self } else { other }
    }
}

pub(super) trait Real:
    Number + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    const LARGEST: Self;

    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn exp(self) -> Self;
    fn ln(self) -> Self;
    fn powf(self, exponent: Self) -> Self;

    #[inline(always)]
    fn of(value: f64) -> Self {
        Self::from_scalar(value.into())
    }

    #[inline(always)]
    fn nan_to_zero(self) -> Self {
        if self.is_nan() { Self::default() } else { self }
    }
}

macro_rules! implement {
    ($trait:ident for $type:ty { $($constant:item)? } $($name:ident($($arg:ident),*) -> $result:ty = $function:expr;)*) => {
        impl $trait for $type {
            $($constant)?
            $(#[inline(always)] fn $name(self $(, $arg: Self)*) -> $result { $function(self $(, $arg)*) })*
        }
    };
}

macro_rules! numbers {
    (integers $($integer:ty),*; floats $($float:ty: $exp:expr),*) => {
        $(implement! { Number for $integer {}
            plus(other) -> Self = Self::wrapping_add;
            times(other) -> Self = Self::wrapping_mul;
            is_nan() -> bool = |_| false;
        })*
        $(implement! { Number for $float {}
            plus(other) -> Self = Self::add;
            times(other) -> Self = Self::mul;
            is_nan() -> bool = <$float>::is_nan;
        }
        implement! { Real for $float { const LARGEST: Self = Self::MAX; }
            abs() -> Self = <$float>::abs;
            sqrt() -> Self = <$float>::sqrt;
            exp() -> Self = $exp;
            ln() -> Self = <$float>::ln;
            powf(exponent) -> Self = <$float>::powf;
        })*
    };
}

numbers!(integers u8, i64; floats f32: math_f32::exp, f64: f64::exp);
