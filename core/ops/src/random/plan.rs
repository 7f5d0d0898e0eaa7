//! Plans the portable kernels.

use gemcut_runtime::{DType, Kernel, Layout, Memory, Planner, Result, Scalar, TensorArg, Walk};

use super::call::{BernoulliArgs, Distribution, Draw, DropoutArgs, DropoutRule};
use super::interval::Interval;
use super::multinomial::Multinomial;
use crate::common::values::Values;
use crate::common::{LANES_SOURCE, vector};

const TRANSFORMS_SOURCE: &str = include_str!("kernels/transforms.cuh");
/// The categories for which `multinomial.cu` keeps one running sum.
const GROUP: usize = 16;

pub(super) fn draw(planner: &mut Planner<'_>) -> Result<()> {
    let Draw { distribution, generator, .. } = Draw::new(planner.op, planner.args)?;
    let out = &planner.outputs[0];
    let (dtype, accumulator) = (out.dtype(), out.dtype().accumulator());
    let (name, source) = match distribution {
        Distribution::Uniform(_) => ("uniform", include_str!("kernels/uniform.cu")),
        Distribution::StandardNormal | Distribution::Normal { .. } => ("randn", include_str!("kernels/randn.cu")),
        Distribution::Exponential { .. } => ("exponential", include_str!("kernels/exponential.cu")),
        Distribution::Integers { .. } => ("randint", include_str!("kernels/randint.cu")),
        Distribution::Bernoulli => ("bernoulli", include_str!("kernels/bernoulli.cu")),
    };
    let [block, items] = planner.choose(name, &[("N", out.numel())], ["BLOCK", "ITEMS"])?;
    let is_vectorized = out.is_contiguous() && vector::is_aligned(out, 4);

    let mut kernel = planner.kernel(name, &[TRANSFORMS_SOURCE, include_str!("kernels/draw.cuh"), source]);
    kernel.alias("T", dtype).alias("Acc", accumulator);
    kernel.constant("ITEMS", items).constant("VECTORIZED", is_vectorized.into());
    kernel.writes("out", dtype, Memory::Output(0)).generator("generator", generator.position);
    kernel.size("count", out.numel()).walk("walk", &Walk::row_major(out));
    let mut numbers = |numbers: &[(&str, f64)]| {
        for &(name, value) in numbers {
            kernel.number(name, accumulator, value.into());
        }
    };
    match distribution {
        Distribution::Uniform(Interval { from, width, last }) => {
            numbers(&[("from", from), ("width", width), ("last", last)])
        }
        Distribution::StandardNormal => numbers(&[("mean", 0.0), ("std", 1.0)]),
        Distribution::Normal { mean, std } => numbers(&[("mean", mean), ("std", std)]),
        Distribution::Exponential { scale, lowest } => numbers(&[("scale", scale), ("lowest", lowest)]),
        Distribution::Integers { low, span } => {
            kernel.number("low", DType::I64, Scalar::Int(low)).number("span", DType::I64, Scalar::Int(span as i64));
        }
        Distribution::Bernoulli => {
            let BernoulliArgs { p, .. } = planner.args.read();
            Values::broadcast(p, out.shape()).declare(&mut kernel, "probability", DType::F32);
            kernel.fault("fault");
        }
    }
    kernel.constant("SCALED", matches!(distribution, Distribution::Normal { .. }).into());
    // SAFETY: the threads cover `count` elements and stop there, and vectors are used only where they are aligned.
    unsafe { planner.launch(kernel, out.numel().div_ceil(4 * block * items), block) }
}

pub(super) fn multinomial(planner: &mut Planner<'_>) -> Result<()> {
    let Multinomial { input, generator, rows, categories, samples, replaces } = Multinomial::new(planner.args)?;
    let accumulator = input.dtype().accumulator();
    let [block] = planner.choose("multinomial", &[("N", categories.max(samples))], ["BLOCK"])?;
    let (entry, source) = match replaces {
        true => ("multinomial", include_str!("kernels/multinomial.cu")),
        false => ("multinomial_keys", include_str!("kernels/multinomial_keys.cu")),
    };
    let mut kernel =
        planner.kernel(entry, &[LANES_SOURCE, TRANSFORMS_SOURCE, include_str!("kernels/weights.cuh"), source]);
    let strides = |layout: &Layout| layout.broadcast_strides(layout.rank(), 2);
    kernel.alias("T", input.dtype()).alias("Acc", accumulator).shared_memory(2 * block * size_of::<u64>());
    kernel.reads("input", input.dtype(), input.memory()).size("categories", categories);
    kernel.stride("input_row", strides(&input)[0]).stride("input_category", strides(&input)[1]);
    kernel.generator("generator", generator.position).fault("fault");
    let (groups, width) = (categories.div_ceil(GROUP), vector::full_width(input.dtype()));
    let takes_vectors =
        strides(&input)[1] == 1 && strides(&input)[0] % width as isize == 0 && vector::is_aligned(&input, width);
    kernel.constant("GROUP", GROUP).size("groups", groups).size("takes_vectors", takes_vectors.into());
    if replaces {
        let out = strides(&planner.outputs[0]);
        let ends = planner.scratch(DType::I64, &[rows, groups])?;
        kernel.writes("ends", DType::I64, ends.memory());
        kernel.writes("out", DType::I64, Memory::Output(0)).stride("out_row", out[0]).stride("out_sample", out[1]);
        kernel.size("samples", samples);
        // SAFETY: a block for each row, which keeps to that row of each tensor and writes all of its samples.
        return unsafe { planner.launch(kernel, rows, block) };
    }
    let keys = planner.scratch(accumulator, input.shape())?;
    let largest = planner.scratch(accumulator, planner.outputs[0].shape())?;
    kernel.writes("keys", accumulator, keys.memory()).number(
        "smallest",
        accumulator,
        accumulator.smallest_subnormal().into(),
    );
    // SAFETY: a block for each row, which writes all of its keys before `topk` reads them and writes the output.
    unsafe {
        planner.launch(kernel, rows, block)?;
        planner.op("topk", &[(&keys).into(), (samples as i64).into()], &[&largest, &planner.output(0)]).map(drop)
    }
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
