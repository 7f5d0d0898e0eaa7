//! Plans `randn`. The host decides how far the generator advances, so an override cannot get that wrong.

use gemcut_plugin::{Memory, Planner, Result, Walk};

pub(crate) const KERNEL: &str = "tsingmicro_randn";

pub(crate) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let out = &planner.outputs[0];
    let [span] = planner.choose(KERNEL, &[("N", out.numel())], ["SPAN"])?;
    let mut kernel = planner.kernel(KERNEL, &[include_str!("cos_sin.cuh"), include_str!("randn.cu")]);
    kernel.alias("T", out.dtype()).writes("out", out.dtype(), Memory::Output(0)).generator("generator", 1);
    kernel.size("count", out.numel()).size("span", span).walk("place", &Walk::row_major(out));
    // SAFETY: the blocks cover the output and stop at its end.
    unsafe { planner.launch(kernel, out.numel().div_ceil(span), planner.device.warp_size) }
}
