//! Makes one call, for each dtype, of a run of copies over inputs, such as those of a model's running statistics.

use gemcut_runtime::{DType, registry};

use crate::call::{Argument, Call};
use crate::graph::{Graph, Step};

pub(super) fn run(graph: &mut Graph) {
    let [_, writers] = graph.uses();
    // None of them reads what another writes, so their order is free.
    let is_update = |step: &Step| {
        let copy = step.call().filter(|call| call.op.name() == "copy_");
        copy.and_then(|call| call.tensor("src").zip(call.outputs.first())).is_some_and(|(from, to)| {
            let is_alike = (from.dtype(), from.shape()) == (to.dtype(), to.shape());
            let [source, target] = [from, to].map(|tensor| graph.buffers[tensor.buffer]);
            is_alike && !source.is_input && target.is_input && writers[to.buffer].len() == 1
        })
    };
    let flags = Vec::from_iter(graph.steps.iter().map(is_update).enumerate());
    let mut is_removed = vec![false; flags.len()];
    for run in flags.chunk_by(|a, b| a.1 && b.1).filter(|run| run.len() > 1) {
        for &dtype in DType::ALL {
            let copy = |&(position, _): &(usize, bool)| {
                let call = graph.steps[position].call().filter(|_| !is_removed[position])?;
                (call.outputs[0].dtype() == dtype).then_some((position, call))
            };
            let (positions, copies): (Vec<_>, Vec<_>) = run.iter().filter_map(copy).unzip();
            if let Some(call) = batched(&copies).filter(|call| graph.implementation(call).is_ok()) {
                graph.steps[positions[0]] = Step::Call(call);
                positions[1..].iter().for_each(|&position| is_removed[position] = true);
            }
        }
    }
    graph.remove(&is_removed);
}

fn batched(copies: &[&Call]) -> Option<Call> {
    let pair = |copy: &&Call| [Argument::Tensor(copy.outputs[0].clone()), copy.args[1].clone()];
    Some(Call {
        op: registry::op("foreach_copy_").ok().filter(|_| copies.len() > 1)?,
        args: copies.iter().flat_map(pair).collect(),
        outputs: copies.iter().map(|copy| copy.outputs[0].clone()).collect(),
        parts: vec!["copy_"; copies.len()],
    })
}
