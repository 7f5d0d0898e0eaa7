//! A pointwise call as a typed expression, for a device that has no compiler.

use gemcut_expression::Builder;
use gemcut_runtime::{DType, OpArg, Planner, Result};

use super::call::{Map, Source};
use super::entry::{Accuracy, Role};
use crate::common::formula::evaluate;

pub(super) fn compose(planner: &mut Planner<'_>) -> Result<()> {
    let (map, out) = (Map::new(planner.op, planner.args)?, planner.output(0));
    let (entry, compute) = (&map.defined.entry, if map.compute.is_float() { map.compute } else { DType::I64 });
    let (mut builder, mut names, mut operands) = (Builder::new(compute), Vec::new(), Vec::new());
    for (position, (operand, &(name, role, _))) in map.operands.iter().zip(&entry.operands).enumerate() {
        if !matches!(operand.source, Source::Unread) {
            let rounded = builder.operand(operands.len(), operand.rounded);
            let is_kept = role == Role::Mask || entry.rule.accuracy == Accuracy::Moved;
            names.push((name, if is_kept { rounded } else { builder.cast(rounded, compute) }));
            operands.push(OpArg::Forward(position));
        }
    }
    let value = builder.formula(map.defined.term(), &names);
    let result = [map.result, out.layout().dtype()].into_iter().fold(value, |node, dtype| builder.cast(node, dtype));
    // SAFETY: it reads arguments, and writes the output.
    unsafe { evaluate(planner, &builder.finish(result), operands, &out) }
}
