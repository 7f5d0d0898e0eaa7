//! A pointwise call as a typed expression, for fusion and for a device that has no compiler.

use gemcut_expression::{Builder, Expression};
use gemcut_runtime::{DType, OpArg, Planner, Result};

use super::call::{Map, Source};
use super::entry::{Accuracy, Role};
use crate::common::formula::evaluate;

impl Map<'_> {
    /// Its expression for an output of `dtype`, and the position of the argument that each operand is.
    pub fn expression(&self, dtype: DType) -> (Expression, Vec<usize>) {
        let (entry, compute) = (&self.defined.entry, if self.compute.is_float() { self.compute } else { DType::I64 });
        let (mut builder, mut names, mut positions) = (Builder::new(compute), Vec::new(), Vec::new());
        for (position, (operand, &(name, role, _))) in self.operands.iter().zip(&entry.operands).enumerate() {
            if !matches!(operand.source, Source::Unread) {
                let rounded = builder.operand(positions.len(), operand.rounded);
                let is_kept = role == Role::Mask || entry.rule.accuracy == Accuracy::Moved;
                names.push((name, if is_kept { rounded } else { builder.cast(rounded, compute) }));
                positions.push(position);
            }
        }
        let value = builder.formula(self.defined.term(), &names);
        let result = [self.result, dtype].into_iter().fold(value, |node, dtype| builder.cast(node, dtype));
        (builder.finish(result), positions)
    }
}

pub(super) fn compose(planner: &mut Planner<'_>) -> Result<()> {
    let out = planner.output(0);
    let (expression, positions) = Map::new(planner.op, planner.args)?.expression(out.layout().dtype());
    // SAFETY: it reads arguments, and writes the output.
    unsafe { evaluate(planner, &expression, positions.into_iter().map(OpArg::Forward).collect(), &out) }
}
