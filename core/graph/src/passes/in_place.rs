//! Where a call's result is then copied over an input, has the call write that input itself. A cache of keys is then
//! updated where it lies.

use crate::call::Tensor;
use crate::graph::{Graph, Step};

/// Gives each buffer that has become an input, with that input.
pub(super) fn run(graph: &mut Graph) -> Vec<(usize, usize)> {
    let [mut readers, writers] = graph.uses();
    let (mut is_removed, mut renamed) = (vec![false; graph.steps.len()], Vec::new());
    for (copy, is_removed) in is_removed.iter_mut().enumerate() {
        let Some((writer, result, input)) = candidate(graph, &readers, &writers, copy) else { continue };
        for &position in readers[result].iter().chain([&writer]) {
            match &mut graph.steps[position] {
                Step::Call(call) => call.tensors_mut().for_each(|tensor| rename(&mut tensor.buffer, result, input)),
                Step::External { reads, .. } => reads.iter_mut().for_each(|buffer| rename(buffer, result, input)),
            }
        }
        let moved = std::mem::take(&mut readers[result]);
        readers[input].extend(moved);
        *is_removed = true;
        renamed.push((result, input));
    }
    graph.remove(&is_removed);
    renamed
}

fn rename(buffer: &mut usize, old: usize, new: usize) {
    *buffer = if *buffer == old { new } else { *buffer };
}

/// For the step at `position`: the call that may do its work, the buffer that it copies, and the input.
fn candidate(
    graph: &Graph,
    readers: &[Vec<usize>],
    writers: &[Vec<usize>],
    position: usize,
) -> Option<(usize, usize, usize)> {
    let copy = graph.steps[position].call().filter(|call| call.op.name() == "copy_")?;
    let (from, to) = (copy.tensor("src")?, &copy.outputs[0]);
    let is_whole = graph.fills_buffer(from) && to.offset == 0 && from.layout == to.layout;
    let is_update = graph.buffers[from.buffer].is_temporary() && graph.buffers[to.buffer].is_input;
    let (&[writer], &[_], true) = (&writers[from.buffer][..], &writers[to.buffer][..], is_whole && is_update) else {
        return None;
    };
    if readers[to.buffer].iter().any(|&reader| writer < reader && reader < position) {
        return None;
    }
    let call = graph.steps[writer].call()?;
    let output = call.outputs.iter().position(|output| output.buffer == from.buffer)?;
    let mut updating = call.clone();
    updating.outputs[output] = Tensor { buffer: to.buffer, ..call.outputs[output].clone() };
    // The op's own checks refuse an overlap that it does not allow.
    graph.implementation(&updating).ok().map(|_| (writer, from.buffer, to.buffer))
}
