//! The matmul family.

mod multiply;
mod tiles;

use gemcut_runtime::{Backend, KernelSpec, Override};

pub(crate) fn add(backend: Backend) -> Backend {
    let kernel = KernelSpec::new("cpu_matmul", "matmul", &["BATCH", "M", "N", "K"])
        .pow2_param("ROWS", 16, 1024)
        .pow2_param("COLUMNS", 16, 1024)
        .pow2_param("DEPTH", 32, 1024);
    backend
        .kernel(kernel)
        .heuristics("backends/cpu/heuristics/matmul.yaml", include_str!("../../heuristics/matmul.yaml"))
        .with_override(Override::new("matmul", "cpu gemm", tiles::plan))
}
