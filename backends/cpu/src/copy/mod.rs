//! The copy family.

mod select_scatter;

use gemcut_runtime::{Backend, Override};

pub(crate) fn add(backend: Backend) -> Backend {
    backend
        .kernel(crate::chunked("cpu_select_scatter", "copy"))
        .heuristics("backends/cpu/heuristics/copy.yaml", include_str!("../../heuristics/copy.yaml"))
        .with_override(Override::new("select_scatter", "cpu simd", select_scatter::plan))
}
