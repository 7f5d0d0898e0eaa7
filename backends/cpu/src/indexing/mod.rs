//! The indexing family.

mod gather;
mod scatter;
mod subscripts;

use gemcut_ops::indexing::{Selection, selection_ops};
use gemcut_runtime::{Backend, KernelSpec, Override, Planner, Result};

pub(crate) fn add(backend: Backend) -> Backend {
    let scatter = KernelSpec::new("cpu_scatter", "indexing", &["N", "COLUMNS"]);
    let with_op = |backend: Backend, op| backend.with_override(Override::new(op, "cpu simd", plan));
    selection_ops()
        .fold(backend, with_op)
        .kernel(crate::threads::chunked("cpu_gather", "indexing"))
        .kernel(scatter.pow2_param("CHUNK", 1 << 10, 1 << 20).pow2_param("WIDTH", 16, 1 << 20))
        .heuristics("backends/cpu/heuristics/indexing.yaml", include_str!("../../heuristics/indexing.yaml"))
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let selection = Selection::new(planner.op, planner.args)?;
    match selection.write {
        Some(write) => scatter::plan(planner, &selection, write),
        None => gather::plan(planner, &selection),
    }
}
