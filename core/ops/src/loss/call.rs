//! The arguments of both ops, and a checked call as every backend sees it.

use gemcut_runtime::{DType, Error, Layout, Memory, Result, TensorArg, arguments};

use crate::common::{require_float, require_like};
use crate::indexing::Subscript;

arguments! {
    pub struct ForwardArgs<'a> {
        input: TensorArg<'a>,
        target: TensorArg<'a>,
        weight: Option<TensorArg<'a>>,
        reduction: i64 = 1,
        ignore_index: i64 = -100,
    }

    pub struct BackwardArgs<'a> {
        grad_output: TensorArg<'a>,
        input: TensorArg<'a>,
        target: TensorArg<'a>,
        weight: Option<TensorArg<'a>>,
        reduction: i64 = 1,
        ignore_index: i64 = -100,
        total_weight: TensorArg<'a>,
    }
}

impl<'a> BackwardArgs<'a> {
    /// Those that the forward call had too.
    pub fn forward(self) -> ForwardArgs<'a> {
        let Self { input, target, weight, reduction, ignore_index, .. } = self;
        ForwardArgs { input, target, weight, reduction, ignore_index }
    }
}

/// In PyTorch's numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Reduction {
    None,
    Mean,
    Sum,
}

/// What both directions know of a checked call. A vector of scores counts as one row.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Loss {
    pub dtype: DType,
    pub rows: usize,
    /// Its size is the number of classes.
    pub target: Subscript,
    pub target_stride: isize,
    /// Its memory and its stride.
    pub weight: Option<(Memory, isize)>,
    /// Never [`Reduction::None`] for a vector.
    pub reduction: Reduction,
    pub ignored: i64,
}

impl Loss {
    /// Checks a call.
    pub fn new(args: ForwardArgs<'_>) -> Result<Self> {
        let ForwardArgs { input, target, weight, reduction, ignore_index } = args;
        require_float("input", input.dtype())?;
        let (batch, classes) = match input.shape() {
            [batch @ .., classes] if batch.len() < 2 => (batch, *classes),
            shape => return Err(Error::invalid("input", format!("must be a vector or a matrix, got {shape:?}"))),
        };
        if target.shape() != batch {
            return Err(Error::invalid("target", format!("must have the shape {batch:?}, got {:?}", target.shape())));
        }

        weight.map_or(Ok(()), |weight| require_like("weight", &weight, input.dtype(), &[classes]))?;
        let reduction = match reduction {
            0 if !batch.is_empty() => Reduction::None,
            1 => Reduction::Mean,
            0 | 2 => Reduction::Sum,
            other => {
                return Err(Error::invalid("reduction", format!("must be 0 (none), 1 (mean) or 2 (sum), got {other}")));
            }
        };
        Ok(Self {
            dtype: input.dtype(),
            rows: target.numel(),
            target: Subscript::new(target, classes)?,
            target_stride: Self::strides(&target)[1],
            weight: weight.map(|weight| (weight.memory(), weight.strides()[0])),
            reduction,
            ignored: ignore_index,
        })
    }

    /// The last two strides of `layout`, with 0 for those that it lacks.
    pub fn strides(layout: &Layout) -> [isize; 2] {
        [2, 1].map(|back| layout.rank().checked_sub(back).map_or(0, |dim| layout.strides()[dim]))
    }

    /// That of the loss.
    pub(super) fn shape(&self) -> &[usize] {
        if self.reduction == Reduction::None { std::slice::from_ref(&self.rows) } else { &[] }
    }
}
