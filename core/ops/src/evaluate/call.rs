//! A checked call.

use gemcut_expression::Expression;
use gemcut_runtime::{Arg, Args, Error, Layout, OperandArg, Result, arguments};

use crate::common::values::shape_and_operands;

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
        let count = args.count() - FIRST_OPERAND;
        let needed = expression.nodes().iter().filter_map(|node| node.operand()).max().unwrap_or(0).saturating_add(1);
        if !(needed..=MAX_OPERANDS).contains(&count) || args.iter().any(|arg| matches!(arg, Arg::None)) {
            let problem =
                format!("must be the {needed} that `expression` reads, and at most {MAX_OPERANDS}, got {count}");
            return Err(Error::invalid("operands", problem));
        }
        let (shape, operands) = shape_and_operands(args, size, FIRST_OPERAND)?;
        let layout = Layout::contiguous("size", expression.dtype(), &shape)?;
        Ok(Self { expression, operands, layout })
    }
}
