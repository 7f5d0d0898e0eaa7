//! Fills in the portable kernel of a window.

use gemcut_runtime::{DType, Memory, Planner, Result, Scalar};

use super::window::{Axis, Background, Window};
use super::word;

/// The axes are padded to a multiple of this, so that all usual layouts share a compile.
const USUAL_AXES: usize = 3;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (mut window, out) = (Window::new(planner)?, &planner.outputs[0]);
    let (dtype, source_dtype) = (out.dtype(), planner.args.tensor(window.source).dtype());
    let [block, items] = planner.choose("window", &[("N", out.numel())], ["BLOCK", "ITEMS"])?;
    let is_flat = out.is_dense() && window.axes.iter().all(|axis| axis.out_stride > 0 || axis.size == 1);
    let vector_width = if is_flat && out.alignment() == 16 { (16 / dtype.size()).min(8) } else { 1 };
    let [to, from] = if source_dtype == dtype { [word(dtype); 2] } else { [dtype, source_dtype] };
    window.axes.resize(window.axes.len().next_multiple_of(USUAL_AXES), Axis::whole(1, 0));

    let mut kernel = planner.kernel("window", &[include_str!("kernels/window.cu")]);
    kernel.alias("T", to).alias("From", from).alias("Word", if vector_width == 1 { word(dtype) } else { DType::I32 });
    kernel.constant("VEC", vector_width).constant("ITEMS", items).constant("AXES", window.axes.len());
    kernel.constant("STEPPED", window.axes.iter().any(|axis| axis.step > 1).into());
    kernel.constant("SLOPED", (window.lean != 0 || window.axes.iter().any(|axis| axis.slope != 0)).into());
    kernel.constant("ON_TENSOR", matches!(window.background, Background::Tensor(_)).into());
    kernel.writes("out", to, Memory::Output(0)).reads("source", from, Memory::Input(window.source));
    match window.background {
        Background::Zero => kernel.number("background", to, Scalar::Int(0)),
        Background::Number(position) => kernel.scalar("background", dtype, position),
        Background::Tensor(position) => kernel.reads("background", to, Memory::Input(position)),
    };
    kernel.size("count", out.numel()).stride("origin", window.origin).stride("lean", window.lean);
    // These are the kernel's array of `Axis`.
    for (number, axis) in window.axes.iter().enumerate() {
        let name = |field: &str| format!("{field}{number}");
        kernel.divisor(&name("size"), axis.size).divisor(&name("step"), axis.step);
        kernel.size(&name("start"), axis.start).size(&name("reach"), axis.reach).stride(&name("slope"), axis.slope);
        kernel.stride(&name("out"), axis.out_stride).stride(&name("background"), axis.background_stride);
        kernel.stride(&name("source"), axis.source_stride);
    }
    // SAFETY: the threads cover `count` elements and stop there, the source is read only inside the window, and vectors
    // are used only where they are aligned.
    unsafe { planner.launch(kernel, out.numel().div_ceil(block * items * vector_width), block) }
}
