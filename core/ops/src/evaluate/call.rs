//! A checked call.

use gemcut_expression::Expression;
use gemcut_runtime::{
    Arg, ArgSlot, Args, Dims, Error, FromArg, Layout, OperandArg, Result, arguments, broadcast_shapes,
};

pub(super) const FIRST_OPERAND: usize = 2;
pub(super) const MAX_OPERANDS: usize = 16;

arguments! {
    pub(super) struct EvaluateArgs<'a> { size: &'a [i64], expression: &'a [i64] }
}

/// What every backend knows of a call.
#[allow(missing_docs)]
pub struct Evaluation<'a> {
    pub expression: Expression,
    pub operands: Vec<OperandArg<'a>>,
    /// That of a new output.
    pub(super) layout: Layout,
}

impl<'a> Evaluation<'a> {
    /// Checks a call.
    pub fn new(args: &'a Args) -> Result<Self> {
        let EvaluateArgs { size, expression } = args.read();
        let expression = Expression::decode(expression)?;
        let shape = size.iter().map(|&size| usize::try_from(size)).collect::<Result<Dims, _>>();
        let shape = shape.map_err(|_| Error::invalid("size", format!("must not be negative, got {size:?}")))?;
        let count = args.count() - FIRST_OPERAND;
        let needed = expression.nodes().iter().filter_map(|node| node.operand()).max().unwrap_or(0).saturating_add(1);
        if !(needed..=MAX_OPERANDS).contains(&count) || args.iter().any(|arg| matches!(arg, Arg::None)) {
            let problem =
                format!("must be the {needed} that `expression` reads, and at most {MAX_OPERANDS}, got {count}");
            return Err(Error::invalid("operands", problem));
        }
        if let Some(misfit) = args.tensors().find(|own| broadcast_shapes(own.shape(), &shape).as_ref() != Some(&shape))
        {
            return Err(Error::invalid("operands", format!("must broadcast to {size:?}, got {:?}", misfit.shape())));
        }
        let operand = |position| OperandArg::read(args, ArgSlot { name: "operands", position, lists: 1 });
        let layout = Layout::contiguous("size", expression.dtype(), &shape)?;
        Ok(Self { expression, operands: (FIRST_OPERAND..args.count()).map(operand).collect(), layout })
    }
}
