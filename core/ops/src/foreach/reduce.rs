//! Plans the reductions. The norm of the chunks' norms is the tensor's, so one kernel runs until each has one value.

use gemcut_runtime::{DType, Error, Kernel, Memory, Planner, Result};

use super::call::{Foreach, NormArgs};
use crate::common::lists::{self, Slot, Tiling};
use crate::common::{LANES_SOURCE, SCALED_SOURCE, vector};

/// As in `foreach_reduce.cu`.
#[derive(Clone, Copy)]
enum Method {
    Largest,
    LargestMagnitude,
    Magnitudes,
    Squares,
}

/// Some memory, and an element of it.
type Place = (Memory, usize);

pub(super) fn plan(planner: &mut Planner<'_>, op: Foreach) -> Result<()> {
    let method = match (op.inner == "vector_norm").then(|| planner.args.read::<NormArgs>().ord) {
        None => Method::Largest,
        Some(f64::INFINITY) => Method::LargestMagnitude,
        Some(1.0) => Method::Magnitudes,
        Some(2.0) => Method::Squares,
        Some(_) => return Err(Error::unsupported("the kernel has the orders 1, 2 and infinity")),
    };
    let (args, result) = (planner.args, planner.outputs[0].dtype());
    let mut dtype = args.tensors().next().map_or(result, |first| first.dtype());
    if !dtype.is_float()
        || args.tensors().any(|input| input.dtype() != dtype || !input.is_dense() || input.extent().start < 0)
    {
        return Err(Error::unsupported("the tensors are not all dense, and of one float dtype"));
    }
    let accumulator = result.accumulator();
    // Where each tensor's values are, how many, and how they are aligned.
    let described = |item| ((Memory::Input(item), 0), args.tensor(item).numel(), args.tensor(item).alignment());
    let mut values: Vec<(Place, usize, usize)> = op.items(args).map(described).collect();
    loop {
        let width = vector::compute_width([dtype]);
        let tiling = Tiling::choose(planner, "foreach_reduce", [values.iter().map(|value| value.1).sum(), 1, width])?;
        let parts: Vec<_> = values.iter().map(|value| tiling.blocks(value.1)).collect();
        let is_last = parts.iter().all(|&parts| parts == 1);
        let room = |parts: &usize| parts.next_multiple_of(vector::full_width(accumulator));
        let partials =
            planner.workspace(if is_last { 0 } else { parts.iter().map(room).sum::<usize>() * accumulator.size() })?;
        let (mut slots, mut start) = (Vec::new(), 0);
        for (number, (from, count, alignment)) in values.into_iter().enumerate() {
            let to = if is_last { (Memory::Output(number), 0) } else { (partials, start) };
            slots.push(Slot { item: [from, to], count, is_aligned: alignment >= vector::VECTOR_BYTES });
            start += room(&parts[number]);
        }
        let out: DType = if is_last { result } else { accumulator };
        let declare = |kernel: &mut Kernel<'_>, &[from, to]: &[Place; 2]| {
            kernel
                .reads("input", dtype, from.0)
                .writes("out", out, to.0)
                .size("input_start", from.1)
                .size("out_start", to.1);
        };
        // SAFETY: each tensor is dense, and each block writes one value, for which there is room.
        unsafe {
            tiling.launch(
                planner,
                (&slots, 32),
                |planner| {
                    let sources =
                        [LANES_SOURCE, SCALED_SOURCE, lists::SOURCE, include_str!("kernels/foreach_reduce.cu")];
                    let mut kernel = planner.kernel("foreach_reduce", &sources);
                    kernel
                        .alias("T", dtype)
                        .alias("Acc", accumulator)
                        .alias("Out", out)
                        .constant("METHOD", method as usize);
                    kernel.shared_memory(tiling.block.div_ceil(planner.device.warp_size) * accumulator.size());
                    kernel
                },
                declare,
            )
        }?;
        if is_last {
            return Ok(());
        }
        values = slots.iter().zip(parts).map(|(slot, parts)| (slot.item[1], parts, vector::VECTOR_BYTES)).collect();
        dtype = accumulator;
    }
}
