//! A call of `cat`, as a copy of each tensor into its part of the output.

use gemcut_runtime::{Args, DType, Layout, Memory, TensorArg, Walk};

use super::args::CatArgs;

/// A tensor of shape `[0]` may be joined to any other, as in PyTorch.
pub fn is_shaped(tensor: &TensorArg<'_>) -> bool {
    tensor.shape() != [0]
}

/// A tensor that has elements, and where it goes in the output.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Part {
    pub memory: Memory,
    pub dtype: DType,
    /// Of its first element, in bytes.
    pub alignment: usize,
    /// Where it starts in the output.
    pub offset: isize,
    /// Over the output and the tensor, in the order of the output's memory.
    pub walk: Walk<2>,
}

impl Part {
    /// From checked arguments.
    pub fn all(args: &Args, out: &Layout) -> Vec<Self> {
        let CatArgs { dim, tensors } = args.read();
        let dim = dim.rem_euclid(out.rank() as i64) as usize;
        let order = out.order();
        let mut start = 0;
        let part = |tensor: TensorArg<'_>| {
            let offset = start as isize * out.strides()[dim];
            start += tensor.shape()[dim];
            let dims = order.iter().map(|&dim| (tensor.shape()[dim], [out.strides()[dim], tensor.strides()[dim]]));
            let walk = Walk::new(dims);
            Self { memory: tensor.memory(), dtype: tensor.dtype(), alignment: tensor.alignment(), offset, walk }
        };
        tensors.iter().filter(|tensor| tensor.numel() > 0).map(part).collect()
    }
}
