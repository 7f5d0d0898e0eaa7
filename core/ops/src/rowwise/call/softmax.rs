//! Calls of `softmax`, `safe_softmax`, `log_softmax` and their gradients.

use std::ops::Range;

use gemcut_runtime::{DType, Layout, Result, TensorArg, arguments, wrap_dim};

use super::checks::same_or_accumulator;
use crate::common::{require_float, require_like};
use crate::rowwise::pass::{Formula, Pass, Slot, Slots};

arguments! {
    pub(crate) struct SoftmaxArgs<'a> {
        input: TensorArg<'a>,
        dim: i64,
        dtype: Option<DType>,
    }

    pub(crate) struct SoftmaxBackwardArgs<'a> {
        grad_output: TensorArg<'a>,
        output: TensorArg<'a>,
        dim: i64,
        input_dtype: Option<DType>,
    }
}

/// The dimensions that a row spans. A 0-d tensor is one row of one element.
fn span(tensor: &Layout, dim: i64) -> Result<Range<usize>> {
    let dim = wrap_dim("dim", dim, tensor.rank().max(1))?;
    Ok(dim..tensor.rank().min(dim + 1))
}

pub(crate) struct Softmax<'a> {
    pub formula: Formula,
    pub input: TensorArg<'a>,
    pub dims: Range<usize>,
    dtype: DType,
}

impl<'a> Softmax<'a> {
    pub(crate) fn new(formula: Formula, args: SoftmaxArgs<'a>) -> Result<Self> {
        let SoftmaxArgs { input, dim, dtype } = args;
        require_float("input", input.dtype())?;
        let dims = span(&input, dim)?;
        let dtype = same_or_accumulator("dtype", dtype.unwrap_or(input.dtype()), input.dtype())?;
        Ok(Self { formula, input, dims, dtype })
    }

    pub(super) fn outputs(&self) -> Result<Vec<Layout>> {
        Ok(vec![Layout::contiguous("out", self.dtype, self.input.shape())?])
    }

    pub(super) fn pass(&self, outputs: &[Layout]) -> Option<Pass> {
        Slots::new(self.input, outputs).writes(Slot::Out, 0).pass(self.formula, self.dims.clone(), 0.0)
    }
}

pub(crate) struct SoftmaxBackward<'a> {
    pub formula: Formula,
    pub grad: TensorArg<'a>,
    pub output: TensorArg<'a>,
    pub dims: Range<usize>,
    dtype: DType,
}

impl<'a> SoftmaxBackward<'a> {
    pub(crate) fn new(formula: Formula, args: SoftmaxBackwardArgs<'a>) -> Result<Self> {
        let SoftmaxBackwardArgs { grad_output: grad, output, dim, input_dtype } = args;
        require_float("output", output.dtype())?;
        require_like(grad.name, &grad, output.dtype(), output.shape())?;
        let dims = span(&output, dim)?;
        let dtype = input_dtype.unwrap_or(output.dtype());
        require_float("input_dtype", dtype)?;
        same_or_accumulator("output", output.dtype(), dtype)?;
        Ok(Self { formula, grad, output, dims, dtype })
    }

    pub(super) fn outputs(&self) -> Result<Vec<Layout>> {
        Ok(vec![Layout::contiguous("grad_input", self.dtype, self.output.shape())?])
    }

    pub(super) fn pass(&self, outputs: &[Layout]) -> Option<Pass> {
        let slots = Slots::new(self.output, outputs).reads(Slot::Other, self.grad).writes(Slot::Out, 0);
        slots.pass(self.formula, self.dims.clone(), 0.0)
    }
}
