//! An operand that is read by row-major position, whether it is a tensor or a number.

use gemcut_runtime::{ArgSlot, Args, DType, Dims, Error, FromArg, Inputs, Kernel, Layout, Memory, OperandArg};
use gemcut_runtime::{Result, Scalar, ScalarArg, Walk, broadcast_shapes};

/// Where the values are.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Values {
    Tensor { memory: Memory, dtype: DType, walk: Walk<1> },
    Number(ScalarArg),
}

impl Values {
    /// The elements of a tensor.
    pub fn of(memory: Memory, layout: &Layout) -> Self {
        Self::Tensor { memory, dtype: layout.dtype(), walk: Walk::row_major(layout) }
    }

    /// Those of `operand`, which broadcasts to `shape`.
    pub fn broadcast(operand: OperandArg<'_>, shape: &[usize]) -> Self {
        match operand {
            OperandArg::Tensor(tensor) => {
                let strides = tensor.broadcast_strides(tensor.rank(), shape.len());
                let walk = Walk::new(shape.iter().zip(strides).rev().map(|(&size, stride)| (size, [stride])));
                Self::Tensor { memory: tensor.memory(), dtype: tensor.dtype(), walk }
            }
            OperandArg::Number(number, _) => Self::Number(number),
        }
    }

    /// Gives the kernel the macro `{name}_at(position)`. A number arrives as a `number_dtype`.
    pub(crate) fn declare(&self, kernel: &mut Kernel<'_>, name: &str, number_dtype: DType) {
        let element = match self {
            Self::Tensor { memory, dtype, walk } => {
                kernel.reads(name, *dtype, *memory).walk(&format!("{name}_walk"), walk);
                format!("p.{name}[gc_offsets(p.{name}_walk, position).of[0]]")
            }
            Self::Number(number) => {
                kernel.scalar(name, number_dtype, number.position);
                format!("p.{name}")
            }
        };
        kernel.define(&format!("{name}_at(position)"), &element);
    }
}

/// Checks an expression's `size`, to which each of its `operands`, the arguments from `first` on, must broadcast.
pub(crate) fn shape_and_operands<'a>(
    args: &'a Args,
    size: &[i64],
    first: usize,
) -> Result<(Dims, Vec<OperandArg<'a>>)> {
    let shape = size.iter().map(|&size| usize::try_from(size)).collect::<Result<Dims, _>>();
    let shape = shape.map_err(|_| Error::invalid("size", format!("must not be negative, got {size:?}")))?;
    if let Some(misfit) = args.tensors().find(|own| broadcast_shapes(own.shape(), &shape).as_ref() != Some(&shape)) {
        return Err(Error::invalid("operands", format!("must broadcast to {size:?}, got {:?}", misfit.shape())));
    }
    let operand = |position| OperandArg::read(args, ArgSlot { name: "operands", position, lists: 1 });
    Ok((shape, (first..args.count()).map(operand).collect()))
}

/// For references: the element of `operand` at `index` of a shape that it broadcasts to.
pub(crate) fn operand_at(inputs: &Inputs, operand: OperandArg<'_>, index: &[usize]) -> Scalar {
    match operand {
        OperandArg::Tensor(tensor) => inputs[tensor].broadcast(index),
        OperandArg::Number(number, _) => inputs[number],
    }
}
