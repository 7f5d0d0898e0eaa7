//! The tensors and numbers that a planner hands to other ops. They name memory, and hold no address.

use std::ops::Range;

use crate::call::value::Value;
use crate::types::error::{Error, Result};
use crate::types::layout::{Dims, Layout};

/// How deeply one planner's loops may nest.
pub(crate) const MAX_LOOPS: usize = gemcut_abi::GEMCUT_MAX_LOOPS;

/// Memory whose address is known only when the plan runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Memory {
    /// The tensor argument at this position.
    Input(usize),
    /// The output at this position.
    Output(usize),
    /// From [`Planner::workspace`](crate::Planner::workspace).
    #[non_exhaustive]
    #[allow(missing_docs)]
    Workspace { offset: usize, bytes: usize },
}

/// A loop in a plan, from [`Planner::repeat`](crate::Planner::repeat).
#[derive(Clone, Copy, Debug)]
pub struct Loop(pub(crate) usize);

/// Where a tensor's first element is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    pub memory: Memory,
    /// In bytes, as `steps` are.
    pub offset: isize,
    /// How far it moves in each iteration of each loop, outermost first.
    pub steps: [isize; MAX_LOOPS],
}

/// All or part of an argument, of an output or of the workspace.
#[derive(Clone, Debug)]
pub struct TensorRef {
    pub(crate) location: Location,
    layout: Layout,
}

impl TensorRef {
    /// All of `memory`, which has this layout.
    pub(crate) fn new(memory: Memory, layout: Layout) -> Self {
        Self::at(Location { memory, offset: 0, steps: [0; MAX_LOOPS] }, layout)
    }

    pub(crate) fn at(location: Location, layout: Layout) -> Self {
        Self { location, layout }
    }

    /// Its dtype, shape, strides and alignment.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The argument, output or workspace that it is a part of.
    pub fn memory(&self) -> Memory {
        self.location.memory
    }

    /// The same memory with another shape and strides, from `offset` elements past its first.
    pub fn as_strided(&self, shape: &[usize], strides: &[isize], offset: isize) -> Result<Self> {
        let bytes = offset.saturating_mul(self.layout.dtype().size() as isize);
        let layout = Layout::new("a view", self.layout.dtype(), shape, strides)?;
        let location = Location { offset: self.location.offset.saturating_add(bytes), ..self.location };
        Ok(Self { location, layout: layout.at_address(self.layout.alignment() | bytes as usize) })
    }

    /// The elements whose index along `dim` is in `range`.
    pub fn narrow(&self, dim: usize, range: Range<usize>) -> Result<Self> {
        let mut shape = Dims::from_slice(self.layout.shape());
        if shape.get(dim).is_none_or(|&size| range.end > size) {
            return Err(Error::invalid("range", format!("{range:?} is outside dimension {dim} of {shape:?}")));
        }
        shape[dim] = range.len();
        self.as_strided(&shape, self.layout.strides(), self.layout.strides()[dim].saturating_mul(range.start as isize))
    }

    /// The same tensor in the first iteration of `of`, and `step` elements further along `dim` in each one after it.
    pub fn advancing(&self, of: Loop, dim: usize, step: usize) -> Self {
        let stride = self.layout.strides()[dim].saturating_mul(self.layout.dtype().size() as isize);
        let bytes = stride.saturating_mul(step as isize);
        let mut location = self.location;
        location.steps[of.0] = location.steps[of.0].saturating_add(bytes);
        Self { location, layout: self.layout.clone().at_address(self.layout.alignment() | bytes as usize) }
    }

    /// The bytes that it touches in loops of so many iterations, counted from the start of its memory. There are none
    /// if it moves with a loop that is not among them.
    pub(crate) fn reach(&self, loops: &[usize]) -> Option<Range<i128>> {
        let Location { offset, steps, .. } = self.location;
        let (mut start, mut end) = (self.layout.extent().start as i128, self.layout.extent().end as i128);
        for (depth, step) in steps.into_iter().enumerate().filter(|(_, step)| *step != 0) {
            let travel = step as i128 * (*loops.get(depth)? as i128 - 1);
            (start, end) = (start + travel.min(0), end + travel.max(0));
        }
        Some(start + offset as i128..end + offset as i128)
    }
}

/// One argument of an op that a planner calls.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum OpArg<'a> {
    /// A tensor.
    Tensor(TensorRef),
    /// Anything else that is known while planning.
    Value(Value<'a>),
    /// The planned call's own argument at this position, which may be one that is read when the plan runs.
    Forward(usize),
    /// The integer `start` in the first iteration of a loop, and `step` more in each one after it.
    #[allow(missing_docs)]
    Counter { of: Loop, start: i64, step: i64 },
}

impl From<&TensorRef> for OpArg<'_> {
    fn from(tensor: &TensorRef) -> Self {
        Self::Tensor(tensor.clone())
    }
}

impl<'a, T: Into<Value<'a>>> From<T> for OpArg<'a> {
    fn from(value: T) -> Self {
        Self::Value(value.into())
    }
}
