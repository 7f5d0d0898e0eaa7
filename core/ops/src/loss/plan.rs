//! Plans the portable kernels.

use gemcut_runtime::{DType, Kernel, Memory, Planner, Result, Scalar, TensorArg};

use super::call::{BackwardArgs, ForwardArgs, Loss, Reduction};
use crate::common::{LANES_SOURCE, vector};

/// The rows that a thread of `nll_loss_forward.cu` loads at once.
const ROWS_IN_FLIGHT: usize = 4;

/// What `nll_loss.cuh` needs. With no weight, `stand_in` is passed and not read, so that one compile serves both.
fn begin<'a>(
    planner: &Planner<'a>,
    loss: &Loss,
    stand_in: TensorArg<'_>,
    entry: &'static str,
    sources: &[&'static str],
) -> Kernel<'a> {
    let mut kernel = planner.kernel(entry, &[&[include_str!("kernels/nll_loss.cuh")], sources].concat());
    let (weight, weight_stride) = loss.weight.unwrap_or((stand_in.memory(), 0));
    kernel.alias("T", loss.dtype).alias("Sum", loss.dtype.accumulator()).constant("TARGET", loss.target.position);
    kernel.reads("target", loss.target.dtype, loss.target.memory()).stride("target_stride", loss.target_stride);
    kernel.reads("weight", loss.dtype, weight).stride("weight_stride", weight_stride);
    kernel.size("weighted", loss.weight.is_some().into()).size("reduction", loss.reduction as usize);
    kernel.number("ignored", DType::I64, Scalar::Int(loss.ignored)).fault("fault");
    kernel.size("rows", loss.rows).divisor("classes", loss.target.size).writes("out", loss.dtype, Memory::Output(0));
    kernel
}

pub(super) fn forward(planner: &mut Planner<'_>) -> Result<()> {
    let args: ForwardArgs<'_> = planner.args.read();
    let loss = Loss::new(args)?;
    let [block, splits] = planner.choose("nll_loss_forward", &[("N", loss.rows)], ["BLOCK", "SPLITS"])?;
    let most = loss.rows.div_ceil(block * ROWS_IN_FLIGHT).max(1);
    let reduces = loss.reduction != Reduction::None;
    let blocks = if reduces { most.min(splits) } else { most };
    let merges = reduces && blocks > 1;
    let partial =
        if merges { planner.workspace(2 * blocks * loss.dtype.accumulator().size())? } else { Memory::Output(1) };
    let [row_stride, class_stride] = Loss::strides(&args.input);
    for &is_merge in &[false, true][..1 + usize::from(merges)] {
        let mut kernel = begin(
            planner,
            &loss,
            args.input,
            "nll_loss_forward",
            &[LANES_SOURCE, include_str!("kernels/nll_loss_forward.cu")],
        );
        kernel.constant("ITEMS", ROWS_IN_FLIGHT).size("is_merge", is_merge.into()).size("blocks", blocks);
        kernel.reads("input", loss.dtype, args.input.memory());
        kernel.stride("row_stride", row_stride).stride("class_stride", class_stride);
        kernel.stride("out_stride", Loss::strides(&planner.outputs[0])[1]);
        kernel.writes("total", loss.dtype, Memory::Output(1));
        kernel.shared_memory(block / planner.device.warp_size * 2 * loss.dtype.accumulator().size());
        kernel.writes("partial", loss.dtype.accumulator(), partial);
        // SAFETY: the blocks cover the rows, targets are checked, and `partial` is touched only if it is workspace.
        unsafe { planner.launch(kernel, if is_merge { 1 } else { blocks }, block) }?;
    }
    Ok(())
}

pub(super) fn backward(planner: &mut Planner<'_>) -> Result<()> {
    let args: BackwardArgs<'_> = planner.args.read();
    let loss = Loss::new(args.forward())?;
    let out = &planner.outputs[0];
    let [block, items] = planner.choose("nll_loss_backward", &[("N", out.numel())], ["BLOCK", "ITEMS"])?;
    let vector_width = vector::contiguous_width(out);
    let [row_stride, class_stride] = Loss::strides(out);
    let mut kernel =
        begin(planner, &loss, args.grad_output, "nll_loss_backward", &[include_str!("kernels/nll_loss_backward.cu")]);
    kernel.constant("VEC", vector_width).constant("ITEMS", items).size("count", out.numel());
    kernel.reads("grad", loss.dtype, args.grad_output.memory());
    kernel.stride("grad_stride", Loss::strides(&args.grad_output)[1]);
    kernel.reads("total", loss.dtype, args.total_weight.memory());
    kernel.stride("row_stride", row_stride).stride("class_stride", class_stride);
    // SAFETY: the threads cover `count` elements and stop there, vectors are aligned, and every target is checked.
    unsafe { planner.launch(kernel, out.numel().div_ceil(block * items * vector_width), block) }
}
