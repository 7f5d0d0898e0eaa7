//! Plans the portable kernels: a product whose factor is gathered, or for one channel a group, the direct kernel. A
//! filter of one tap may need no gathering, and is then the device's best matrix product.

use gemcut_runtime::{DType, Error, Kernel, Planner, Result, TILES, TensorRef, Value};

use super::depthwise;
use super::window::{Method, SPATIAL, Window};
use crate::common::compose::{copy, op, transposed};
use crate::common::tiles::{self, MAX_SCRATCH, PANEL_BYTES, ProductTiles, with_aligned_lines};
use crate::common::vector::full_width;

pub(super) struct Kernels;

/// Each tap's channels are padded to whole vectors.
fn padded_channels(window: &Window) -> usize {
    window.counts()[2].next_multiple_of(full_width(window.source.layout().dtype()))
}

/// The rows of the product, and the terms of each.
fn sides(window: &Window) -> Result<[usize; 2]> {
    let terms = window.taps().iter().product::<usize>() * padded_channels(window);
    if terms > MAX_SCRATCH {
        return Err(Error::unsupported("a filter has more than 2^30 terms"));
    }
    Ok([window.counts()[0] * window.positions().iter().product::<usize>(), terms])
}

/// With the parameters of `window.cuh`. `dtypes` and `transposed` are as for [`ProductTiles::declare`].
fn kernel<'a>(
    planner: &Planner<'a>,
    [entry, source]: [&'static str; 2],
    window: &Window,
    (tiles, dtypes, transposed): (&ProductTiles, [DType; 2], bool),
) -> Result<Kernel<'a>> {
    let sources = [TILES, tiles::IO_SOURCE, tiles::PRODUCT_SOURCE, include_str!("kernels/window.cuh"), source];
    let mut kernel = planner.kernel(entry, &sources);
    tiles.declare(&mut kernel, dtypes, [transposed; 2]);
    let ([_, _, channels, filters], [rows, terms], rank) = (window.counts(), sides(window)?, window.slides.len());
    kernel.alias("T", dtypes[0]).alias("Acc", dtypes[0].accumulator()).alias("Out", dtypes[1]).constant("RANK", rank);
    kernel.constant("RAGGED", (channels != padded_channels(window)).into());
    kernel.size("rows", rows).size("terms", terms).size("channels", channels).size("filters", filters);
    kernel.divisor("padded_channels", padded_channels(window)).reads("source", dtypes[0], window.source.memory());
    let [source, result, weight] = [&window.source, &window.result, &window.weight].map(TensorRef::layout);
    kernel.stride("source_batch", source.strides()[0]).stride("source_group", source.strides()[1]);
    for (dim, name) in ["result_batch", "result_group", "result_filter"].into_iter().enumerate() {
        kernel.stride(name, result.strides()[dim]);
    }
    for number in 0..3 {
        // Those past the rank are never read.
        let (dim, named) = (rank.saturating_sub(number + 1), |field| format!("{field}_{number}"));
        let slide = window.slides[dim];
        kernel.divisor(&named("positions"), window.positions()[dim]).divisor(&named("taps"), window.taps()[dim]);
        kernel.stride(&named("step"), slide.step).stride(&named("dilation"), slide.dilation);
        kernel.stride(&named("offset"), slide.offset).size(&named("places"), source.shape()[SPATIAL + dim]);
        for (name, layout) in [("source", source), ("result", result), ("weight", weight)] {
            kernel.stride(&named(name), layout.strides()[SPATIAL + dim]);
        }
    }
    Ok(kernel)
}

/// Adds up the first dimension of `partials`, whose others are the weight's, and rounds that into it.
///
/// # Safety
/// An earlier step has written `partials`.
unsafe fn merge(planner: &mut Planner<'_>, partials: &TensorRef, weight: &TensorRef) -> Result<()> {
    // SAFETY: passed on from the caller.
    unsafe {
        let sums = op!(planner, "sum", partials, Value::Ints(&[0]))?;
        copy(planner, &sums, weight)
    }
}

impl Method for Kernels {
    fn prepare(&self, planner: &mut Planner<'_>, window: Window) -> Result<Window> {
        if depthwise::takes(&window) || window.matrices().is_some() {
            return Ok(window);
        }
        let source = with_aligned_lines(planner, window.source, 2)?;
        Ok(Window { source, weight: with_aligned_lines(planner, window.weight, 2)?, ..window })
    }

    unsafe fn result(&self, planner: &mut Planner<'_>, window: &Window) -> Result<()> {
        if depthwise::takes(window) {
            // SAFETY: passed on from the caller.
            return unsafe { depthwise::result(planner, window) };
        }
        if let Some([source, result, weight]) = window.matrices() {
            let weight = transposed(&weight, [0, 1])?;
            let as_row = |bias: &TensorRef| bias.as_strided(&window.counts()[3..], &bias.layout().strides()[2..3], 0);
            // SAFETY: passed on from the caller.
            return unsafe {
                match window.bias.as_ref().map(as_row).transpose()? {
                    Some(bias) => op!(planner, "addmm", &bias, &source, &weight => &result).map(drop),
                    None => op!(planner, "mm", &source, &weight => &result).map(drop),
                }
            };
        }
        let ([_, groups, _, filters], [rows, terms]) = (window.counts(), sides(window)?);
        let dtype = window.source.layout().dtype();
        let tiles = ProductTiles::choose(planner, "convolution", [groups, rows, filters, terms], [dtype; 2])?;
        let source = ["convolution", include_str!("kernels/convolution.cu")];
        let mut kernel = kernel(planner, source, window, (&tiles, [dtype; 2], false))?;
        let (down, across) = (rows.div_ceil(tiles.rows), filters.div_ceil(tiles.columns));
        let (result, weight) = (window.result.layout(), window.weight.layout());
        kernel.constant("WRITING", tiles::writing(result, [result.rank() - 1, 2]));
        kernel.divisor("down", down).divisor("across", across);
        kernel.writes("result", dtype, window.result.memory()).stride("result_start", window.starts[0]);
        kernel.reads("weight", dtype, window.weight.memory()).stride("weight_start", window.starts[1]);
        kernel.stride("weight_group", weight.strides()[0]).stride("weight_filter", weight.strides()[1]);
        window.declare_bias(&mut kernel);
        // SAFETY: the tiles cover the result, and the kernel checks every place, filter and channel.
        unsafe { planner.launch(kernel, groups * down * across, tiles.threads) }
    }

    unsafe fn weight_gradient(&self, planner: &mut Planner<'_>, window: Window) -> Result<()> {
        if depthwise::takes(&window) {
            // SAFETY: passed on from the caller.
            return unsafe {
                depthwise::partial_sums(planner, &window).and_then(|sums| merge(planner, &sums, &window.weight))
            };
        }
        if let Some([source, result, weight]) = window.matrices() {
            // SAFETY: passed on from the caller.
            return unsafe { op!(planner, "mm", &transposed(&result, [0, 1])?, &source => &weight) }.map(drop);
        }
        let source = with_aligned_lines(planner, window.source, 2)?;
        let window = Window { source, result: with_aligned_lines(planner, window.result, 2)?, ..window };
        let ([_, groups, channels, filters], [rows, terms]) = (window.counts(), sides(&window)?);
        let (dtype, sizes) = (window.source.layout().dtype(), [groups, filters, terms, rows]);
        let dtypes = [dtype, dtype.accumulator()];
        let tiles = ProductTiles::choose(planner, "convolution_weight", sizes, dtypes)?;
        let [splits] = planner.choose("convolution_weight", &ProductTiles::inputs(sizes, dtype), ["SPLITS"])?;
        let affordable = MAX_SCRATCH / (groups * filters * terms);
        if affordable == 0 {
            return Err(Error::unsupported("the weight has more than 2^30 terms"));
        }
        let span = rows.div_ceil(splits.min(affordable)).next_multiple_of(PANEL_BYTES / dtype.size());
        let splits = rows.div_ceil(span);
        let padded = [&[splits, groups, filters], window.taps(), &[padded_channels(&window)]].concat();
        let partials = planner.scratch(dtypes[1], &padded)?;

        let source = ["convolution_weight", include_str!("kernels/convolution_weight.cu")];
        let mut kernel = kernel(planner, source, &window, (&tiles, dtypes, true))?;
        let (down, across) = (filters.div_ceil(tiles.rows), terms.div_ceil(tiles.columns));
        kernel.divisor("down", down).divisor("across", across).divisor("groups", groups).size("span", span);
        kernel.reads("result", dtype, window.result.memory()).writes("partials", dtypes[1], partials.memory());
        let mut strides = partials.layout().strides().to_vec();
        strides[SPATIAL..].rotate_right(1);
        let partials =
            partials.as_strided(&[&[splits, groups, filters, channels], window.taps()].concat(), &strides, 0)?;
        // SAFETY: the tiles cover each split's sums, and the kernel checks every place, filter and channel.
        unsafe {
            planner.launch(kernel, splits * groups * down * across, tiles.threads)?;
            merge(planner, &partials, &window.weight)
        }
    }
}
