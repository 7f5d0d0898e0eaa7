//! Plans the portable kernels.

use gemcut_runtime::{DType, Kernel, Layout, Memory, Planner, Result};

use super::call::{Axis, Spatial};
use super::table::Rule;
use crate::common::vector;

const WINDOWS_SOURCE: &str = include_str!("kernels/windows.cuh");
const POSITIONS_SOURCE: &str = include_str!("kernels/positions.cuh");
/// The longest side of a window for which `max_pool.cu` unrolls its loops.
const MAX_UNROLLED: i64 = 3;

/// The first position whose window ends past the place `i` is near `(i + shift) * rate`.
fn estimate(call: &Spatial<'_>, axis: Axis) -> [f64; 2] {
    let (shift, step) = match call.rule {
        Rule::Max | Rule::Average | Rule::Reflect | Rule::Replicate => {
            ((axis.padding - axis.reach() + axis.stride) as f64, axis.stride as f64)
        }
        Rule::AdaptiveMax | Rule::AdaptiveAverage => (0.0, axis.input as f64 / axis.output as f64),
        Rule::Nearest | Rule::NearestExact => (0.0, axis.scale),
        Rule::Linear => (-0.5, axis.scale),
        Rule::Cubic => (-1.5, axis.scale),
        Rule::LinearAntialiased => (-axis.scale.max(1.0), axis.scale),
        Rule::CubicAntialiased => (-2.0 * axis.scale.max(1.0), axis.scale),
    };
    [shift, if step > 0.0 { 1.0 / step } else { 0.0 }]
}

/// The stride of the batch, of the channels, and of each axis.
fn strides(call: &Spatial<'_>, tensor: &Layout) -> Vec<isize> {
    tensor.broadcast_strides(tensor.rank(), call.axes.len() + 2).to_vec()
}

/// `tensors` are the source, the output, and the indices or else the output again.
fn begin<'a>(
    planner: &Planner<'a>,
    call: &Spatial<'_>,
    entry: &'static str,
    sources: &[&'static str],
    tensors: [&Layout; 3],
) -> Kernel<'a> {
    let mut kernel = planner.kernel(entry, &[&[WINDOWS_SOURCE], sources].concat());
    let accumulator = if call.input.dtype() == DType::F64 && (call.grad.is_some() || !call.rule.moves()) {
        DType::F64
    } else {
        DType::F32
    };
    kernel.alias("Acc", accumulator).constant("RULE", call.rule as usize).constant("RANK", call.axes.len());
    kernel.constant("BACKWARD", call.grad.is_some().into());
    kernel.size("align_corners", call.align_corners.into()).size("counts_padding", call.counts_padding.into());
    kernel.number("divisor", accumulator, (call.divisor.unwrap_or(0) as f64).into());
    let strides = tensors.map(|tensor| strides(call, tensor));
    kernel.array("axes", call.axes.len(), |kernel, dim| {
        let axis @ Axis { input, output, stride, padding, dilation, .. } = call.axes[dim];
        let start = call.axes[..dim].iter().map(|axis| axis.output).sum();
        let place_stride = call.axes[dim + 1..].iter().map(|axis| axis.input).product();
        let names = ["input", "output", "reach", "stride", "padding", "dilation", "first_divisor", "place_stride"];
        for (name, value) in
            names.into_iter().zip([input, output, axis.reach(), stride, padding, dilation, start, place_stride])
        {
            kernel.stride(name, value as isize);
        }
        for (name, strides) in ["source_stride", "out_stride", "indices_stride"].into_iter().zip(&strides) {
            kernel.stride(name, strides[2 + dim]);
        }
        let [shift, rate] = estimate(call, axis);
        kernel.divisor("written", if call.grad.is_some() { input } else { output } as usize);
        kernel.number("shift", DType::F32, shift.into()).number("rate", DType::F32, rate.into());
        kernel.number("scale", accumulator, axis.scale.into());
    });
    for (name, strides) in ["source", "out", "indices"].into_iter().zip(&strides) {
        kernel.stride(&format!("{name}_batch"), strides[0]).stride(&format!("{name}_channel"), strides[1]);
    }
    kernel
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let call = &Spatial::new(planner.op, planner.args)?;
    let (source, out) = (call.source(), &planner.outputs[0]);
    let indices = call.indices.map(|indices| indices.layout).or(call.gives_indices.then(|| &planner.outputs[1]));
    let tensors = [source.layout, out, indices.unwrap_or(out)];
    let channels = call.leading()[call.leading().len() - 1];
    let is_last = channels > 1 && strides(call, out)[1].abs() == 1;
    let inputs = [
        ("N", out.numel()),
        ("CHANNELS", channels),
        ("CHANNELS_LAST", is_last.into()),
        ("MAX", call.rule.is_max().into()),
        ("INDICES", (call.gives_indices && call.indices.is_none()).into()),
    ];
    let [block, most] = planner.choose("spatial", &inputs, ["BLOCK", "VEC"])?;
    let takes_vectors = |width: usize| {
        let suits = |tensor: &&Layout| {
            strides(call, tensor)
                .iter()
                .enumerate()
                .all(|(dim, &stride)| if dim == 1 { stride == 1 } else { stride % width as isize == 0 })
        };
        width <= most
            && channels.is_multiple_of(width)
            && tensors.iter().all(|tensor| suits(tensor) && vector::is_aligned(tensor, width))
    };
    let vectorized = vector::largest_width(&tensors[..2], takes_vectors);
    let width = if vectorized > 1 { vectorized } else { most };

    let mut divisors = Memory::Output(0);
    let accumulator = source.dtype().accumulator();
    if matches!(call.rule, Rule::LinearAntialiased | Rule::CubicAntialiased) {
        let count = call.axes.iter().map(|axis| axis.output as usize).sum();
        divisors = planner.scratch(accumulator, &[count])?.memory();
        let mut kernel =
            begin(planner, call, "resample_divisors", &[include_str!("kernels/resample_divisors.cu")], tensors);
        kernel.writes("divisors", accumulator, divisors);
        // SAFETY: each thread writes one position's, if there is that position.
        unsafe { planner.launch(kernel, count.div_ceil(block), block) }?;
    }
    let (entry, own) = match call.rule.is_max() {
        true => ("max_pool", include_str!("kernels/max_pool.cu")),
        false => ("resample", include_str!("kernels/resample.cu")),
    };
    let mut kernel = begin(planner, call, entry, &[POSITIONS_SOURCE, own], tensors);
    let dtype = if call.rule.moves() && call.grad.is_none() { vector::word(out.dtype().size()) } else { out.dtype() };
    kernel
        .alias("T", dtype)
        .constant("VEC", width)
        .constant("VECTORIZED", (vectorized > 1).into())
        .constant("CHANNELS_LAST", is_last.into());
    kernel.reads("source", dtype, source.memory()).writes("out", dtype, Memory::Output(0)).reads(
        "divisors",
        DType::U8,
        divisors,
    );
    if call.rule.is_max() {
        let is_small =
            call.rule == Rule::Max && call.axes.iter().all(|axis| axis.dilation == 1 && axis.kernel <= MAX_UNROLLED);
        let taps = call.axes.iter().map(|axis| axis.kernel).max().filter(|_| is_small && call.grad.is_none());
        kernel.constant("UNROLLED", taps.unwrap_or(0) as usize).constant("HAS_INDICES", indices.is_some().into());
        match call.indices {
            Some(given) => kernel.reads("indices", DType::I64, given.memory()),
            None => kernel.writes("indices", DType::I64, Memory::Output(1)),
        };
    }
    let count = out.numel() / channels * channels.div_ceil(width);
    kernel.size("channels", channels).divisor("vectors", channels.div_ceil(width)).size("count", count);
    // SAFETY: the threads cover the output, windows stop at the edges, and vectors are used only where they are aligned.
    unsafe { planner.launch(kernel, count.div_ceil(block), block) }
}
