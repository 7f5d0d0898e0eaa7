//! What an op's reference reads, and what it answers.

use crate::call::args::{Arg, Args};
use crate::types::dtype::with_element;
use crate::types::dtype::{DType, Element, Scalar};
use crate::types::layout::{Dims, Layout};

/// Gives the right value of output `.0` at index `.1`.
pub type Reference<'a> = Box<dyn Fn(usize, &[usize]) -> Expected + Sync + 'a>;

/// The right value of one element, and how far from it an implementation may be.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Expected {
    /// Before it is rounded to the output's dtype.
    pub value: Scalar,
    /// Absolute, and also before that rounding.
    pub tolerance: f64,
}

impl Expected {
    /// This very value, rounded to the output's dtype.
    pub fn exactly(value: Scalar) -> Self {
        Self { value, tolerance: 0.0 }
    }

    /// Whatever a number within `tolerance` of `value` rounds to.
    pub fn within(value: f64, tolerance: f64) -> Self {
        Self { value: value.into(), tolerance }
    }

    /// Whether `actual`, an element of `dtype`, is right. NaN matches only NaN.
    pub fn admits(self, actual: Scalar, dtype: DType) -> bool {
        let (Scalar::Float(rounded), Scalar::Float(actual)) = (dtype.round(self.value), actual) else {
            return dtype.round(self.value) == actual;
        };
        let value = self.value.to_f64();
        if !value.is_finite() || self.tolerance == 0.0 {
            return rounded.to_bits() == actual.to_bits() || (rounded.is_nan() && actual.is_nan());
        }
        let [low, high] = [-self.tolerance, self.tolerance].map(|error| dtype.round((value + error).into()).to_f64());
        (low..=high).contains(&actual)
    }
}

/// A tensor on the host, read one element at a time.
#[derive(Clone, Debug)]
pub struct Sample {
    layout: Layout,
    bytes: Vec<u8>,
    first: usize,
}

impl Sample {
    /// The tensor whose first element is `first` bytes into `bytes`.
    #[doc(hidden)]
    pub fn new(layout: Layout, bytes: Vec<u8>, first: usize) -> Self {
        Self { layout, bytes, first }
    }

    /// All of the memory that it was made from.
    #[doc(hidden)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its dtype, shape and strides.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The element at `index`.
    pub fn at(&self, index: &[usize]) -> Scalar {
        let size = self.layout.dtype().size();
        let start = self.first.wrapping_add_signed(self.layout.offset(index) * size as isize);
        let element = &self.bytes[start..start + size];
        // SAFETY: `element` holds exactly one element.
        with_element!(self.layout.dtype(), T => unsafe { T::read(element.as_ptr()) }.to_scalar())
    }

    /// The element at `index` of a shape that this broadcasts to, as an f64.
    #[doc(hidden)]
    pub fn broadcast_at(&self, index: &[usize]) -> f64 {
        self.broadcast(index).to_f64()
    }

    /// The element at `index` of a shape that this broadcasts to.
    pub fn broadcast(&self, index: &[usize]) -> Scalar {
        let own = index[index.len() - self.layout.rank()..].iter().zip(self.layout.shape());
        self.at(&own.map(|(&i, &size)| if size == 1 { 0 } else { i }).collect::<Dims>())
    }
}

/// A call's arguments with their data.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Inputs {
    /// Every argument.
    pub args: Args,
    /// The tensors among them, in order.
    pub tensors: Vec<Sample>,
    /// The numbers that are read at run time, in order.
    pub scalars: Vec<Scalar>,
    /// The generator's seed and offset.
    pub generator: (u64, u64),
    /// The position among the arguments of each of `scalars`.
    #[doc(hidden)]
    pub scalar_positions: Vec<usize>,
}

impl Inputs {
    /// The tensor that is argument `position`, if it is one.
    pub fn tensor(&self, position: usize) -> Option<&Sample> {
        let is_tensor = |arg: &&Arg| matches!(arg, Arg::Tensor(_));
        self.args.iter().nth(position).filter(is_tensor)?;
        self.tensors.get(self.args.iter().take(position).filter(is_tensor).count())
    }

    /// The run-time number that is argument `position`, if it is one.
    pub fn scalar(&self, position: usize) -> Option<Scalar> {
        Some(self.scalars[self.scalar_positions.iter().position(|&known| known == position)?])
    }
}
