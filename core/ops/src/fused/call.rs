//! The arguments of each op, and a call as every backend sees it.

use gemcut_runtime::{Args, DType, Dims, Error, Layout, Memory, Planner, Result, TensorArg, Walk, arguments};

arguments! {
    pub(super) struct SiluArgs<'a> { input: TensorArg<'a> }
    pub(super) struct SiluBackwardArgs<'a> { grad_out: TensorArg<'a>, input: TensorArg<'a> }
    pub(super) struct RotaryArgs<'a> { input: TensorArg<'a>, cos: TensorArg<'a>, sin: TensorArg<'a> }
    pub(super) struct RotaryBackwardArgs<'a> { grad_out: TensorArg<'a>, cos: TensorArg<'a>, sin: TensorArg<'a> }
}

/// An op. As in `halves.cu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Formula {
    SiluAndMul,
    SiluAndMulBackward,
    Rotary,
    RotaryBackward,
}

impl Formula {
    pub(super) const ALL: [Self; 4] = [Self::SiluAndMul, Self::SiluAndMulBackward, Self::Rotary, Self::RotaryBackward];

    pub(super) fn name(self) -> &'static str {
        ["silu_and_mul", "silu_and_mul_backward", "rotary_embedding", "rotary_embedding_backward"][self as usize]
    }

    /// The `a`, `b` and `c` of `halves.cu`. The first stands in for any that the op lacks.
    pub(super) fn operands(self, args: &Args) -> [TensorArg<'_>; 3] {
        match self {
            Self::SiluAndMul => [args.read::<SiluArgs>().input; 3],
            Self::SiluAndMulBackward => {
                let SiluBackwardArgs { grad_out, input } = args.read();
                [grad_out, input, grad_out]
            }
            Self::Rotary => {
                let RotaryArgs { input, cos, sin } = args.read();
                [input, cos, sin]
            }
            Self::RotaryBackward => {
                let RotaryBackwardArgs { grad_out, cos, sin } = args.read();
                [grad_out, cos, sin]
            }
        }
    }

    /// The argument that is split in halves.
    pub(super) fn split(self, args: &Args) -> TensorArg<'_> {
        let [a, b, _] = self.operands(args);
        if self == Self::SiluAndMulBackward { b } else { a }
    }
}

/// A checked call. Its tensors are the formula's three operands, and then the output.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Halves {
    pub formula: Formula,
    pub tensors: [(Memory, DType); 4],
    /// Over the first halves.
    pub walk: Walk<4>,
    /// The elements from each tensor's first half to its second, or 0 if it is only a half wide.
    pub half_strides: [isize; 4],
}

impl Halves {
    /// From a checked call.
    pub fn new(planner: &Planner<'_>) -> Result<Self> {
        let formula = Formula::ALL.into_iter().find(|formula| formula.name() == planner.op);
        let formula = formula.ok_or_else(|| Error::unsupported("it does not pair halves"))?;
        let tensors = Self::tensors(formula, planner);
        let out = &planner.outputs[0];
        let last = out.rank() - 1;
        let half = out.shape()[last] / if formula == Formula::SiluAndMul { 1 } else { 2 };
        let strides: [Dims<isize>; 4] = tensors.map(|(_, layout)| layout.broadcast_strides(layout.rank(), out.rank()));
        let size = |dim: usize| if dim == last { half } else { out.shape()[dim] };
        let walk =
            Walk::new(out.order().into_iter().map(|dim| (size(dim), strides.each_ref().map(|strides| strides[dim]))));
        let has_both_halves = |tensor: usize| tensors[tensor].1.shape().last() == Some(&(2 * half));
        let half_strides =
            std::array::from_fn(
                |tensor| if has_both_halves(tensor) { half as isize * strides[tensor][last] } else { 0 },
            );
        Ok(Self { formula, tensors: tensors.map(|(memory, layout)| (memory, layout.dtype())), walk, half_strides })
    }

    pub(super) fn tensors<'a>(formula: Formula, planner: &Planner<'a>) -> [(Memory, &'a Layout); 4] {
        let [a, b, c] = formula.operands(planner.args).map(|operand| (operand.memory(), operand.layout));
        [a, b, c, (Memory::Output(0), &planner.outputs[0])]
    }
}
