//! The rewrites of a graph, in the order in which they run.

mod batch_copies;
mod dead_code;
mod epilogues;
mod fuse;
mod in_place;

use crate::graph::Graph;

/// Gives each buffer that has become an input, with that input.
pub(crate) fn run(graph: &mut Graph) -> Vec<(usize, usize)> {
    dead_code::run(graph);
    epilogues::run(graph);
    // On the host's own processor, each op's compiled loop is faster than an expression that is interpreted.
    if graph.device.info().runs_portable_kernels || !graph.device.info().shares_host_memory {
        fuse::run(graph);
        dead_code::run(graph);
    }
    let renamed = in_place::run(graph);
    batch_copies::run(graph);
    renamed
}
