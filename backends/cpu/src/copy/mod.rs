//! The copy family.

mod arange;
mod cat;
mod select_scatter;
mod window;

use gemcut_runtime::{Backend, Override};

pub(crate) fn add(backend: Backend) -> Backend {
    let with_window = |backend: Backend, op| backend.with_override(Override::new(op, "cpu simd", window::plan));
    gemcut_ops::copy::window_ops()
        .fold(backend, with_window)
        .kernel(crate::threads::chunked("cpu_copy", "copy"))
        .kernel(crate::threads::chunked("cpu_select_scatter", "copy"))
        .heuristics("backends/cpu/heuristics/copy.yaml", include_str!("../../heuristics/copy.yaml"))
        .with_override(Override::new("arange", "cpu simd", arange::plan))
        .with_override(Override::new("cat", "cpu simd", cat::plan))
        .with_override(Override::new("select_scatter", "cpu simd", select_scatter::plan))
}
