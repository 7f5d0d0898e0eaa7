//! Plans the direct kernel, for filters of one channel. A product would be nearly all padding.

use gemcut_runtime::{Kernel, KernelSpec, Layout, Planner, Result, TensorRef};

use super::window::{SPATIAL, Slide, Window};
use crate::common::compose::copy;
use crate::common::tiles::MAX_SCRATCH;

const THREADS: usize = 128;
/// A thread holds the taps in registers.
const MAX_TAPS: usize = 81;

pub(super) fn kernel_spec() -> KernelSpec {
    let spec = KernelSpec::new("depthwise", "convolution", &["M", "N", "TAPS"]);
    spec.pow2_param("DOWN", 1, 8).pow2_param("ACROSS", 1, 8).param("RESIDENT", &[1, 2, 3, 4])
}

pub(super) fn takes(window: &Window) -> bool {
    let suits = |slide: &Slide| slide.step <= 2 && slide.dilation.abs() == 1;
    let is_small = window.slides.len() <= 2 && window.taps().iter().product::<usize>() <= MAX_TAPS;
    window.counts()[2] == 1 && is_small && window.slides.iter().all(suits)
}

/// Whether neighbouring threads take neighbouring filters, which are then neighbours in the source.
fn has_filters_first(window: &Window) -> bool {
    let strides = window.source.layout().strides();
    strides[1].abs() <= strides[strides.len() - 1].abs()
}

/// Where neighbouring threads take neighbouring filters, so must the weight have them.
pub(super) fn prepare(planner: &mut Planner<'_>, window: Window) -> Result<Window> {
    if !has_filters_first(&window) {
        return Ok(window);
    }
    let layout = window.weight.layout();
    let order: Vec<_> = [1, 0].into_iter().chain((2..layout.rank()).rev()).collect();
    let packed = Layout::dense("workspace", layout.dtype(), layout.shape(), &order)?;
    let weight = planner.scratch(layout.dtype(), &[layout.numel()])?.as_strided(layout.shape(), packed.strides(), 0)?;
    // SAFETY: an argument needs no earlier step.
    unsafe { copy(planner, &window.weight, &weight) }?;
    Ok(Window { weight, ..window })
}

/// With the parameters that both uses have. Also gives the patches of all images.
fn kernel<'a>(planner: &mut Planner<'a>, window: &Window, for_weight: bool) -> Result<(Kernel<'a>, usize)> {
    let ([batch, groups, _, filters], dtype) = (window.counts(), window.source.layout().dtype());
    // One dimension is taken as one row.
    let dims = [window.slides.len().checked_sub(2), window.slides.len().checked_sub(1)];
    let size = |sizes: &[usize], side: usize| dims[side].map_or(1, |dim| sizes[dim]);
    let taps = window.taps().iter().product();
    let inputs = [("M", size(window.positions(), 0)), ("N", size(window.positions(), 1)), ("TAPS", taps)];
    let [down, across, resident] = planner.choose("depthwise", &inputs, ["DOWN", "ACROSS", "RESIDENT"])?;

    let mut kernel = planner.kernel("depthwise", &[include_str!("kernels/depthwise.cu")]);
    kernel.alias("T", dtype).alias("Acc", dtype.accumulator()).constant("RESIDENT", resident);
    kernel.define("FOR_WEIGHT", if for_weight { "1" } else { "0" });
    let flips = window.slides[0].dilation < 0;
    kernel.constant("FILTERS_FIRST", has_filters_first(window).into()).constant("FLIPPED", flips.into());
    kernel.divisor("all_filters", groups * filters).divisor("filters", filters);
    kernel.reads("source", dtype, window.source.memory());
    let [source, result, weight] = [&window.source, &window.result, &window.weight].map(TensorRef::layout);
    kernel.stride("source_batch", source.strides()[0]).stride("source_group", source.strides()[1]);
    kernel.stride("result_batch", result.strides()[0]).stride("result_group", result.strides()[1]);
    kernel.stride("result_filter", result.strides()[2]).stride("result_start", window.starts[0]);
    kernel.stride("weight_group", weight.strides()[0]).stride("weight_filter", weight.strides()[1]);
    let mut patches = batch;
    for (side, (name, patch)) in [("down", down), ("across", across)].into_iter().enumerate() {
        let (positions, taps) = (size(window.positions(), side), size(window.taps(), side));
        let slide = dims[side].map_or(Slide { step: 1, dilation: 1, offset: 0 }, |dim| window.slides[dim]);
        let upper = name.to_uppercase();
        kernel.constant(&upper, patch).constant(&format!("TAPS_{upper}"), taps);
        kernel.constant(&format!("STEP_{upper}"), slide.step as usize).divisor(name, positions.div_ceil(patch));
        kernel.size(&format!("positions_{name}"), positions);
        kernel.size(&format!("places_{name}"), size(&source.shape()[SPATIAL..], side));
        kernel.stride(&format!("offset_{name}"), slide.offset - if flips { taps as isize - 1 } else { 0 });
        for (tensor, layout) in [("source", source), ("result", result), ("weight", weight)] {
            kernel.stride(&format!("{tensor}_{name}"), dims[side].map_or(0, |dim| layout.strides()[SPATIAL + dim]));
        }
        patches *= positions.div_ceil(patch);
    }
    kernel.size("patches", patches);
    Ok((kernel, patches))
}

/// # Safety
/// Earlier steps have written what the window reads.
pub(super) unsafe fn result(planner: &mut Planner<'_>, window: &Window) -> Result<()> {
    let (mut kernel, patches) = kernel(planner, window, false)?;
    let ([_, groups, _, filters], dtype) = (window.counts(), window.source.layout().dtype());
    kernel.writes("result", dtype, window.result.memory()).divisor("splits", patches);
    kernel.reads("weight", dtype, window.weight.memory()).stride("weight_start", window.starts[1]);
    window.declare_bias(&mut kernel);
    // SAFETY: the patches cover the result, and the kernel checks every place and position.
    unsafe { planner.launch(kernel, (patches * groups * filters).div_ceil(THREADS), THREADS) }
}

/// Parts of the weight's gradient, along a new first dimension.
///
/// # Safety
/// As for [`result`].
pub(super) unsafe fn partial_sums(planner: &mut Planner<'_>, window: &Window) -> Result<TensorRef> {
    let (mut kernel, patches) = kernel(planner, window, true)?;
    let ([_, groups, _, filters], weight) = (window.counts(), window.weight.layout());
    // Enough threads to fill the device a few times.
    let wanted = (16 * THREADS * planner.device.units).div_ceil(groups * filters);
    let splits = wanted.min(patches).min(MAX_SCRATCH / weight.numel()).max(1);
    let partials = planner.scratch(weight.dtype().accumulator(), &[&[splits], weight.shape()].concat())?;
    kernel.reads("result", weight.dtype(), window.result.memory()).divisor("splits", splits);
    kernel.writes("partials", weight.dtype().accumulator(), partials.memory());
    // SAFETY: a thread for each filter of each split, which checks every place and position.
    unsafe { planner.launch(kernel, (splits * groups * filters).div_ceil(THREADS), THREADS) }?;
    Ok(partials)
}
