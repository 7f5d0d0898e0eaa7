//! A call's shapes and strides, reduced to what a distance kernel steps through.

use gemcut_runtime::{Args, DType, Dims, Error, Layout, Memory, Planner, Result, Walk, broadcast_shapes};

use super::norm::{Norm, Power};
use crate::common::require_float;

/// Checks two sets of points, and gives the shape of the distances between them.
pub(super) fn distances_shape(sides @ [(first, x1), (second, x2)]: [(&str, &Layout); 2]) -> Result<Dims> {
    require_float(first, x1.dtype())?;
    if x2.dtype() != x1.dtype() {
        return Err(Error::invalid(second, format!("must be {} like `{first}`, got {}", x1.dtype(), x2.dtype())));
    }
    for (name, points) in sides {
        if points.rank() < 2 {
            return Err(Error::invalid(
                name,
                format!("must have the shape [..., rows, features], got {:?}", points.shape()),
            ));
        }
    }
    let ([m, k], [n, other_k]) = (last_two(x1.shape()), last_two(x2.shape()));
    if other_k != k {
        return Err(Error::invalid(second, format!("must have {k} features like `{first}`, got {other_k}")));
    }
    let [batch1, batch2] = [x1, x2].map(|points| &points.shape()[..points.rank() - 2]);
    let mismatch =
        || Error::invalid(second, format!("must have batch dimensions that broadcast with {batch1:?}, got {batch2:?}"));
    let mut shape = broadcast_shapes(batch1, batch2).ok_or_else(mismatch)?;
    shape.extend([m, n]);
    Ok(shape)
}

pub(super) fn last_two<T: Copy>(values: &[T]) -> [T; 2] {
    [values[values.len() - 2], values[values.len() - 1]]
}

/// The batch dimensions of `whole` that `keep` accepts.
fn batch_walk<const N: usize>(whole: &Layout, tensors: [&Layout; N], keep: impl Fn(usize) -> bool) -> Walk<N> {
    let rank = whole.rank() - 2;
    let strides = tensors.map(|tensor| tensor.broadcast_strides(tensor.rank() - 2, rank));
    let dims = (0..rank).rev().filter(|&dim| keep(dim));
    Walk::new(dims.map(|dim| (whole.shape()[dim], strides.each_ref().map(|strides| strides[dim]))))
}

/// A call of `cdist`: in each batch, `m` rows against `n` rows of `k` features. Strides are `[row, column]`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Pairs {
    pub dtype: DType,
    pub norm: Norm,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// The position of `x1` among the arguments; `x2` follows it.
    pub first_arg: usize,
    /// Where the distances go, and how they lie there.
    pub target: Memory,
    pub layout: Layout,
    /// Over `x1`, `x2` and the output.
    pub batch: Walk<3>,
    pub x1: [isize; 2],
    pub x2: [isize; 2],
    pub out: [isize; 2],
}

impl Pairs {
    /// From the checked arguments `x1`, `x2` and `p`, the first of which is at position `first_arg`.
    pub fn new(args: &Args, first_arg: usize, target: Memory, out: &Layout) -> Result<Self> {
        let (x1, x2, norm) =
            (args.tensor(first_arg), args.tensor(first_arg + 1), Norm::new(args.float(first_arg + 2))?);
        let (dtype, [m, n], k) = (x1.dtype(), last_two(out.shape()), last_two(x1.shape())[1]);
        let batch = batch_walk(out, [x1, x2, out], |_| true);
        let [x1, x2, strides] = [x1, x2, out].map(|tensor| last_two(tensor.strides()));
        Ok(Self { dtype, norm, m, n, k, first_arg, target, layout: out.clone(), batch, x1, x2, out: strides })
    }

    /// A call of `cdist` itself.
    pub fn forward(planner: &Planner<'_>) -> Result<Self> {
        Self::new(planner.args, 0, Memory::Output(0), &planner.outputs[0])
    }

    /// The distances that `cdist_backward` uses, and whether they must be computed first. A half type rounds them too
    /// far for a gradient: it invents ties at p = infinity, and overflows.
    pub fn for_backward(planner: &mut Planner<'_>) -> Result<(Self, bool)> {
        let given = Self::new(planner.args, 1, Memory::Input(4), planner.args.tensor(4))?;
        let needed = !matches!(given.norm.power, Power::Count | Power::One) && given.layout.numel() > 0;
        if !needed || given.dtype == given.dtype.accumulator() {
            return Ok((given, false));
        }
        let layout = Layout::contiguous("workspace", given.dtype.accumulator(), given.layout.shape())?;
        Ok((Self::new(planner.args, 1, planner.workspace(layout.extent().len())?, &layout)?, true))
    }

    /// Whether every row of tensor number `tensor` is an aligned run of whole vectors of 4.
    fn has_vectors(&self, layout: &Layout, tensor: usize, strides: [isize; 2], columns: usize) -> bool {
        layout.alignment() >= (4 * layout.dtype().size()).min(16)
            && strides[1] == 1
            && columns.is_multiple_of(4)
            && strides[0] % 4 == 0
            && self.batch.dims().iter().all(|dim| dim.1[tensor] % 4 == 0)
    }

    /// Whether both sets of points can be read 4 features at a time.
    pub fn takes_vectors(&self, args: &Args) -> bool {
        [self.x1, self.x2]
            .into_iter()
            .enumerate()
            .all(|(side, strides)| self.has_vectors(args.tensor(self.first_arg + side), side, strides, self.k))
    }

    /// Whether the distances can be written 4 at a time.
    pub fn gives_vectors(&self) -> bool {
        self.has_vectors(&self.layout, 2, self.out, self.n)
    }

    /// What heuristics know of the call.
    pub fn facts(&self) -> [(&'static str, usize); 5] {
        let powers = !matches!(self.norm.power, Power::Count | Power::One | Power::Two | Power::Largest);
        [("BATCH", self.batch.count()), ("M", self.m), ("N", self.n), ("K", self.k), ("POWERS", powers.into())]
    }
}

/// One of `cdist_backward`'s outputs: the gradient of `m` own rows against `n` other rows. Strides are `[row, column]`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Gradient {
    pub dtype: DType,
    pub norm: Norm,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// The positions among the arguments of the own rows and of the other rows.
    pub own_arg: usize,
    pub other_arg: usize,
    /// Where the distances are, and their dtype.
    pub distances: (Memory, DType),
    /// Its position among the outputs.
    pub output: usize,
    /// The batch dimensions that the output has: over the other rows, `grad`, `cdist`, the own rows and the output.
    pub kept: Walk<5>,
    /// The batch dimensions that the own rows were broadcast along: over the other rows, `grad` and `cdist`.
    pub summed: Walk<3>,
    pub own: [isize; 2],
    pub other: [isize; 2],
    pub grad: [isize; 2],
    pub distance: [isize; 2],
    pub out: [isize; 2],
}

impl Gradient {
    /// The position of `grad` among the arguments.
    pub const GRAD_ARG: usize = 0;

    /// One for each output that has elements.
    pub fn each(args: &Args, outputs: &[Layout], distances: &Pairs) -> Result<Vec<Self>> {
        let (norm, grad, distance) = (distances.norm, args.tensor(Self::GRAD_ARG), &distances.layout);
        let side = |(output, out): (usize, &Layout)| {
            let (own_arg, other_arg) = (1 + output, 2 - output);
            let (own, other) = (args.tensor(own_arg), args.tensor(other_arg));
            let is_kept =
                |dim: usize| (dim + own.rank()).checked_sub(grad.rank()).is_some_and(|dim| own.shape()[dim] != 1);
            let own_first = |tensor: &Layout| {
                let strides = last_two(tensor.strides());
                [strides[output], strides[1 - output]]
            };
            let [m, k] = last_two(own.shape());
            Self {
                dtype: out.dtype(),
                norm,
                m,
                n: last_two(other.shape())[0],
                k,
                own_arg,
                other_arg,
                distances: (distances.target, distance.dtype()),
                output,
                kept: batch_walk(grad, [other, grad, distance, own, out], is_kept),
                summed: batch_walk(grad, [other, grad, distance], |dim| !is_kept(dim)),
                own: last_two(own.strides()),
                other: last_two(other.strides()),
                grad: own_first(grad),
                distance: own_first(distance),
                out: last_two(out.strides()),
            }
        };
        Ok(outputs.iter().enumerate().filter(|(_, out)| out.numel() > 0).map(side).collect())
    }

    /// What heuristics know of the call.
    pub fn facts(&self) -> [(&'static str, usize); 4] {
        [("BATCH", self.kept.count()), ("M", self.m), ("N", self.n * self.summed.count()), ("K", self.k)]
    }
}
