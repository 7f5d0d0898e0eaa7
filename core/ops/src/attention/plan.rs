//! Plans the portable kernel.

use gemcut_runtime::{Error, Memory, Planner, Result};

use super::call::Attention;
use crate::common::{LANES_SOURCE, vector};

/// A head is held in the registers of one warp.
const MAX_HEAD_SIZE: usize = 256;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let call @ Attention { query, key, value, mask, key_size, value_size, .. } = Attention::new(planner.args)?;
    let size = key_size.max(value_size);
    if size > MAX_HEAD_SIZE {
        return Err(Error::unsupported(format!("it is for heads of up to {MAX_HEAD_SIZE} elements, got {size}")));
    }
    let (dtype, accumulator) = (query.dtype(), query.dtype().accumulator());
    let rows = call.batch * call.heads * call.queries;
    let [block] = planner.choose("attention", &[("ROWS", rows), ("KEYS", call.keys)], ["BLOCK"])?;
    let width = vector::largest_width(&[&key, &value], |width| {
        [key, value].iter().all(|tensor| {
            let [outer @ .., feature] = Attention::strides(tensor);
            feature == 1 && tensor.shape()[3] % width == 0 && outer.iter().all(|stride| stride % width as isize == 0)
        })
    });
    let lanes = size.div_ceil(width).next_power_of_two().min(planner.device.warp_size).min(block);

    let mut kernel = planner.kernel("attention", &[LANES_SOURCE, include_str!("kernels/attention.cu")]);
    kernel.alias("T", dtype).alias("Acc", accumulator);
    kernel.constant("VEC", width).constant("LANES", lanes).constant("ITEMS", size.div_ceil(width * lanes));
    kernel.constant("HAS_MASK", mask.is_some().into());
    kernel.shared_memory(block * (width + 2) * accumulator.size());
    let out = &planner.outputs[0];
    // With no mask, its fields are the query's, and are never read.
    let mask = mask.unwrap_or(query);
    for (name, tensor) in [("query", query), ("key", key), ("value", value), ("mask", mask)] {
        kernel.reads(name, tensor.dtype(), tensor.memory());
    }
    kernel.writes("out", dtype, Memory::Output(0));
    for (name, tensor) in [("query", &*query), ("key", &key), ("value", &value), ("mask", &mask), ("out", out)] {
        for (dim, stride) in ["batch", "head", "row", "column"].into_iter().zip(Attention::strides(tensor)) {
            kernel.stride(&format!("{name}_{dim}"), stride);
        }
    }
    kernel.divisor("queries", call.queries).divisor("heads", call.heads).divisor("group", call.group);
    kernel.size("keys", call.keys).size("key_size", key_size).size("value_size", value_size);
    kernel.size("is_causal", call.is_causal.into()).number("scale", accumulator, call.scale.into());
    // SAFETY: a block for each row of the output. It stops at the last key and at the end of each head, and vectors
    // are used only where they are aligned.
    unsafe { planner.launch(kernel, rows, block) }
}
