//! A call of `evaluate` for each reduction's terms and each result.

use gemcut_expression::{Builder, Node};
use gemcut_runtime::{Dims, OpArg, Planner, Result, TensorRef};

use super::call::{Call, FIRST_OPERAND, Source};
use crate::common::compose::{op, positions};
use crate::common::formula::evaluate;

pub(super) fn compose(planner: &mut Planner<'_>) -> Result<()> {
    let call = Call::new(planner.args)?;
    let dims = Vec::from_iter(call.row_start as i64..call.shape.len() as i64);
    let mut totals = vec![None; call.reductions.len()];
    // SAFETY: each step reads arguments and earlier totals. Each output is written whole.
    unsafe {
        for number in call.in_order() {
            let reduction = call.reductions[number];
            let terms = planner.scratch(call.expression.nodes()[reduction.node].dtype, &call.shape)?;
            write(planner, &call, &totals, reduction.node, &terms)?;
            totals[number] = Some(match reduction.is_sum {
                true => op!(planner, "sum", &terms, &dims[..], true)?,
                false => op!(planner, "amax", &terms, &dims[..], true)?,
            });
        }
        (0..)
            .zip(&call.results)
            .try_for_each(|(at, result)| write(planner, &call, &totals, result.0, &planner.output(at)))
    }
}

/// # Safety
/// Earlier steps have written the totals that `node` reads.
unsafe fn write(
    planner: &mut Planner<'_>,
    call: &Call<'_>,
    totals: &[Option<TensorRef>],
    node: usize,
    out: &TensorRef,
) -> Result<()> {
    let nodes = call.expression.nodes();
    let (mut builder, mut placed, mut operands) = (Builder::new(out.layout().dtype()), Vec::new(), Vec::new());
    for (&node, is_needed) in nodes.iter().zip(Node::needed_by(nodes, node)) {
        placed.push(match node.operand() {
            _ if !is_needed => usize::MAX,
            None => builder.copy(node, &placed),
            Some(number) => {
                operands.push(match call.source(number) {
                    Source::Given(position) => OpArg::Forward(FIRST_OPERAND + position),
                    Source::Reduction(number) => totals[number].as_ref().expect("its stage is earlier").into(),
                    Source::Index(dim) => {
                        let mut shape = Dims::from_elem(1, call.shape.len() - dim);
                        shape[0] = call.shape[dim];
                        OpArg::Tensor(positions(planner, &shape)?)
                    }
                });
                builder.operand(operands.len() - 1, node.dtype)
            }
        });
    }
    operands.extend(operands.is_empty().then(|| 0.into()));
    // SAFETY: passed on from the caller.
    unsafe { evaluate(planner, &builder.finish(placed[node]), operands, out) }
}
