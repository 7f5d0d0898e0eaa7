//! A checked call: its arguments, and the sizes and strides that a distance kernel steps through.

use gemcut_runtime::{DType, Dims, Error, Kernel, Layout, Memory, Planner, Result, TensorArg, TensorRef, Walk};
use gemcut_runtime::{Value, arguments, broadcast_shapes};

use super::norm::{Norm, Power};
use crate::common::{require_float, vector};

arguments! {
    pub(super) struct CdistArgs<'a> {
        x1: TensorArg<'a>,
        x2: TensorArg<'a>,
        p: f64 = 2.0,
    }

    pub(super) struct CdistBackwardArgs<'a> {
        grad: TensorArg<'a>,
        x1: TensorArg<'a>,
        x2: TensorArg<'a>,
        p: f64,
        cdist: TensorArg<'a>,
        output_mask: &'a [i64] = Value::Ints(&[1, 1]),
    }
}

/// Checks two sets of points, and gives the shape of the distances between them.
pub(super) fn distances_shape(x1: TensorArg<'_>, x2: TensorArg<'_>) -> Result<Dims> {
    let (first, second) = (x1.name, x2.name);
    require_float(first, x1.dtype())?;
    if x2.dtype() != x1.dtype() {
        return Err(Error::invalid(second, format!("must be {} like `{first}`, got {}", x1.dtype(), x2.dtype())));
    }
    if let Some(wrong) = [x1, x2].into_iter().find(|points| points.rank() < 2) {
        let problem = format!("must have the shape [..., rows, features], got {:?}", wrong.shape());
        return Err(Error::invalid(wrong.name, problem));
    }
    let [m, k] = last_two(x1.shape());
    let [n, other_k] = last_two(x2.shape());
    if other_k != k {
        return Err(Error::invalid(second, format!("must have {k} features like `{first}`, got {other_k}")));
    }
    let [batch1, batch2] = [x1, x2].map(|points| &points.layout.shape()[..points.rank() - 2]);
    let mismatch =
        || Error::invalid(second, format!("must have batch dimensions that broadcast with {batch1:?}, got {batch2:?}"));
    let mut shape = broadcast_shapes(batch1, batch2).ok_or_else(mismatch)?;
    shape.extend([m, n]);
    Ok(shape)
}

pub(super) fn last_two<T: Copy>(values: &[T]) -> [T; 2] {
    [values[values.len() - 2], values[values.len() - 1]]
}

/// A tensor whose last two dimensions are matrices, and where it is.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Matrices {
    pub memory: Memory,
    pub layout: Layout,
    /// From one row to the next, and from one column to the next, as a kernel sees them.
    pub strides: [isize; 2],
}

impl Matrices {
    fn new(memory: Memory, layout: &Layout) -> Self {
        Self { memory, layout: layout.clone(), strides: last_two(layout.strides()) }
    }

    fn of(arg: TensorArg<'_>) -> Self {
        Self::new(arg.memory(), arg.layout)
    }

    /// Reserves `count` row-major tensors of this shape, end to end, in the accumulator's dtype.
    pub(super) fn accumulators(&self, planner: &mut Planner<'_>, count: usize) -> Result<Self> {
        let layout = Layout::contiguous("workspace", self.dtype().accumulator(), self.layout.shape())?;
        Ok(Self::new(planner.workspace(count * layout.extent().len())?, &layout))
    }

    fn transposed(&self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self.clone() }
    }

    /// That of its elements.
    pub fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    /// Gives a kernel a pointer to read and the two strides, under these names.
    pub(super) fn read_by(&self, kernel: &mut Kernel<'_>, [name, row, column]: [&str; 3]) {
        kernel.reads(name, self.dtype(), self.memory).stride(row, self.strides[0]).stride(column, self.strides[1]);
    }

    /// Likewise, to write.
    pub(super) fn written_by(&self, kernel: &mut Kernel<'_>, [name, row, column]: [&str; 3]) {
        kernel.writes(name, self.dtype(), self.memory).stride(row, self.strides[0]).stride(column, self.strides[1]);
    }

    /// Whether every row is an aligned run of vectors of 4.
    pub(super) fn is_vectorizable(&self) -> bool {
        vector::has_lines_of_vectors(&self.layout, 4) && self.strides[1] == 1 && self.strides[0] % 4 == 0
    }
}

/// Walks `tensors` over those batch dimensions of `distances` that `keep` accepts.
fn batch_walk<const N: usize>(distances: &Matrices, tensors: [&Matrices; N], keep: impl Fn(usize) -> bool) -> Walk<N> {
    let rank = distances.layout.rank() - 2;
    let strides = tensors.map(|tensor| tensor.layout.broadcast_strides(tensor.layout.rank() - 2, rank));
    let dims = (0..rank).rev().filter(|&dim| keep(dim));
    Walk::new(dims.map(|dim| (distances.layout.shape()[dim], strides.each_ref().map(|strides| strides[dim]))))
}

/// A call of `cdist`: in each batch, `m` rows against `n` rows of `k` features.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Pairs {
    /// That of the points.
    pub dtype: DType,
    pub norm: Norm,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// Over `x1`, `x2` and `out`.
    pub batch: Walk<3>,
    pub x1: Matrices,
    pub x2: Matrices,
    /// The distances.
    pub out: Matrices,
}

impl Pairs {
    fn new(x1: Matrices, x2: Matrices, norm: Norm, out: Matrices) -> Self {
        let [m, n] = last_two(out.layout.shape());
        let [_, k] = last_two(x1.layout.shape());
        let batch = batch_walk(&out, [&x1, &x2, &out], |_| true);
        Self { dtype: x1.dtype(), norm, m, n, k, batch, x1, x2, out }
    }

    /// The call of `cdist` that is being planned.
    pub fn of_cdist(planner: &Planner<'_>) -> Result<Self> {
        let CdistArgs { x1, x2, p } = planner.args.read();
        let out = Matrices::new(Memory::Output(0), &planner.outputs[0]);
        Ok(Self::new(Matrices::of(x1), Matrices::of(x2), Norm::new(p)?, out))
    }

    /// The same call as one matrix of rows, if every batch shares `x2` and they follow each other in `x1` and the output.
    pub(super) fn folded(self, planner: &Planner<'_>) -> Result<Self> {
        let (m, [x1_row, out_row]) = (self.m, [self.x1.strides[0], self.out.strides[0]]);
        let &[(batches @ 2.., [x1_batch, 0, out_batch])] = self.batch.dims() else { return Ok(self) };
        if [x1_batch, out_batch] != [x1_row, out_row].map(|row| row.wrapping_mul(m as isize)) {
            return Ok(self);
        }
        let matrix = |of: &Matrices, tensor: TensorRef, shape: [usize; 2]| {
            tensor.as_strided(&shape, &of.strides, 0).map(|view| Matrices::new(of.memory, view.layout()))
        };
        let x1 = matrix(&self.x1, planner.input(0), [batches * m, self.k])?;
        let x2 = matrix(&self.x2, planner.input(1), [self.n, self.k])?;
        Ok(Self::new(x1, x2, self.norm, matrix(&self.out, planner.output(0), [batches * m, self.n])?))
    }

    pub(super) fn with_output(&self, out: Matrices) -> Self {
        Self::new(self.x1.clone(), self.x2.clone(), self.norm, out)
    }

    /// How many features of both sets of points can be loaded at once.
    pub(super) fn vector_width(&self) -> usize {
        if self.x1.is_vectorizable() && self.x2.is_vectorizable() { 4 } else { 1 }
    }

    /// Gives a kernel `x1`, `x2`, their strides and `batch`.
    pub(super) fn declare_points(&self, kernel: &mut Kernel<'_>) {
        self.x1.read_by(kernel, ["x1", "x1_row", "x1_feature"]);
        self.x2.read_by(kernel, ["x2", "x2_row", "x2_feature"]);
        kernel.walk("batch", &self.batch);
    }

    /// What heuristics know of the call.
    pub(super) fn facts(&self) -> [(&'static str, usize); 5] {
        let powers = !matches!(self.norm.power, Power::Count | Power::One | Power::Two | Power::Largest);
        [("BATCH", self.batch.count()), ("M", self.m), ("N", self.n), ("K", self.k), ("POWERS", powers.into())]
    }
}

/// A call of `cdist_backward`.
#[derive(Clone, Debug)]
pub struct Backward {
    /// The call of `cdist` that it differentiates.
    pub pairs: Pairs,
    grad: Matrices,
}

impl Backward {
    /// The call that is being planned.
    pub fn new(planner: &Planner<'_>) -> Result<Self> {
        let CdistBackwardArgs { grad, x1, x2, p, cdist, .. } = planner.args.read();
        let pairs = Pairs::new(Matrices::of(x1), Matrices::of(x2), Norm::new(p)?, Matrices::of(cdist));
        Ok(Self { pairs, grad: Matrices::of(grad) })
    }

    /// If the given distances are of a half type, has `forward` plan them again in f32, and uses those. Rounded to
    /// a half type, they tie falsely at p = infinity, and overflow.
    pub fn with_precise_distances(
        mut self,
        planner: &mut Planner<'_>,
        forward: impl FnOnce(&mut Planner<'_>, &Pairs) -> Result<()>,
    ) -> Result<Self> {
        let Pairs { dtype, norm, ref out, .. } = self.pairs;
        let are_used = !matches!(norm.power, Power::Count | Power::One) && out.layout.numel() > 0;
        if are_used && dtype != dtype.accumulator() {
            self.pairs = self.pairs.with_output(out.accumulators(planner, 1)?);
            forward(planner, &self.pairs)?;
        }
        Ok(self)
    }

    /// One for each of `outputs` that has elements.
    pub fn gradients(&self, outputs: &[Layout]) -> Vec<Gradient> {
        let wanted = outputs.iter().enumerate().filter(|(_, out)| out.numel() > 0);
        wanted.map(|(side, out)| self.gradient(side, Matrices::new(Memory::Output(side), out))).collect()
    }

    pub(super) fn gradient(&self, side: usize, out: Matrices) -> Gradient {
        let Pairs { dtype, norm, k, ref x1, ref x2, .. } = self.pairs;
        let [own, other] = if side == 0 { [x1, x2] } else { [x2, x1] }.map(Matrices::clone);
        let [grad, distances] =
            [&self.grad, &self.pairs.out].map(|pairs| if side == 0 { pairs.clone() } else { pairs.transposed() });
        let [m, n] = [&own, &other].map(|points| last_two(points.layout.shape())[0]);
        let missing = grad.layout.rank() - own.layout.rank();
        let is_kept = |dim: usize| dim >= missing && own.layout.shape()[dim - missing] != 1;
        let kept = batch_walk(&grad, [&other, &grad, &distances, &own, &out], is_kept);
        let summed = batch_walk(&grad, [&other, &grad, &distances], |dim| !is_kept(dim));
        Gradient { dtype, norm, m, n, k, side, kept, summed, own, other, grad, distances, out }
    }
}

/// One of `cdist_backward`'s outputs: the gradient of `m` own rows against `n` other rows.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Gradient {
    /// That of the points.
    pub dtype: DType,
    pub norm: Norm,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// 0 if the own rows are `x1`, and 1 if they are `x2`.
    pub side: usize,
    /// The batch dimensions that the output has: over `other`, `grad`, `distances`, `own` and `out`.
    pub kept: Walk<5>,
    /// The batch dimensions that the own rows were broadcast along: over `other`, `grad` and `distances`.
    pub summed: Walk<3>,
    pub own: Matrices,
    pub other: Matrices,
    /// It has a row for each own row, as `distances` has.
    pub grad: Matrices,
    pub distances: Matrices,
    pub out: Matrices,
}

impl Gradient {
    /// Gives a kernel `other`, `grad`, `distance` and their strides.
    pub(super) fn declare_pairs(&self, kernel: &mut Kernel<'_>) {
        self.other.read_by(kernel, ["other", "other_row", "other_feature"]);
        self.grad.read_by(kernel, ["grad", "grad_own", "grad_other"]);
        self.distances.read_by(kernel, ["distance", "distance_own", "distance_other"]);
    }

    /// What heuristics know of the call.
    pub fn facts(&self) -> [(&'static str, usize); 4] {
        [("BATCH", self.kept.count()), ("M", self.m), ("N", self.n * self.summed.count()), ("K", self.k)]
    }
}
