//! Plans the portable kernels.

use gemcut_runtime::{DType, Kernel, Layout, Memory, Planner, Result, Scalar, TensorArg, Walk};

use super::call::{Distribution, Draw, DropoutArgs, DropoutRule};
use super::interval::Interval;
use crate::common::vector;

pub(super) fn draw(planner: &mut Planner<'_>) -> Result<()> {
    let Draw { distribution, generator, .. } = Draw::new(planner.op, planner.args)?;
    let out = &planner.outputs[0];
    let (dtype, accumulator) = (out.dtype(), out.dtype().accumulator());
    let (name, source) = match distribution {
        Distribution::Uniform(_) => ("uniform", include_str!("kernels/uniform.cu")),
        _ => ("randn", include_str!("kernels/randn.cu")),
    };
    let [block, items] = planner.choose(name, &[("N", out.numel())], ["BLOCK", "ITEMS"])?;
    let is_vectorized = out.is_contiguous() && vector::is_aligned(out, 4);

    let mut kernel = planner.kernel(name, &[include_str!("kernels/draw.cuh"), source]);
    kernel.alias("T", dtype).alias("Acc", accumulator);
    kernel.constant("ITEMS", items).constant("VECTORIZED", is_vectorized.into());
    kernel.writes("out", dtype, Memory::Output(0)).generator("generator", generator.position);
    kernel.size("count", out.numel()).walk("walk", &Walk::row_major(out));
    let numbers: &[_] = match distribution {
        Distribution::Uniform(Interval { from, width, last }) => &[("from", from), ("width", width), ("last", last)],
        Distribution::StandardNormal => &[("mean", 0.0), ("std", 1.0)],
        Distribution::Normal { mean, std } => &[("mean", mean), ("std", std)],
    };
    for &(name, value) in numbers {
        kernel.number(name, accumulator, value.into());
    }
    kernel.constant("SCALED", matches!(distribution, Distribution::Normal { .. }).into());
    // SAFETY: the threads cover `count` elements and stop there, and vectors are used only where they are aligned.
    unsafe { planner.launch(kernel, out.numel().div_ceil(4 * block * items), block) }
}

pub(super) fn dropout(planner: &mut Planner<'_>) -> Result<()> {
    let DropoutArgs { input, p, generator } = planner.args.read();
    let (out, mask) = (&planner.outputs[0], &planner.outputs[1]);
    let width = vector::full_width(out.dtype()).max(4);
    let is_vectorized = [input.layout, out, mask].iter().all(|tensor| vector::contiguous_width(tensor) > 1);
    let vector_width = if is_vectorized { width } else { 1 };
    let numbering = Layout::contiguous("input", DType::U8, out.shape())?;
    let dims =
        |dim: usize| (out.shape()[dim], [input.layout, out, mask, &numbering].map(|tensor| tensor.strides()[dim]));
    let walk = Walk::new(out.order().into_iter().map(dims)).padded(if is_vectorized { 1 } else { 4 });
    let rule = DropoutRule::new(p);
    launch_dropout(planner, input, ["dropout", include_str!("kernels/dropout.cu")], vector_width, rule, |kernel| {
        kernel.generator("generator", generator.position).walk("walk", &walk);
    })
}

/// Launches a kernel over `dropout.cuh`, once `finish` has added its generator and what its entry point needs.
/// `vector_width` is 1, or a multiple of 4 if all three tensors are contiguous and aligned.
pub fn launch_dropout(
    planner: &mut Planner<'_>,
    input: TensorArg<'_>,
    [entry, source]: [&'static str; 2],
    vector_width: usize,
    rule: DropoutRule,
    finish: impl FnOnce(&mut Kernel<'_>),
) -> Result<()> {
    let dtype = planner.outputs[0].dtype();
    let count = planner.outputs[0].numel();
    let [block, items] = planner.choose("dropout", &[("N", count)], ["BLOCK", "ITEMS"])?;
    let mut kernel = planner.kernel(entry, &[include_str!("kernels/dropout.cuh"), source]);
    kernel.alias("T", dtype).alias("Acc", dtype.accumulator()).constant("VEC", vector_width).constant("ITEMS", items);
    kernel.reads("input", dtype, input.memory()).writes("out", dtype, Memory::Output(0));
    kernel.writes("mask", DType::U8, Memory::Output(1)).number("limit", DType::I64, Scalar::Int(rule.limit as i64));
    kernel.number("scale", dtype.accumulator(), rule.scale.into()).size("count", count);
    finish(&mut kernel);
    // SAFETY: the threads cover `count` elements and stop there, and vectors are used only where they are aligned.
    unsafe { planner.launch(kernel, count.div_ceil(block * items * vector_width), block) }
}
