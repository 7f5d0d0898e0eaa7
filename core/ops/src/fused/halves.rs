//! A call as every backend sees it, and its portable kernel.

use gemcut_runtime::{DType, Dims, Error, Layout, Memory, Planner, Result, Walk};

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
}

/// Three arguments, of which the first stands in for any that the op lacks, and then the output.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Halves {
    pub formula: Formula,
    pub tensors: [(Memory, DType); 4],
    /// Over the first halves.
    pub walk: Walk<4>,
    /// The elements from each tensor's first half to its second, or 0 if it is only a half wide.
    pub apart: [isize; 4],
}

impl Halves {
    /// From a checked call.
    pub fn new(planner: &Planner<'_>) -> Result<Self> {
        let formula = Formula::ALL.into_iter().find(|formula| formula.name() == planner.op);
        let formula = formula.ok_or_else(|| Error::unsupported("it does not pair halves"))?;
        let (tensors, out) = (Self::tensors(planner), &planner.outputs[0]);
        let last = out.rank() - 1;
        let half = out.shape()[last] / if formula == Formula::SiluAndMul { 1 } else { 2 };
        let strides: [Dims<isize>; 4] = tensors.map(|(_, layout)| layout.broadcast_strides(layout.rank(), out.rank()));
        let size = |dim: usize| if dim == last { half } else { out.shape()[dim] };
        let walk =
            Walk::new(out.order().into_iter().map(|dim| (size(dim), strides.each_ref().map(|strides| strides[dim]))));
        let is_whole = |tensor: usize| tensors[tensor].1.shape().last() == Some(&(2 * half));
        let apart =
            std::array::from_fn(|tensor| if is_whole(tensor) { half as isize * strides[tensor][last] } else { 0 });
        Ok(Self { formula, tensors: tensors.map(|(memory, layout)| (memory, layout.dtype())), walk, apart })
    }

    fn tensors<'a>(planner: &Planner<'a>) -> [(Memory, &'a Layout); 4] {
        let [a, b, c] = [0, 1, 2].map(|position| if planner.args.has(position) { position } else { 0 });
        let input = |position| (Memory::Input(position), planner.args.tensor(position));
        [input(a), input(b), input(c), (Memory::Output(0), &planner.outputs[0])]
    }
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (Halves { formula, walk, apart, .. }, tensors) = (Halves::new(planner)?, Halves::tensors(planner));
    let (count, dtype) = (walk.count(), planner.outputs[0].dtype());
    let full = 16 / dtype.size();
    let takes_vectors = |tensor: usize| {
        tensors[tensor].1.alignment() == 16 && walk.is_vectorizable(tensor, full) && apart[tensor] % full as isize == 0
    };
    let vector_width = if count % full == 0 && (0..4).all(takes_vectors) { full } else { 1 };
    let [block, items] = planner.choose("halves", &[("N", count), ("VEC", vector_width)], ["BLOCK", "ITEMS"])?;

    let mut kernel = planner.kernel("halves", &[include_str!("kernels/halves.cu")]);
    kernel.alias("T", dtype.accumulator()).alias("Out", dtype).constant("FORMULA", formula as usize);
    kernel.constant("VEC", vector_width).constant("ITEMS", items).writes("out", dtype, Memory::Output(0));
    for (name, (memory, layout)) in ["a", "b", "c"].into_iter().zip(tensors) {
        kernel.alias(&[name, "_stored"].concat(), layout.dtype()).reads(name, layout.dtype(), memory);
    }
    for (name, apart) in ["a_apart", "b_apart", "c_apart", "out_apart"].into_iter().zip(apart) {
        kernel.stride(name, apart);
    }
    let usual_rank = if matches!(formula, Formula::Rotary | Formula::RotaryBackward) { 4 } else { 2 };
    kernel.size("count", count).walk("walk", &walk.padded(usual_rank));
    // SAFETY: the threads cover `count` pairs and stop there, and vectors are used only where they are aligned.
    unsafe { planner.launch(kernel, count.div_ceil(block * items * vector_width), block) }
}
