//! `cat`.

use gemcut_runtime::{ArgKind, Args, Case, DType, Dims, Error, Expected, Inputs, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Schema, Walk, wrap_dim};

pub(super) struct Cat;

/// A tensor of shape `[0]` may be joined to any other, as in PyTorch.
fn is_shaped(tensor: &&Layout) -> bool {
    tensor.shape() != [0]
}

/// A tensor that has elements, and its place in the output.
#[derive(Clone, Debug)]
pub struct Part {
    /// Its position among the arguments.
    pub position: usize,
    /// Its dtype.
    pub dtype: DType,
    /// Where it starts in the output.
    pub offset: isize,
    /// Over the output and the tensor, in the order of the output's memory.
    pub walk: Walk<2>,
}

impl Part {
    /// From checked arguments.
    pub fn all(args: &Args, out: &Layout) -> Vec<Self> {
        let (dim, order, mut start) = (args.int(0).rem_euclid(out.rank() as i64) as usize, out.order(), 0);
        let part = |(tensor, position): (&Layout, usize)| {
            let offset = start as isize * out.strides()[dim];
            start += tensor.shape()[dim];
            let dims = order.iter().map(|&dim| (tensor.shape()[dim], [out.strides()[dim], tensor.strides()[dim]]));
            Self { position, dtype: tensor.dtype(), offset, walk: Walk::new(dims) }
        };
        args.tensors().zip(1..).filter(|(tensor, _)| tensor.numel() > 0).map(part).collect()
    }
}

impl Operator for Cat {
    fn schema(&self) -> Schema {
        let schema = Schema::new("cat", "copy", "The tensors one after another along dim, in their promoted dtype");
        super::with_kernel(
            schema.arg("dim", ArgKind::Int).arg("tensors", ArgKind::Tensors),
            "cat",
            include_str!("cat.yaml"),
        )
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        if let Some(number) = args.tensors().position(|tensor| tensor.rank() == 0) {
            return Err(Error::invalid("tensors", format!("must have dimensions, but tensor {number} is 0-d")));
        }
        let first = args.tensors().find(is_shaped).unwrap_or(args.tensor(1)).shape();
        let (dim, mut shape) = (wrap_dim("dim", args.int(0), first.len())?, Dims::from(first));
        shape[dim] = 0;
        for own in args.tensors().filter(is_shaped).map(Layout::shape) {
            if own.len() != first.len() || (0..own.len()).any(|other| other != dim && own[other] != first[other]) {
                let problem = format!("must have one shape except in dimension {dim}, got {first:?} and {own:?}");
                return Err(Error::invalid("tensors", problem));
            }
            shape[dim] = shape[dim].saturating_add(own[dim]);
        }
        let dtype = args.tensors().map(Layout::dtype).fold(DType::Bool, DType::promote);
        Ok(vec![super::format::inherited("tensors", dtype, &shape, args.tensors())?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        super::cat_plan::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        Box::new(move |_, index| {
            let (dim, mut own) = (inputs.args.int(0).rem_euclid(index.len() as i64) as usize, Dims::from(index));
            for tensor in inputs.tensors.iter().filter(|tensor| is_shaped(&tensor.layout())) {
                match own[dim].checked_sub(tensor.layout().shape()[dim]) {
                    Some(rest) => own[dim] = rest,
                    None => return Expected::exactly(tensor.at(&own)),
                }
            }
            unreachable!("the index is within the output")
        })
    }

    fn cases(&self) -> Vec<Case> {
        super::cases::cat()
    }
}
