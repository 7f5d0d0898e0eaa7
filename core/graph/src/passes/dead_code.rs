//! Drops the calls whose outputs nothing reads.

use crate::graph::Graph;

pub(super) fn run(graph: &mut Graph) {
    let mut is_wanted = Vec::from_iter(graph.buffers.iter().map(|buffer| !buffer.is_temporary()));
    let mut is_dead = vec![false; graph.steps.len()];
    for (position, step) in graph.steps.iter().enumerate().rev() {
        is_dead[position] = step.call().is_some() && !step.writes().iter().any(|&buffer| is_wanted[buffer]);
        step.reads().into_iter().for_each(|buffer| is_wanted[buffer] |= !is_dead[position]);
    }
    graph.remove(&is_dead);
}
