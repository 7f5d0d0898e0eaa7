//! Plans the masked pass, for the layouts in which one index serves the input, the output and the source.

use gemcut_plugin::{Error, Layout, Memory, Planner, Result, TensorArg, arguments};

pub(crate) const KERNEL: &str = "kunlunxin_select_scatter";

arguments! {
    struct SelectScatterArgs<'a> { input: TensorArg<'a>, src: TensorArg<'a>, dim: i64, index: i64 }
}

/// Whether `tensor` has no gaps when its dimensions are nested as `order` lists them, innermost first.
fn is_dense_in(tensor: &Layout, order: impl Iterator<Item = usize>) -> bool {
    let mut step = 1;
    order.filter(|&dim| tensor.shape()[dim] > 1).all(|dim| {
        let fits = tensor.strides()[dim] == step;
        step *= tensor.shape()[dim] as isize;
        fits
    })
}

pub(crate) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let SelectScatterArgs { input, src, dim, index } = planner.args.read();
    let out = &planner.outputs[0];
    let dim = dim.rem_euclid(out.rank() as i64) as usize;
    let index = index.rem_euclid(out.shape()[dim] as i64) as usize;

    // The pass follows the output's memory, not its row-major order, so a transposed output is written rightly.
    let mut order: Vec<_> = (0..out.rank()).rev().collect();
    order.sort_by_key(|&other| (out.strides()[other], out.shape()[other]));
    let in_src = order.iter().filter(|&&other| other != dim).map(|&other| other - usize::from(other > dim));
    if !(is_dense_in(out, order.iter().copied())
        && is_dense_in(&input, order.iter().copied())
        && is_dense_in(&src, in_src))
    {
        return Err(Error::unsupported("the tensors are not all dense in one order of dimensions"));
    }
    if src.dtype() != out.dtype() {
        return Err(Error::unsupported("`src` needs converting"));
    }
    let after = order.iter().take_while(|&&other| other != dim).map(|&other| out.shape()[other]).product();

    let [block] = planner.choose(KERNEL, &[("N", out.numel())], ["BLOCK"])?;
    let dtype = out.dtype();
    let mut kernel = planner.kernel(KERNEL, &[include_str!("select_scatter.cu")]);
    kernel.reads("input", dtype, input.memory()).reads("src", dtype, src.memory());
    kernel.writes("out", dtype, Memory::Output(0));
    kernel.size("count", out.numel()).size("index", index).divisor("after", after).divisor("along", out.shape()[dim]);
    // SAFETY: the threads cover the output and stop at its end, and all three tensors were found to be dense.
    unsafe { planner.launch(kernel, out.numel().div_ceil(block), block) }
}
