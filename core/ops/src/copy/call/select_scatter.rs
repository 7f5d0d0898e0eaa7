//! A call of `select_scatter`, in the order of the output's memory.

use gemcut_runtime::{Args, Dims, Error, Layout, Result, Walk, wrap_dim};

use super::args::SelectScatterArgs;

/// The dimension and the index along it.
pub fn slice_of(args: &Args) -> Result<(usize, usize)> {
    let SelectScatterArgs { input, dim, index, .. } = args.read();
    if input.rank() == 0 {
        return Err(Error::invalid("input", "must have at least one dimension, got a 0-d tensor"));
    }
    let dim = wrap_dim("dim", dim, input.rank())?;
    Ok((dim, wrap_dim("index", index, input.shape()[dim])?))
}

pub fn without(values: &[usize], dim: usize) -> Dims {
    values[..dim].iter().chain(&values[dim + 1..]).copied().collect()
}

/// A call seen in the order of the output's memory: in every `period` elements, `run` from `start` come from `src`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Scatter {
    /// Over the output and the input.
    pub full: Walk<2>,
    /// Over `src`.
    pub slice: Walk<1>,
    /// Over the output, from `slice_offset`, and `src`.
    pub slice_in_out: Walk<2>,
    pub slice_offset: isize,
    pub period: usize,
    pub start: usize,
    pub run: usize,
}

impl Scatter {
    /// From checked arguments.
    pub fn new(args: &Args, out: &Layout) -> Result<Self> {
        let SelectScatterArgs { input, src, .. } = args.read();
        let (dim, index) = slice_of(args)?;
        let order = out.order();
        let run: usize = order.iter().take_while(|&&other| other != dim).map(|&other| out.shape()[other]).product();
        let slice = (order.iter().filter(|&&other| other != dim)).map(|&other| {
            (out.shape()[other], [out.strides()[other], src.strides()[other - usize::from(other > dim)]])
        });
        Ok(Self {
            full: Walk::new(order.iter().map(|&dim| (out.shape()[dim], [out.strides()[dim], input.strides()[dim]]))),
            slice: Walk::new(slice.clone().map(|(size, [_, stride])| (size, [stride]))),
            slice_in_out: Walk::new(slice),
            slice_offset: index as isize * out.strides()[dim],
            period: run * out.shape()[dim],
            start: run * index,
            run,
        })
    }
}
