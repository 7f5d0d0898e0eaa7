//! Chooses and fills in the portable kernel of a pointwise call.

use gemcut_runtime::{DType, Kernel, Layout, Memory, Planner, Result, Scalar, Walk};
use smallvec::SmallVec;

use super::call::{Map, Source};
use super::entry::{Accuracy, Role};
use crate::common::vector;

/// Walks are padded to this rank, so that all usual layouts share a compile.
const USUAL_RANK: usize = 4;
/// With a shorter side than this, most of a tile's threads would be idle.
const SHORTEST_TRANSPOSED: usize = 16;
/// The output, and the most tensors that a formula reads.
const MAX_TENSORS: usize = 4;

/// As in `pointwise.cu`.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Vectorized,
    Repeated,
    Scattered,
}

/// The output and then each tensor that is read, by their names in the kernel.
type Tensors<'a> = SmallVec<[(&'static str, &'a Layout); MAX_TENSORS]>;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let map = Map::new(planner.op, planner.args)?;
    let out = &planner.outputs[0];
    let mut tensors: Tensors<'_> = SmallVec::from_slice(&[("out", out)]);
    for (operand, &(name, ..)) in map.operands.iter().zip(&map.defined.entry.operands) {
        if let Source::Tensor(layout) = operand.source {
            tensors.push((name, layout));
        }
    }
    let vector_width = vector::compute_width(tensors.iter().map(|tensor| tensor.1.dtype()));
    let strides: SmallVec<[_; MAX_TENSORS]> =
        tensors.iter().map(|(_, layout)| layout.broadcast_strides(layout.rank(), out.rank())).collect();
    let joint = |dim: usize| std::array::from_fn(|tensor| strides.get(tensor).map_or(0, |strides| strides[dim]));
    let walk = Walk::<MAX_TENSORS>::new(out.order().into_iter().map(|dim| (out.shape()[dim], joint(dim))));
    match transposed_dimension(&walk) {
        Some(down) => plan_transposed(planner, &map, &tensors, vector_width, &walk, down),
        None => plan_linear(planner, &map, &tensors, vector_width),
    }
}

/// The dimension along which some input's memory runs, if that is not the output's.
fn transposed_dimension(walk: &Walk<MAX_TENSORS>) -> Option<usize> {
    let (columns, across) = walk.dims()[0];
    let runs_down = |&(rows, down): &(usize, [isize; MAX_TENSORS])| {
        rows.min(columns) >= SHORTEST_TRANSPOSED
            && (1..MAX_TENSORS).any(|tensor| down[tensor] == 1 && across[tensor] > 1)
    };
    walk.dims().iter().position(runs_down)
}

impl Map<'_> {
    /// A kernel that has the formula and the dtypes.
    pub(crate) fn kernel<'a>(
        &self,
        planner: &Planner<'a>,
        entry: &'static str,
        sources: &[&'static str],
        out: DType,
    ) -> Kernel<'a> {
        let (compute, functions) = match self.defined.entry.rule.accuracy {
            Accuracy::Moved => (self.promoted, ""),
            _ if self.compute.is_float() => (self.compute, include_str!("kernels/math_float.cuh")),
            _ => (self.compute, include_str!("kernels/math_integer.cuh")),
        };
        let special = if self.defined.entry.rule.is_special { include_str!("kernels/special.cuh") } else { "" };
        let mut kernel =
            planner.kernel(entry, &[&[functions, special, include_str!("kernels/evaluate.cuh")], sources].concat());
        kernel.compute_alias("T", compute).alias("Result", self.result).alias("Out", out);
        let (mut tensors, mut numbers) = (String::new(), String::new());
        for (operand, &(name, role, _)) in self.operands.iter().zip(&self.defined.entry.operands) {
            match operand.source {
                Source::Tensor(layout) => {
                    for (stage, dtype) in [("_stored", layout.dtype()), ("_rounded", operand.rounded)] {
                        kernel.alias(&[name, stage].concat(), dtype);
                    }
                    kernel.compute_alias(
                        &[name, "_used"].concat(),
                        if role == Role::Mask { DType::Bool } else { compute },
                    );
                    tensors.extend(["X(", name, ") "]);
                }
                Source::Number => numbers.extend(["X(", name, ") "]),
                Source::Unread => {}
            }
        }
        kernel
            .define("TENSORS(X)", &tensors)
            .define("NUMBERS(X)", &numbers)
            .define("FORMULA", &self.defined.term().cpp());
        kernel
    }

    /// Adds the pointers and the numbers of the operands, which are the arguments from `first` on.
    pub(crate) fn declare(&self, kernel: &mut Kernel<'_>, first: usize) {
        for (position, (operand, &(name, ..))) in (first..).zip(self.operands.iter().zip(&self.defined.entry.operands))
        {
            match operand.source {
                Source::Tensor(layout) => kernel.reads(name, layout.dtype(), Memory::Input(position)),
                Source::Number => kernel.scalar(name, operand.rounded, position),
                Source::Unread => kernel,
            };
        }
    }
}

fn begin<'a>(planner: &Planner<'a>, map: &Map<'_>, [entry, source]: [&'static str; 2], width: usize) -> Kernel<'a> {
    let out = planner.outputs[0].dtype();
    let mut kernel = map.kernel(planner, entry, &[source], out);
    map.declare(kernel.constant("VEC", width).writes("out", out, Memory::Output(0)), 0);
    kernel
}

fn plan_linear(planner: &mut Planner<'_>, map: &Map<'_>, tensors: &Tensors<'_>, vector_width: usize) -> Result<()> {
    let out = tensors[0].1;
    let mut accesses = SmallVec::<[(Walk<1>, Access); MAX_TENSORS]>::new();
    for (_, layout) in tensors {
        let walk = Map::walk(layout, out);
        let ((size, [stride]), is_line) = (walk.dims()[0], walk.dims().len() == 1);
        let access = match () {
            _ if accesses.first().is_some_and(|out| out.1 == Access::Scattered) => Access::Scattered,
            _ if vector::is_aligned(layout, vector_width)
                && (walk.is_vectorizable(0, vector_width) || out.numel() == 1) =>
            {
                Access::Vectorized
            }
            _ if stride == 0 && (is_line || size % vector_width == 0) && !accesses.is_empty() => Access::Repeated,
            _ => Access::Scattered,
        };
        accesses.push((walk, access));
    }
    // With nothing to load in vectors, neighbouring threads should take neighbouring elements.
    if accesses.len() > 1 && accesses[1..].iter().all(|input| input.1 == Access::Scattered) {
        accesses[0].1 = Access::Scattered;
    }
    let flat = accesses.iter().all(|(walk, access)| walk.dims().len() == 1 && *access == Access::Vectorized);
    let inputs = [("N", out.numel()), ("TENSORS", tensors.len() - 1), ("FLAT", flat.into())];
    let [block, items] = planner.choose("pointwise", &inputs, ["BLOCK", "ITEMS"])?;
    let mut kernel = begin(planner, map, ["pointwise", include_str!("kernels/pointwise.cu")], vector_width);
    kernel.constant("ITEMS", items).constant("FLAT", flat.into()).size("count", out.numel());
    for ((name, _), (walk, access)) in tensors.iter().zip(accesses) {
        kernel.number(&[name, "_access"].concat(), DType::I32, Scalar::Int(access as i64));
        kernel.walk(&[name, "_walk"].concat(), &walk.padded(if flat { 1 } else { USUAL_RANK }));
    }
    // SAFETY: the threads cover `count` elements and stop there, and vectors are used only where they are aligned.
    unsafe { planner.launch(kernel, out.numel().div_ceil(block * items * vector_width), block) }
}

fn plan_transposed(
    planner: &mut Planner<'_>,
    map: &Map<'_>,
    tensors: &Tensors<'_>,
    vector_width: usize,
    walk: &Walk<MAX_TENSORS>,
    down_at: usize,
) -> Result<()> {
    let (columns, across) = walk.dims()[0];
    let (rows, down) = walk.dims()[down_at];
    let batch = || walk.dims().iter().enumerate().skip(1).filter(|dim| dim.0 != down_at).map(|dim| dim.1);
    let is_transposed = |tensor: usize| tensor > 0 && down[tensor] == 1 && across[tensor] != 1;
    let takes_vectors = |tensor: usize| {
        let (along, beside) = if is_transposed(tensor) { (down, across) } else { (across, down) };
        let mut outer = batch().map(|dim| dim.1[tensor]).chain([beside[tensor]]);
        along[tensor] == 1
            && vector::is_aligned(tensors[tensor].1, vector_width)
            && outer.all(|stride| stride % vector_width as isize == 0)
    };
    let aligned = columns % vector_width == 0 && rows % vector_width == 0 && (0..tensors.len()).all(takes_vectors);
    let inputs = [("N", walk.count()), ("TENSORS", tensors.len() - 1), ("ALIGNED", aligned.into())];
    let [block, lanes, side] = planner.choose("pointwise_transposed", &inputs, ["BLOCK", "ACROSS", "SIDE"])?;
    let side = if aligned { side.min(vector_width) } else { side };
    let tiles = [columns.div_ceil(lanes * side), rows.div_ceil(block / lanes * side)];

    let mut kernel =
        begin(planner, map, ["pointwise_transposed", include_str!("kernels/pointwise_transposed.cu")], side);
    kernel.constant("ACROSS", lanes).constant("ALIGNED", aligned.into()).size("columns", columns).size("rows", rows);
    kernel.divisor("tiles_across", tiles[0]).divisor("tiles_down", tiles[1]);
    for (tensor, (name, _)) in tensors.iter().enumerate() {
        kernel.constant(&[name, "_transposed"].concat(), usize::from(aligned && is_transposed(tensor)));
        kernel.stride(&[name, "_across"].concat(), across[tensor]).stride(&[name, "_down"].concat(), down[tensor]);
        kernel.walk(&[name, "_batch"].concat(), &Walk::new(batch().map(|dim| (dim.0, [dim.1[tensor]]))).padded(2));
    }
    // SAFETY: the tiles cover each matrix and stop at its edges, and vectors are used only where they are aligned.
    unsafe { planner.launch(kernel, tiles[0] * tiles[1] * (walk.count() / (columns * rows)), block) }
}
