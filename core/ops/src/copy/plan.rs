//! Plans the portable kernels.

use gemcut_runtime::{DType, Layout, Memory, Planner, Result, Scalar, Walk};

use super::call::args::{ArangeArgs, SelectScatterArgs};
use super::call::cat::Part;
use super::call::select_scatter::Scatter;
use super::call::window::{Axis, Background, Window};
use crate::common::vector;

/// Without a conversion only the size matters, so one compiled kernel serves several dtypes.
fn kernel_dtypes(to: DType, from: DType) -> [DType; 2] {
    if to == from { [vector::word(to.size()); 2] } else { [to, from] }
}

pub(super) fn arange(planner: &mut Planner<'_>) -> Result<()> {
    let ArangeArgs { start, step, dtype, .. } = planner.args.read();
    let out = &planner.outputs[0];
    let compute = if dtype.is_float() { dtype.accumulator() } else { DType::I64 };
    let [block, items] = planner.choose("arange", &[("N", out.numel())], ["BLOCK", "ITEMS"])?;
    let vector_width = vector::contiguous_width(out);
    let mut kernel = planner.kernel("arange", &[include_str!("kernels/arange.cu")]);
    kernel.alias("T", dtype).compute_alias("Acc", compute).constant("VEC", vector_width).constant("ITEMS", items);
    kernel.writes("out", dtype, Memory::Output(0)).size("count", out.numel()).stride("stride", out.strides()[0]);
    kernel.number("start", compute, start.into()).number("step", compute, step.into());
    // SAFETY: the threads cover `count` elements and stop there, and vectors are used only where they are aligned.
    unsafe { planner.launch(kernel, out.numel().div_ceil(block * items * vector_width), block) }
}

pub(super) fn select_scatter(planner: &mut Planner<'_>) -> Result<()> {
    let SelectScatterArgs { input, src, .. } = planner.args.read();
    let out = &planner.outputs[0];
    let scatter = Scatter::new(planner.args, out)?;
    let [block, items] = planner.choose("select_scatter", &[("N", out.numel())], ["BLOCK", "ITEMS"])?;

    let fits = |width| (0..2).all(|slot| scatter.full.is_vectorizable(slot, width));
    let vector_width = vector::largest_width(&[out, &input], fits);
    let src_takes_vectors = vector_width == 1 || vector::is_vectorizable(&src, &scatter.slice, 0, vector_width);
    let slice_in_vectors = src.dtype() == out.dtype() && src_takes_vectors && scatter.run % vector_width == 0;
    let [to, from] = kernel_dtypes(out.dtype(), src.dtype());

    let mut kernel = planner.kernel("select_scatter", &[include_str!("kernels/select_scatter.cu")]);
    kernel.alias("T", to).constant("VEC", vector_width).constant("ITEMS", items);
    kernel.constant("SLICE_IN_VECTORS", slice_in_vectors.into());
    kernel.reads("input", to, input.memory()).reads("src", from, src.memory());
    kernel.writes("out", to, Memory::Output(0));
    kernel.size("count", out.numel()).size("start", scatter.start).size("run", scatter.run);
    kernel.divisor("period", scatter.period).walk("full", &scatter.full).walk("slice", &scatter.slice);
    // SAFETY: the threads cover `count` elements and stop there, and vectors are used only where they are aligned.
    unsafe { planner.launch(kernel, out.numel().div_ceil(block * items * vector_width), block) }
}

/// The axes are padded to a multiple of this, so that all usual layouts share a compile.
const USUAL_AXES: usize = 3;

pub(super) fn window(planner: &mut Planner<'_>) -> Result<()> {
    let mut window = Window::new(planner)?;
    let out = &planner.outputs[0];
    let dtype = out.dtype();
    let [block, items] = planner.choose("window", &[("N", out.numel())], ["BLOCK", "ITEMS"])?;
    let is_flat = out.is_dense() && window.axes.iter().all(|axis| axis.out_stride > 0 || axis.size == 1);
    let is_vectorized = is_flat && vector::is_aligned(out, vector::full_width(dtype));
    let vector_width = if is_vectorized { vector::compute_width([dtype]) } else { 1 };
    let [to, from] = kernel_dtypes(dtype, window.source.dtype());
    window.axes.resize(window.axes.len().next_multiple_of(USUAL_AXES), Axis::full(1, 0));

    let mut kernel = planner.kernel("window", &[include_str!("kernels/window.cu")]);
    kernel
        .alias("T", to)
        .alias("From", from)
        .alias("Word", if vector_width == 1 { vector::word(dtype.size()) } else { DType::I32 });
    kernel.constant("VEC", vector_width).constant("ITEMS", items).constant("AXES", window.axes.len());
    kernel.constant("STEPPED", window.axes.iter().any(|axis| axis.step > 1).into());
    kernel.constant("SLOPED", (window.diagonal != 0 || window.axes.iter().any(|axis| axis.slope != 0)).into());
    kernel.constant("ON_TENSOR", matches!(window.background, Background::Tensor(_)).into());
    kernel.writes("out", to, Memory::Output(0)).reads("source", from, window.source.memory());
    match window.background {
        Background::Zero => kernel.number("background", to, Scalar::Int(0)),
        Background::Number(value) => kernel.scalar("background", dtype, value.position),
        Background::Tensor(tensor) => kernel.reads("background", to, tensor.memory()),
    };
    kernel.size("count", out.numel()).stride("origin", window.origin).stride("diagonal", window.diagonal);
    // These are the kernel's array of `Axis`.
    for (number, axis) in window.axes.iter().enumerate() {
        let name = |field: &str| format!("{field}{number}");
        kernel.divisor(&name("size"), axis.size).divisor(&name("step"), axis.step);
        kernel.size(&name("start"), axis.start).size(&name("span"), axis.span).stride(&name("slope"), axis.slope);
        kernel.stride(&name("out"), axis.out_stride).stride(&name("background"), axis.background_stride);
        kernel.stride(&name("source"), axis.source_stride);
    }
    // SAFETY: the threads cover `count` elements and stop there, the source is read only inside the window, and vectors
    // are used only where they are aligned.
    unsafe { planner.launch(kernel, out.numel().div_ceil(block * items * vector_width), block) }
}

/// Walks are padded to a multiple of this, so that all usual layouts share a compile.
const USUAL_RANK: usize = 4;
/// The tensors that a launch may have room for. Each is a compile, and a launch pays for each byte of parameters.
const CAPACITIES: [usize; 3] = [2, 8, 32];
/// The bytes of parameters that come before the parts.
const HEADER_BYTES: usize = 16;
/// As in `cat.cu`: a kind below this is the base-2 logarithm of a word's bytes, and one from it is a dtype to convert.
const FIRST_DTYPE: usize = 8;

/// A part counted in the words that the kernel loads and stores.
struct PartInWords {
    memory: Memory,
    kind: usize,
    offset: isize,
    walk: Walk<2>,
}

impl PartInWords {
    fn new(part: Part, out: &Layout) -> Self {
        let Part { memory, dtype, alignment, offset, walk } = part;
        if dtype != out.dtype() {
            return Self { memory, kind: FIRST_DTYPE + dtype as usize, offset, walk };
        }
        let (length, inner) = walk.dims()[0];
        let outer = &walk.dims()[1..];
        let max_width = if inner == [1, 1] { alignment.min(out.alignment()) / dtype.size() } else { 1 };
        // The lowest bit that is set in any of these is the largest width that divides them all.
        let multiples = outer.iter().flat_map(|dim| dim.1).fold(offset | (length | max_width) as isize, |a, b| a | b);
        let shift = multiples.trailing_zeros();
        let outer = outer.iter().map(|&(size, strides)| (size, strides.map(|stride| stride >> shift)));
        let walk = Walk::new([(length >> shift, inner)].into_iter().chain(outer));
        Self { memory, kind: (dtype.size().ilog2() + shift) as usize, offset: offset >> shift, walk }
    }

    /// How many times `ITEMS` a thread moves, as in `cat.cu`.
    fn words_per_item(&self) -> usize {
        if self.kind < FIRST_DTYPE { (vector::VECTOR_BYTES >> self.kind).min(4) } else { 2 }
    }
}

pub(super) fn cat(planner: &mut Planner<'_>) -> Result<()> {
    let (args, out) = (planner.args, &planner.outputs[0]);
    let [block, items] = planner.choose("cat", &[("N", out.numel())], ["BLOCK", "ITEMS"])?;
    let parts: Vec<_> = Part::all(args, out).into_iter().map(|part| PartInWords::new(part, out)).collect();

    let rank = parts.iter().map(|part| part.walk.dims().len()).max().unwrap_or(1).next_multiple_of(USUAL_RANK);
    let converts = parts.iter().any(|part| part.kind >= FIRST_DTYPE);
    // A kernel has 32-bit indices if no tensor reaches past this many elements.
    let has_32_bit_indices = args
        .tensors()
        .chain([out])
        .all(|tensor| tensor.numel().max(tensor.extent().len() / tensor.dtype().size()) <= 1 << 30);
    let part_bytes = planner.device.max_param_bytes.min(4096).saturating_sub(HEADER_BYTES);
    let max_parts = part_bytes / if has_32_bit_indices { 24 + 20 * rank } else { 40 + 32 * rank };
    let capacity = CAPACITIES.into_iter().find(|&capacity| capacity >= parts.len()).unwrap_or(CAPACITIES[2]);
    let capacity = capacity.min(1 << max_parts.max(1).ilog2());

    for batch in parts.chunks(capacity) {
        let mut kernel = planner.kernel("cat", &[include_str!("kernels/cat.cu")]);
        kernel.alias("T", if converts { out.dtype() } else { DType::U8 }).constant("CONVERTS", converts.into());
        kernel.constant("PARTS", capacity).constant("RANK", rank).constant("ITEMS", items);
        kernel.writes("out", DType::U8, Memory::Output(0));
        let mut blocks = 0;
        // These are the kernel's array of `Part`. The spare ones start past the last block.
        for number in 0..capacity {
            let part = &batch[number.min(batch.len() - 1)];
            let name = |field: &str| format!("{field}{number}");
            kernel.reads(&name("data"), DType::U8, part.memory);
            kernel.number(&name("kind"), DType::I32, Scalar::Int(part.kind as i64));
            kernel.size(&name("first_block"), blocks).size(&name("count"), part.walk.count());
            kernel.stride(&name("offset"), part.offset).walk(&name("walk"), &part.walk.clone().padded(rank));
            if number < batch.len() {
                blocks += part.walk.count().div_ceil(block * items * part.words_per_item());
            }
        }
        // SAFETY: the parts tile the output, each one's threads stop at its `count`, and its words are aligned.
        unsafe { planner.launch(kernel, blocks, block) }?;
    }
    Ok(())
}
