//! Plans the portable kernel.

use gemcut_runtime::{Memory, Planner, Result};

use super::call::{Formula, Halves};
use crate::common::vector;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let Halves { formula, walk, half_strides, .. } = Halves::new(planner)?;
    let tensors = Halves::tensors(formula, planner);
    let count = walk.count();
    let dtype = planner.outputs[0].dtype();
    let full = vector::full_width(dtype);
    let takes_vectors = |slot: usize| {
        vector::is_vectorizable(tensors[slot].1, &walk, slot, full) && half_strides[slot] % full as isize == 0
    };
    let vector_width = if count % full == 0 && (0..4).all(takes_vectors) { full } else { 1 };
    let [block, items] = planner.choose("halves", &[("N", count), ("VEC", vector_width)], ["BLOCK", "ITEMS"])?;

    let mut kernel = planner.kernel("halves", &[include_str!("kernels/halves.cu")]);
    kernel.alias("T", dtype.accumulator()).alias("Out", dtype).constant("FORMULA", formula as usize);
    kernel.constant("VEC", vector_width).constant("ITEMS", items).writes("out", dtype, Memory::Output(0));
    for (name, (memory, layout)) in ["a", "b", "c"].into_iter().zip(tensors) {
        kernel.alias(&[name, "_stored"].concat(), layout.dtype()).reads(name, layout.dtype(), memory);
    }
    for (name, stride) in ["a", "b", "c", "out"].into_iter().zip(half_strides) {
        kernel.stride(&[name, "_half_stride"].concat(), stride);
    }
    let usual_rank = if matches!(formula, Formula::Rotary | Formula::RotaryBackward) { 4 } else { 2 };
    kernel.size("count", count).walk("walk", &walk.padded(usual_rank));
    // SAFETY: the threads cover `count` pairs and stop there, and vectors are used only where they are aligned.
    unsafe { planner.launch(kernel, count.div_ceil(block * items * vector_width), block) }
}
