//! Moves an activation into the epilogue of the product before it, where that product runs the portable kernel.

use gemcut_runtime::registry;

use crate::call::{Call, Tensor};
use crate::graph::{Graph, Step};

pub(super) fn run(graph: &mut Graph) {
    let [readers, _] = graph.uses();
    let mut is_moved = vec![false; graph.steps.len()];
    for position in 0..graph.steps.len() {
        let Some(product) = graph.steps[position].call().filter(|call| call.op.name() == "addmm") else { continue };
        let &[reader] = &readers[product.outputs[0].buffer][..] else { continue };
        if let Some(call) = graph.steps[reader].call().and_then(|activation| joined(graph, product, activation)) {
            (graph.steps[position], is_moved[reader]) = (Step::Call(call), true);
        }
    }
    graph.remove(&is_moved);
}

fn joined(graph: &Graph, product: &Call, activation: &Call) -> Option<Call> {
    let op = registry::op(&format!("addmm_{}", activation.op.name())).ok()?;
    let (sums, read, out) = (&product.outputs[0], activation.tensor("input")?, &activation.outputs[0]);
    let is_alike = graph.fills_buffer(read) && read.layout == out.layout;
    // One row fuses with more than an activation.
    let suits = graph.buffers[sums.buffer].is_temporary() && !graph.buffers[out.buffer].is_input && sums.shape()[0] > 1;
    let outputs = vec![Tensor { buffer: out.buffer, ..sums.clone() }];
    let call = Call { op, outputs, parts: vec!["addmm", activation.op.name()], args: product.args.clone() };
    let is_portable = |call| graph.implementation(call).is_ok_and(|name| name == "portable");
    (is_alike && suits && is_portable(product) && is_portable(&call)).then_some(call)
}
