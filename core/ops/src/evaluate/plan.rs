//! Plans the portable kernel.

use gemcut_runtime::{Memory, Planner, Result, Walk};

use super::call::Evaluation;
use crate::common::cpp;
use crate::common::values::Values;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (call, out) = (Evaluation::new(planner.args)?, &planner.outputs[0]);
    call.expression.check_device(planner.device)?;
    let nodes = call.expression.nodes();
    let [block] = planner.choose("evaluate", &[("N", out.numel())], ["BLOCK"])?;
    let sources = Vec::from_iter(cpp::sources(nodes).chain([include_str!("kernels/evaluate.cu")]));
    let mut kernel = planner.kernel("evaluate", &sources);
    cpp::define(&mut kernel, nodes, |kernel, position, node| {
        let name = format!("n{position}");
        Values::broadcast(call.operands[node.operand()?], out.shape()).declare(kernel, &name, node.dtype);
        Some(format!("gc_cast<{}>({name}_at(position))", node.dtype))
    });
    kernel.define("RESULT", &format!("v{}", nodes.len() - 1));
    kernel.writes("out", out.dtype(), Memory::Output(0)).walk("walk", &Walk::row_major(out)).size("count", out.numel());
    // SAFETY: a thread for each element of the output, to which the operands broadcast.
    unsafe { planner.launch(kernel, out.numel().div_ceil(block), block) }
}
