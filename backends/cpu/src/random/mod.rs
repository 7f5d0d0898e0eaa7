//! The random family.

mod randn;

use gemcut_runtime::{Backend, Override};

pub(crate) fn add(backend: Backend) -> Backend {
    backend
        .kernel(crate::chunked("cpu_randn", "random"))
        .heuristics("backends/cpu/heuristics/random.yaml", include_str!("../../heuristics/random.yaml"))
        .with_override(Override::new("randn", "cpu simd", randn::plan))
}
