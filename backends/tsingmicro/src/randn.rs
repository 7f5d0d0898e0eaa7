//! Plans `randn`. The host decides how far the generator advances, so an override cannot get that wrong.

use gemcut_plugin::{DType, GeneratorArg, Memory, Planner, Result, Walk, arguments};

pub(crate) const KERNEL: &str = "tsingmicro_randn";

arguments! {
    struct RandnArgs<'a> { size: &'a [i64], generator: GeneratorArg, dtype: DType }
}

pub(crate) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let RandnArgs { generator, dtype, .. } = planner.args.read();
    let out = &planner.outputs[0];
    let [span] = planner.choose(KERNEL, &[("N", out.numel())], ["SPAN"])?;
    let mut kernel = planner.kernel(KERNEL, &[include_str!("cos_sin.cuh"), include_str!("randn.cu")]);
    kernel.alias("T", dtype).writes("out", dtype, Memory::Output(0)).generator("generator", generator.position);
    kernel.size("count", out.numel()).size("span", span).walk("walk", &Walk::row_major(out));
    // SAFETY: the blocks cover the output and stop at its end.
    unsafe { planner.launch(kernel, out.numel().div_ceil(span), planner.device.warp_size) }
}
