//! Moves an activation into the epilogue of the product or the batch norm before it, where that runs the portable kernel.

use gemcut_runtime::registry;

use crate::call::{Argument, Call, Tensor};
use crate::graph::{Graph, Step};

/// A call, and the positions of the steps whose work it does.
type Joined = (Call, Vec<usize>);

pub(super) fn run(graph: &mut Graph) {
    let [readers, _] = graph.uses();
    let mut is_moved = vec![false; graph.steps.len()];
    for position in 0..graph.steps.len() {
        let chains = Chains { graph, readers: &readers, is_moved: &is_moved };
        let Some(first) = graph.steps[position].call() else { continue };
        let joined = match first.op.name() {
            "addmm" => chains.of_product(position, first),
            "batch_norm" => chains.of_batch_norm(position, first),
            _ => None,
        };
        let is_portable = |call: &Call| graph.implementation(call).is_ok_and(|name| name == "portable");
        let Some((call, positions)) = joined.filter(|own| is_portable(first) && is_portable(&own.0)) else { continue };
        positions.iter().for_each(|&at| is_moved[at] = true);
        (graph.steps[positions[0]], is_moved[positions[0]]) = (Step::Call(call), false);
    }
    graph.remove(&is_moved);
}

struct Chains<'a> {
    graph: &'a Graph,
    readers: &'a [Vec<usize>],
    is_moved: &'a [bool],
}

impl Chains<'_> {
    /// The only step that reads the first output of `call`, if it is pointwise and its tensors all lie alike.
    fn next(&self, call: &Call) -> Option<(usize, &Call)> {
        let (graph, read) = (self.graph, call.outputs[0].buffer);
        let &[position] = &self.readers[read][..] else { return None };
        let next = graph.steps[position].call().filter(|next| next.op.schema().family == "pointwise")?;
        let out = &next.outputs[0];
        let is_alike =
            |input: &Tensor| input.layout == out.layout && (input.buffer != read || graph.fills_buffer(input));
        let suits =
            graph.buffers[read].is_temporary() && !graph.buffers[out.buffer].is_input && !self.is_moved[position];
        (suits && next.inputs().all(is_alike)).then_some((position, next))
    }

    fn of_product(&self, position: usize, product: &Call) -> Option<Joined> {
        // One row fuses with more than an activation.
        let (last, activation) = self.next(product).filter(|_| product.outputs[0].shape()[0] > 1)?;
        Some((joined(product, &[activation])?, vec![position, last]))
    }

    /// It takes the place of the `relu`, since what is added may come after the norm.
    fn of_batch_norm(&self, position: usize, norm: &Call) -> Option<Joined> {
        let (middle, next) = self.next(norm)?;
        let is_sum = next.op.name() == "add" && next.number("alpha").is_none_or(|alpha| alpha == 1.0);
        let addend = next.inputs().find(|input| is_sum && input.buffer != norm.outputs[0].buffer);
        let (last, activation) = if addend.is_some() { self.next(next)? } else { (middle, next) };
        let rest = &[next, activation][usize::from(addend.is_none())..];
        let mut call = joined(norm, rest).filter(|_| activation.op.name() == "relu")?;
        let as_out = |addend: &Tensor| Argument::Tensor(Tensor { layout: norm.outputs[0].layout.clone(), ..*addend });
        call.args.extend(addend.map(as_out));
        let writes_input = |step: &Step| step.writes().iter().any(|&buffer| self.graph.buffers[buffer].is_input);
        let is_read_early = |out: &Tensor| self.readers[out.buffer].iter().any(|&reader| reader <= last);
        let can_move =
            !self.graph.steps[position..last].iter().any(writes_input) && !norm.outputs[1..].iter().any(is_read_early);
        can_move.then_some((call, vec![last, middle, position]))
    }
}

/// The op that is named after `first` and the last of the `rest`, if there is one.
fn joined(first: &Call, rest: &[&Call]) -> Option<Call> {
    let last = rest.last()?;
    let op = registry::op(&format!("{}_{}", first.op.name(), last.op.name())).ok()?;
    let parts = [first].iter().chain(rest).map(|call| call.op.name()).collect();
    let mut call = Call { op, parts, ..first.clone() };
    call.outputs[0].buffer = last.outputs[0].buffer;
    Some(call)
}
