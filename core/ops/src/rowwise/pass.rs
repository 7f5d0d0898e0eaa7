//! One sweep over the rows of a call, as every backend sees it.

use std::ops::Range;

use gemcut_runtime::{DType, Dims, Layout, Memory, TensorArg, Walk};

/// What is computed for each row. `x` is [`Slot::Input`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Formula {
    Softmax,
    /// A row of nothing but minus infinity gives zeros.
    SafeSoftmax,
    LogSoftmax,
    /// `x` is the result, and `Other` is its gradient.
    SoftmaxBackward,
    LogSoftmaxBackward,
    /// `First` is the mean, and `Second` is rstd.
    LayerNorm,
    /// Of `x` plus `Other`, which is `Sum`. `Second` is rstd.
    RmsNorm,
    /// The gradient of `x` plus `Addend`, given the result's in `Other`. With no `Mean` it is that of the RMS norm, and
    /// with no `Rstd` either, that is computed and goes in `Second`.
    NormBackward,
    /// `First` is the sum of `Other * (x - Addend) * Weight`, and `Second` is the sum of `Other`.
    AffineBackward,
}

/// The part that a tensor plays. As in `slots.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
#[allow(missing_docs)]
pub enum Slot {
    // Read for each element.
    Input,
    Other,
    Weight,
    Addend,
    // Read for each row.
    Mean,
    Rstd,
    // Written for each element.
    Out,
    Sum,
    // Written for each row.
    First,
    Second,
}

/// How many slots there are.
pub const SLOTS: usize = Slot::Second as usize + 1;

/// A formula and its tensors. The offset of an element is that of its row plus that of its column.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Pass {
    pub formula: Formula,
    pub eps: f64,
    /// The type of the arithmetic.
    pub compute: DType,
    /// By slot.
    pub tensors: [Option<(Memory, Layout)>; SLOTS],
    pub rows: Walk<SLOTS>,
    pub columns: Walk<SLOTS>,
}

impl Pass {
    /// Whether it sums squares that may overflow or underflow. No square of an f16 can.
    pub(super) fn needs_rescaling(&self) -> bool {
        let dtype = |slot: Slot| self.tensors[slot as usize].as_ref().map(|tensor| tensor.1.dtype());
        let sums_squares = match self.formula {
            Formula::LayerNorm | Formula::RmsNorm => true,
            Formula::NormBackward => dtype(Slot::Rstd).is_none(),
            _ => false,
        };
        sums_squares && dtype(Slot::Input) != Some(DType::F16)
    }
}

/// A pass whose slots are being filled. Each tensor must broadcast to the input.
pub(super) struct Slots<'a> {
    input: &'a Layout,
    outputs: &'a [Layout],
    tensors: [Option<(Memory, Layout)>; SLOTS],
}

impl<'a> Slots<'a> {
    pub(super) fn new(input: TensorArg<'a>, outputs: &'a [Layout]) -> Self {
        Self { input: input.layout, outputs, tensors: Default::default() }.reads(Slot::Input, input)
    }

    pub(super) fn with(mut self, slot: Slot, memory: Memory, layout: &Layout) -> Self {
        self.tensors[slot as usize] = Some((memory, layout.clone()));
        self
    }

    /// The slot stays empty if the argument was left out.
    pub(super) fn reads(self, slot: Slot, arg: impl Into<Option<TensorArg<'a>>>) -> Self {
        let Some(arg) = arg.into() else { return self };
        self.with(slot, arg.memory(), arg.layout)
    }

    /// The slot stays empty if the op has no such output, or it has no elements.
    pub(super) fn writes(self, slot: Slot, output: usize) -> Self {
        let Some(layout) = self.outputs.get(output).filter(|layout| layout.numel() > 0) else { return self };
        self.with(slot, Memory::Output(output), layout)
    }

    /// A row spans `dims`. There is no pass if there is nothing to write.
    pub(super) fn pass(self, formula: Formula, dims: Range<usize>, eps: f64) -> Option<Pass> {
        let Self { input, tensors, .. } = self;
        if tensors[Slot::Out as usize..].iter().all(Option::is_none) {
            return None;
        }
        let strides = tensors.each_ref().map(|tensor| match tensor {
            Some((_, layout)) => layout.broadcast_strides(layout.rank(), input.rank()),
            None => Dims::from_elem(0, input.rank()),
        });
        let walk = |within: bool| {
            let order = input.order().into_iter().filter(|dim| dims.contains(dim) == within);
            Walk::new(order.map(|dim| (input.shape()[dim], strides.each_ref().map(|strides| strides[dim]))))
        };
        Some(Pass {
            formula,
            eps,
            compute: input.dtype().accumulator(),
            rows: walk(false),
            columns: walk(true),
            tensors,
        })
    }
}
