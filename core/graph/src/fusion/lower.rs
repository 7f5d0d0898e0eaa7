//! The ops that can be fused, each as a kernel. Every result is rounded to its dtype, as if it had been stored.

use std::cmp::Reverse;

use gemcut_expression::Term;
use gemcut_ops::pointwise::Map;
use gemcut_runtime::{DType, Device, Dims, Layout, Scalar, wrap_dim};

use super::kernel::{Access, Dim, Kernel, Leaf};
use crate::call::{Argument, Call, Tensor};

/// Every part of a `cat` is read for each element, so there must be few.
const MAX_PARTS: usize = 4;
/// One block takes a row, so longer ones must be many.
const LONG_ROW: usize = 1 << 14;

pub(crate) fn lower(call: &Call, device: Device) -> Option<Kernel> {
    let is_empty = |tensor: &Tensor| tensor.layout.numel() == 0;
    if call.outputs.iter().any(is_empty) || (call.inputs().any(is_empty) && call.op.name() != "cat") {
        return None;
    }
    let mut kernel = match call.op.name() {
        _ if call.op.schema().family == "pointwise" => pointwise(call, device),
        "arange" => arange(call),
        "cat" => cat(call),
        "slice_backward" => slice_backward(call),
        "sum" | "mean" | "amax" => reduction(call),
        "softmax" | "safe_softmax" | "log_softmax" => softmax(call),
        "softmax_backward" | "log_softmax_backward" => softmax_backward(call),
        "layer_norm" | "rms_norm" => norm(call),
        "nll_loss_backward" => nll_loss_backward(call),
        "mm" | "addmm" => product_of_one_row(call),
        _ => None,
    }?
    .kernel;
    kernel.parts = call.parts.clone();
    kernel.coalesce();
    let width = kernel.width();
    (width <= LONG_ROW * (kernel.count() / width).div_ceil(device.info().units).min(16)).then_some(kernel)
}

/// A kernel that is being made for tensors of one shape.
struct Space {
    kernel: Kernel,
    /// The dimension of that shape that each of the kernel's is.
    order: Dims,
    rank: usize,
    compute: DType,
}

impl Space {
    /// In the order of the memory of `like`, where the dimensions that are reduced must be innermost.
    fn new(like: &Layout, is_reduced: impl Fn(usize) -> bool) -> Option<Self> {
        let mut order = Dims::from_iter((0..like.rank()).filter(|&dim| like.shape()[dim] > 1));
        order.sort_by_key(|&dim| Reverse(like.strides()[dim]));
        let dims =
            Dims::from_iter(order.iter().map(|&dim| Dim { size: like.shape()[dim], is_reduced: is_reduced(dim) }));
        let compute = if like.dtype().is_float() { like.dtype().accumulator() } else { DType::I64 };
        let space = Self { kernel: Kernel::new(dims, compute), order, rank: like.rank(), compute };
        space.kernel.dims.is_sorted_by_key(|dim| dim.is_reduced).then_some(space)
    }

    fn flat(like: &Layout) -> Option<Self> {
        Self::new(like, |_| false)
    }

    fn of_rows(like: &Layout, is_reduced: impl Fn(usize) -> bool) -> Option<Self> {
        Self::new(like, is_reduced).filter(|space| space.kernel.has_rows() && like.dtype().is_float())
    }

    fn access(&self, tensor: &Tensor) -> Access {
        let strides = tensor.layout.broadcast_strides(tensor.layout.rank(), self.rank);
        let strides = self.order.iter().map(|&dim| strides[dim]).collect();
        Access { buffer: Some(tensor.buffer), dtype: tensor.dtype(), offset: tensor.offset as isize, strides }
    }

    fn load(&mut self, tensor: &Tensor) -> usize {
        self.kernel.leaf(Leaf::Load(self.access(tensor)))
    }

    /// In the dtype of the arithmetic.
    fn value(&mut self, tensor: &Tensor) -> usize {
        let node = self.load(tensor);
        self.kernel.builder.cast(node, self.compute)
    }

    fn number(&mut self, value: f64) -> usize {
        self.kernel.builder.constant(Scalar::Float(value), self.compute)
    }

    /// `start`, and `step` more for each index along `dim`.
    fn counter(&mut self, dim: usize, start: isize, step: isize) -> usize {
        let strides = self.order.iter().map(|&own| if own == dim { step } else { 0 }).collect();
        self.kernel.leaf(Leaf::Load(Access { buffer: None, dtype: DType::I64, offset: start, strides }))
    }

    fn map(&mut self, text: &'static str, names: &[(&str, usize)]) -> usize {
        self.kernel.builder.formula(&Term::parse(text), names)
    }

    fn sum(&mut self, text: &'static str, names: &[(&str, usize)]) -> usize {
        let terms = self.map(text, names);
        self.kernel.leaf(Leaf::Sum(terms))
    }

    fn mean(&mut self, text: &'static str, names: &[(&str, usize)]) -> usize {
        let names = [("sum", self.sum(text, names)), ("width", self.number(self.kernel.width() as f64))];
        self.map("sum / width", &names)
    }

    /// `chosen` where the index along `dim` is `index`.
    fn select(&mut self, [dim, index]: [usize; 2], chosen: usize, otherwise: usize) -> usize {
        let at = self.kernel.builder.constant(Scalar::Int(index as i64), DType::I64);
        let names = [("part", self.counter(dim, 0, 1)), ("at", at), ("chosen", chosen), ("otherwise", otherwise)];
        self.map("select(part == at, chosen, otherwise)", &names)
    }

    fn store(mut self, node: usize, tensor: &Tensor) -> Option<Self> {
        let node = self.kernel.builder.convert(node, tensor.dtype());
        self.kernel.stores.push((node, self.access(tensor)));
        Some(self)
    }
}

fn viewed(tensor: &Tensor, shape: &[usize], strides: &[isize]) -> Option<Tensor> {
    Some(Tensor { layout: Layout::new("a view", tensor.dtype(), shape, strides).ok()?, ..*tensor })
}

/// With a new dimension before `dim`, which is cut into that many parts.
fn in_parts(tensor: &Tensor, dim: usize, parts: usize) -> Option<Tensor> {
    let (mut shape, mut strides) = (Dims::from(tensor.shape()), Dims::from(tensor.layout.strides()));
    shape[dim] /= parts;
    strides.insert(dim, strides[dim] * shape[dim] as isize);
    shape.insert(dim, parts);
    viewed(tensor, &shape, &strides)
}

fn dim_of(call: &Call, rank: usize) -> Option<usize> {
    wrap_dim("dim", call.number("dim")? as i64, rank).ok()
}

fn pointwise(call: &Call, device: Device) -> Option<Space> {
    let (out, (args, _)) = (&call.outputs[0], call.check(device).ok()?);
    let (expression, positions) = Map::new(call.op.name(), &args).ok()?.expression(out.dtype());
    expression.check_device(device.info()).ok()?;
    let (mut space, mut placed) = (Space::flat(&out.layout)?, Vec::new());
    for &node in expression.nodes() {
        placed.push(match node.operand().map(|number| &call.args[positions[number]]) {
            None => space.kernel.builder.copy(node, &placed),
            Some(Argument::Plain(value)) => {
                space.kernel.builder.constant(node.dtype.round(value.number()?.0), node.dtype)
            }
            Some(argument) => {
                let loaded = space.load(argument.tensor()?);
                space.kernel.builder.cast(loaded, node.dtype)
            }
        });
    }
    space.store(*placed.last()?, out)
}

fn arange(call: &Call) -> Option<Space> {
    let out = Some(&call.outputs[0]).filter(|out| !out.dtype().is_float())?;
    let small = |name| call.number(name).filter(|value| value.fract() == 0.0 && value.abs() < i32::MAX.into());
    let mut space = Space::flat(&out.layout)?;
    let node = space.counter(0, small("start")? as isize, small("step")? as isize);
    space.store(node, out)
}

fn cat(call: &Call) -> Option<Space> {
    let (parts, out) = (Vec::from_iter(call.inputs().filter(|part| part.layout.numel() > 0)), &call.outputs[0]);
    let dim = dim_of(call, out.layout.rank())?;
    let is_alike = |part: &&Tensor| part.shape() == parts[0].shape() && part.dtype() == out.dtype();
    let out = in_parts(out, dim, parts.len()).filter(|_| parts.len() <= MAX_PARTS && parts.iter().all(is_alike))?;
    let mut space = Space::flat(&out.layout)?;
    let mut node = space.load(&in_parts(parts[0], dim, 1)?);
    for (index, part) in parts.iter().enumerate().skip(1) {
        let chosen = space.load(&in_parts(part, dim, 1)?);
        node = space.select([dim, index], chosen, node);
    }
    space.store(node, &out)
}

/// Where the slice is one of a few equal parts.
fn slice_backward(call: &Call) -> Option<Space> {
    let (grad, out) = (call.tensor("grad_output")?, &call.outputs[0]);
    let dim = dim_of(call, out.layout.rank())?;
    let (size, length, start) = (out.shape()[dim], grad.shape()[dim], call.number("start")?);
    let is_part = call.number("step")? == 1.0 && start >= 0.0 && start % length as f64 == 0.0 && size % length == 0;
    let is_plain = (0..out.layout.rank()).all(|other| other == dim || grad.shape()[other] == out.shape()[other]);
    let out = in_parts(out, dim, size / length).filter(|_| is_part && is_plain && size <= MAX_PARTS * length)?;
    let mut space = Space::flat(&out.layout)?;
    let (chosen, zero) =
        (space.load(&in_parts(grad, dim, 1)?), space.kernel.builder.constant(Scalar::Int(0), out.dtype()));
    let node = space.select([dim, start as usize / length], chosen, zero);
    space.store(node, &out)
}

fn reduction(call: &Call) -> Option<Space> {
    let (input, out) = (call.tensor("input")?, &call.outputs[0]);
    let (rank, dims) = (input.layout.rank(), call.ints("dim").unwrap_or_default());
    let is_reduced = |dim: usize| dims.is_empty() || dims.iter().any(|own| own.rem_euclid(rank as i64) == dim as i64);
    let mut space =
        Space::of_rows(&input.layout, is_reduced).filter(|_| input.dtype().promote(out.dtype()) == out.dtype())?;
    let x = space.value(input);
    let total = match call.op.name() {
        _ if out.dtype().accumulator() != space.compute => return None,
        "sum" => space.sum("x", &[("x", x)]),
        "mean" => space.mean("x", &[("x", x)]),
        _ => space.kernel.leaf(Leaf::Maximum(x)),
    };
    if out.layout.rank() == rank {
        return space.store(total, out);
    }
    let with_rows = (0..rank).filter(|&dim| is_reduced(dim)).try_fold(out.clone(), |out, dim| {
        let (mut shape, mut strides) = (Dims::from(out.shape()), Dims::from(out.layout.strides()));
        shape.insert(dim, 1);
        strides.insert(dim, 0);
        viewed(&out, &shape, &strides)
    });
    space.store(total, &with_rows?)
}

/// The rows of `input` along the call's `dim`, if the arithmetic of its dtype will do for the output.
fn along_dim(call: &Call, input: &Tensor) -> Option<Space> {
    let dim = dim_of(call, input.layout.rank())?;
    Space::of_rows(&input.layout, |own| own == dim)
        .filter(|space| call.outputs[0].dtype().accumulator() == space.compute)
}

fn softmax(call: &Call) -> Option<Space> {
    let (input, out) = (call.tensor("input")?, &call.outputs[0]);
    let mut space = along_dim(call, input).filter(|_| input.dtype().promote(out.dtype()) == out.dtype())?;
    let x = space.value(input);
    let names = [("x", x), ("peak", space.kernel.leaf(Leaf::Maximum(x)))];
    let names = [names[0], names[1], ("total", space.sum("exp(x - peak)", &names))];
    let text = match call.op.name() {
        "softmax" => "exp(x - peak) * (1.0 / total)",
        "safe_softmax" => "select(peak == -INF, 0.0, exp(x - peak) * (1.0 / total))",
        _ => "x - peak - log(total)",
    };
    let node = space.map(text, &names);
    space.store(node, out)
}

fn softmax_backward(call: &Call) -> Option<Space> {
    let output = call.tensor("output")?;
    let mut space = along_dim(call, output)?;
    let names = [("g", space.value(call.tensor("grad_output")?)), ("y", space.value(output))];
    let [terms, text] = match call.op.name() {
        "softmax_backward" => ["g * y", "y * (g - total)"],
        _ => ["g", "g - exp(y) * total"],
    };
    let names = [names[0], names[1], ("total", space.sum(terms, &names))];
    let node = space.map(text, &names);
    space.store(node, &call.outputs[0])
}

fn norm(call: &Call) -> Option<Space> {
    let input = call.tensor("input")?;
    let first = input.layout.rank() - call.ints("normalized_shape")?.len();
    let mut space = Space::of_rows(&input.layout, |dim| dim >= first)?;
    let mut x = space.value(input);
    if let [_, stored_mean, _] = &call.outputs[..] {
        // The second mean is what rounding left of the first, so that data far from zero loses no precision.
        let rough = space.mean("x", &[("x", x)]);
        x = space.map("x - rough", &[("x", x), ("rough", rough)]);
        let rest = space.mean("x", &[("x", x)]);
        x = space.map("x - rest", &[("x", x), ("rest", rest)]);
        let mean = space.map("rough + rest", &[("rough", rough), ("rest", rest)]);
        space = space.store(mean, stored_mean)?;
    }
    let names = [("variance", space.mean("x * x", &[("x", x)])), ("eps", space.number(call.number("eps")?))];
    let rstd = space.map("1.0 / sqrt(variance + eps)", &names);
    x = space.map("x * rstd", &[("x", x), ("rstd", rstd)]);
    for (name, text) in [("weight", "x * y"), ("bias", "x + y")] {
        if let Some(tensor) = call.tensor(name) {
            let y = space.value(tensor);
            x = space.map(text, &[("x", x), ("y", y)]);
        }
    }
    space.store(x, &call.outputs[0])?.store(rstd, call.outputs.last()?)
}

/// With no weights. A class that is out of range has failed the forward call.
fn nll_loss_backward(call: &Call) -> Option<Space> {
    const MEAN: f64 = 1.0;
    let out = Some(&call.outputs[0]).filter(|out| out.layout.rank() == 2 && call.named("weight").is_none())?;
    let of_rows = |name| {
        let tensor = call.tensor(name)?;
        viewed(tensor, &[tensor.layout.numel(), 1], &[*tensor.layout.strides().first().unwrap_or(&0), 0])
    };
    let mut space = Space::flat(&out.layout)?;
    let mut grad = space.value(&of_rows("grad_output")?);
    if call.number("reduction")? == MEAN {
        let names = [("grad", grad), ("total", space.value(call.tensor("total_weight")?))];
        grad = space.map("grad / total", &names);
    }
    let target = space.load(&of_rows("target")?);
    let target = space.kernel.builder.cast(target, DType::I64);
    let ignored = space.kernel.builder.constant(Scalar::Int(call.number("ignore_index")? as i64), DType::I64);
    let names = [("grad", grad), ("target", target), ("ignored", ignored), ("class", space.counter(1, 0, 1))];
    let node = space.map("select(class == target, select(target == ignored, 0.0, -grad), 0.0)", &names);
    space.store(node, out)
}

/// Each column of the matrix is a row of the kernel, as a linear layer's weights lie.
fn product_of_one_row(call: &Call) -> Option<Space> {
    let addend = call.tensor("mat1").and(call.tensor("input"));
    let (left, right) = (call.tensor("mat1").or(call.tensor("input"))?, call.tensor("mat2")?);
    let is_plain = call.named("beta").is_none() && call.number("alpha").is_none_or(|alpha| alpha == 1.0);
    let (&[1, depth], &[_, step], true) = (left.shape(), left.layout.strides(), is_plain) else { return None };
    let mut space = Space::of_rows(&right.layout, |dim| dim == 0)?;
    let names = [("x", space.value(&viewed(left, &[depth, 1], &[step, 0])?)), ("w", space.value(right))];
    let mut node = space.sum("x * w", &names);
    if let Some(addend) = addend {
        let names = [("sum", node), ("addend", space.value(addend))];
        node = space.map("sum + addend", &names);
    }
    space.store(node, &call.outputs[0])
}
