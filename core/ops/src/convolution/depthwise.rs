//! Plans the direct kernel, for filters of one channel. A product would be nearly all padding.

use gemcut_runtime::{Kernel, KernelSpec, Layout, Planner, Result, TensorRef};

use super::window::{SPATIAL, Slide, Window};
use crate::common::tiles::MAX_SCRATCH;
use crate::common::vector::largest_width;

const THREADS: usize = 128;
/// A thread holds the taps in registers.
const MAX_TAPS: usize = 81;

pub(super) fn kernel_spec() -> KernelSpec {
    let spec = KernelSpec::new("depthwise", "convolution", &["BATCH", "M", "N", "TAPS", "FOR_WEIGHT", "MOST_VEC"]);
    spec.pow2_param("DOWN", 1, 64).pow2_param("ACROSS", 1, 8).pow2_param("VEC", 1, 4).param("RESIDENT", &[1, 2, 3, 4])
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

/// The most neighbouring filters whose values are one aligned vector, in the source and in the result.
fn most_filters(window: &Window) -> usize {
    let ([_, groups, _, filters], tensors) = (window.counts(), [window.source.layout(), window.result.layout()]);
    largest_width(&tensors, |width| {
        let is_aligned = |offset: isize| offset % width as isize == 0;
        let suits = |tensor: &&Layout| {
            let mut others = (0..tensor.rank()).filter(|&dim| dim != 1 && tensor.shape()[dim] > 1);
            tensor.strides()[1] == 1 && others.all(|dim| is_aligned(tensor.strides()[dim]))
        };
        filters == 1 && groups % width == 0 && is_aligned(window.starts[0]) && tensors.iter().all(suits)
    })
}

/// With the parameters that both uses have. Also gives the strips of all images, and the threads that take each.
fn kernel<'a>(planner: &mut Planner<'a>, window: &Window, for_weight: bool) -> Result<(Kernel<'a>, [usize; 2])> {
    let ([batch, groups, _, filters], dtype) = (window.counts(), window.source.layout().dtype());
    // One dimension is taken as one row.
    let dims = [window.slides.len().checked_sub(2), window.slides.len().checked_sub(1)];
    let size = |sizes: &[usize], side: usize| dims[side].map_or(1, |dim| sizes[dim]);
    let taps = window.taps().iter().product();
    let [rows, columns] = [0, 1].map(|side| size(window.positions(), side));
    let inputs = [
        ("BATCH", batch * groups * filters),
        ("M", rows),
        ("N", columns),
        ("TAPS", taps),
        ("FOR_WEIGHT", for_weight.into()),
        ("MOST_VEC", most_filters(window)),
    ];
    let [down, across, width, resident] =
        planner.choose("depthwise", &inputs, ["DOWN", "ACROSS", "VEC", "RESIDENT"])?;
    let width = width.min(most_filters(window));

    let mut kernel = planner.kernel("depthwise", &[include_str!("kernels/depthwise.cu")]);
    kernel.alias("T", dtype).alias("Acc", dtype.accumulator()).constant("RESIDENT", resident);
    let down = rows.div_ceil(rows.div_ceil(down));
    kernel.constant("ACROSS", across).size("strip_rows", down);
    kernel.define("FOR_WEIGHT", if for_weight { "1" } else { "0" });
    let flips = window.slides[0].dilation < 0;
    kernel.constant("FILTERS_FIRST", has_filters_first(window).into()).constant("FLIPPED", flips.into());
    kernel.constant("VEC", width).divisor("vectors", groups * filters / width).divisor("filters", filters);
    kernel.reads("source", dtype, window.source.memory());
    let [source, result, weight] = [&window.source, &window.result, &window.weight].map(TensorRef::layout);
    kernel.stride("source_batch", source.strides()[0]).stride("source_group", source.strides()[1]);
    kernel.stride("result_batch", result.strides()[0]).stride("result_group", result.strides()[1]);
    kernel.stride("result_filter", result.strides()[2]).stride("result_start", window.starts[0]);
    kernel.stride("weight_group", weight.strides()[0]).stride("weight_filter", weight.strides()[1]);
    let mut strips = batch;
    for (side, (name, length)) in [("down", down), ("across", across)].into_iter().enumerate() {
        let (positions, taps) = (size(window.positions(), side), size(window.taps(), side));
        let slide = dims[side].map_or(Slide { step: 1, dilation: 1, offset: 0 }, |dim| window.slides[dim]);
        let upper = name.to_uppercase();
        kernel.constant(&format!("TAPS_{upper}"), taps);
        kernel.constant(&format!("STEP_{upper}"), slide.step as usize).divisor(name, positions.div_ceil(length));
        kernel.size(&format!("positions_{name}"), positions);
        kernel.size(&format!("places_{name}"), size(&source.shape()[SPATIAL..], side));
        kernel.stride(&format!("offset_{name}"), slide.offset - if flips { taps as isize - 1 } else { 0 });
        for (tensor, layout) in [("source", source), ("result", result), ("weight", weight)] {
            kernel.stride(&format!("{tensor}_{name}"), dims[side].map_or(0, |dim| layout.strides()[SPATIAL + dim]));
        }
        strips *= positions.div_ceil(length);
    }
    kernel.size("strips", strips);
    Ok((kernel, [strips, groups * filters / width]))
}

/// # Safety
/// Earlier steps have written what the window reads.
pub(super) unsafe fn result(planner: &mut Planner<'_>, window: &Window) -> Result<()> {
    let (mut kernel, [strips, vectors]) = kernel(planner, window, false)?;
    let dtype = window.source.layout().dtype();
    kernel.writes("result", dtype, window.result.memory()).divisor("splits", strips);
    kernel.reads("weight", dtype, window.weight.memory()).stride("weight_start", window.starts[1]);
    window.declare_bias(&mut kernel);
    // SAFETY: the strips cover the result, and the kernel checks every place and position.
    unsafe { planner.launch(kernel, (strips * vectors).div_ceil(THREADS), THREADS) }
}

/// Parts of the weight's gradient, along a new first dimension.
///
/// # Safety
/// As for [`result`].
pub(super) unsafe fn partial_sums(planner: &mut Planner<'_>, window: &Window) -> Result<TensorRef> {
    let (mut kernel, [strips, vectors]) = kernel(planner, window, true)?;
    let weight = window.weight.layout();
    // Enough threads to fill the device a few times.
    let wanted = (16 * THREADS * planner.device.units).div_ceil(vectors);
    let splits = wanted.min(strips).min(MAX_SCRATCH / weight.numel()).max(1);
    let partials = planner.scratch(weight.dtype().accumulator(), &[&[splits], weight.shape()].concat())?;
    kernel.reads("result", weight.dtype(), window.result.memory()).divisor("splits", splits);
    kernel.writes("partials", weight.dtype().accumulator(), partials.memory());
    // SAFETY: a thread for each vector of filters of each split, which checks every place and position.
    unsafe { planner.launch(kernel, (splits * vectors).div_ceil(THREADS), THREADS) }?;
    Ok(partials)
}
