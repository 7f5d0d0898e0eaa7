//! Gives attention its keys and values as they were before each head was copied for a group of queries.

use gemcut_runtime::Layout;

use crate::call::{Argument, Tensor};
use crate::graph::{Graph, Step};

const KEY: usize = 1;
const VALUE: usize = 2;

pub(super) fn run(graph: &mut Graph) {
    let [_, writers] = graph.uses();
    for position in 0..graph.steps.len() {
        let Some(call) = graph.steps[position].call().filter(|call| call.op.name() == "attention") else { continue };
        let sources = [KEY, VALUE].map(|arg| source(graph, &writers, position, call.args[arg].tensor()?));
        let [Some(key), Some(value)] = sources else { continue };
        let mut grouped = call.clone();
        (grouped.args[KEY], grouped.args[VALUE]) = (Argument::Tensor(key), Argument::Tensor(value));
        if graph.implementation(&grouped).is_ok() {
            graph.steps[position] = Step::Call(grouped);
        }
    }
}

/// What `repeated`, which the step at `position` reads, has each head of several times.
fn source(graph: &Graph, writers: &[Vec<usize>], position: usize, repeated: &Tensor) -> Option<Tensor> {
    let &[writer] = &writers[repeated.buffer][..] else { return None };
    let copy = graph.steps[writer].call().filter(|call| call.op.name() == "copy_" && writer < position)?;
    let (from, to) = (copy.tensor("src")?, &copy.outputs[0]);
    let (&[batch, heads, group, keys, size], &[b, h, 0, k, s]) = (from.shape(), from.layout.strides()) else {
        return None;
    };
    let is_reshaped = to.shape() == from.shape()
        && repeated.shape() == [batch, heads * group, keys, size]
        && [to, repeated].iter().all(|tensor| tensor.offset == 0 && tensor.layout.is_contiguous());
    let is_unchanged = graph.steps[writer..position]
        .iter()
        .all(|step| step.writes().iter().all(|&buffer| !graph.buffers[buffer].is_input));
    let layout = Layout::new("a head", from.dtype(), &[batch, heads, keys, size], &[b, h, k, s]).ok()?;
    (is_reshaped && is_unchanged && from.dtype() == to.dtype()).then_some(Tensor { layout, ..*from })
}
