//! A kernel as a call of `map_reduce`.

use gemcut_expression::{Builder, Term};
use gemcut_runtime::{DType, Dims, Layout, Scalar, registry};

use super::kernel::{Access, Kernel, Leaf};
use crate::call::{Argument, Call, Tensor};

/// It has a size of 1 wherever it repeats an element.
fn tensor(kernel: &Kernel, access: &Access) -> Option<Tensor> {
    let size = |dim: usize| if access.strides[dim] == 0 { 1 } else { kernel.dims[dim].size };
    let shape = Dims::from_iter((0..kernel.dims.len()).map(size));
    let layout = Layout::new("a view", access.dtype, &shape, &access.strides).expect("it lies within a tensor");
    Some(Tensor { buffer: access.buffer?, offset: access.offset as usize, layout })
}

/// The value of an access that has no buffer. The index along the first dimension is the operand `first`.
fn position(builder: &mut Builder, access: &Access, first: usize) -> usize {
    let constant = |builder: &mut Builder, value: isize| builder.constant(Scalar::Int(value as i64), DType::I64);
    let moving = access.strides.iter().enumerate().filter(|dim| *dim.1 != 0);
    moving.fold(constant(builder, access.offset), |sum, (dim, &stride)| {
        let names =
            [("sum", sum), ("stride", constant(builder, stride)), ("index", builder.operand(first + dim, DType::I64))];
        builder.formula(&Term::parse("sum + index * stride"), &names)
    })
}

pub(crate) fn emit(kernel: &Kernel) -> Call {
    let mut operands = Vec::from_iter(kernel.loads().filter_map(|load| tensor(kernel, load)).map(Argument::Tensor));
    operands.extend(operands.is_empty().then_some(Argument::Plain(0.into())));
    let first_sum = operands.len() + kernel.dims.len();
    let first_maximum = first_sum + kernel.leaves.iter().filter(|leaf| matches!(leaf, Leaf::Sum(_))).count();
    let (mut builder, mut placed, mut loaded) = (Builder::new(DType::I64), Vec::<usize>::new(), 0);
    let [mut results, mut row_results, mut sums, mut maxima] = [const { Vec::new() }; 4];
    // The leaves have one node each, and in the same order.
    for &node in kernel.nodes() {
        placed.push(match node.operand().map(|number| &kernel.leaves[number]) {
            None => builder.copy(node, &placed),
            Some(Leaf::Load(access)) if access.buffer.is_none() => position(&mut builder, access, operands.len()),
            Some(Leaf::Load(_)) => {
                loaded += 1;
                builder.operand(loaded - 1, node.dtype)
            }
            Some(&Leaf::Sum(terms)) => {
                sums.push(placed[terms] as i64);
                builder.operand(first_sum + sums.len() - 1, node.dtype)
            }
            Some(&Leaf::Maximum(terms)) => {
                maxima.push(placed[terms] as i64);
                builder.operand(first_maximum + maxima.len() - 1, node.dtype)
            }
        });
    }
    let (mut outputs, mut row_outputs) = (Vec::new(), Vec::new());
    for (node, access) in &kernel.stores {
        let is_row = access.strides.last() == Some(&0);
        if is_row { &mut row_results } else { &mut results }.push(placed[*node] as i64);
        if is_row { &mut row_outputs } else { &mut outputs }.extend(tensor(kernel, access));
    }
    outputs.append(&mut row_outputs);
    let size = kernel.dims.iter().map(|dim| dim.size as i64).collect();
    let row_rank = kernel.dims.iter().filter(|dim| dim.is_reduced).count() as i64;
    let lists = [builder.finish_all().encode(), results, row_results, sums, maxima].map(Argument::Ints);
    let args = [Argument::Ints(size), Argument::Plain(row_rank.into())].into_iter().chain(lists).chain(operands);
    let op = registry::op("map_reduce").expect("it is built in");
    Call { op, args: args.collect(), outputs, parts: kernel.parts.clone() }
}
