//! The `nvidia` backend. The CUDA driver, NVRTC and cuBLASLt are found at run time, so it loads without them.

mod context;
pub mod cublaslt;
pub mod cuda;
mod driver;
mod euclidean;
mod matmul;
pub mod nvrtc;
mod search;

use gemcut_runtime::{Backend, BuiltinBackend, Override};

fn backend() -> Backend {
    euclidean::add(Backend::new("nvidia", driver::Cuda))
        .primitives(include_str!("primitives.cuh"))
        .heuristics("backends/nvidia/heuristics/nvidia.yaml", include_str!("../heuristics/nvidia.yaml"))
        .heuristics("backends/nvidia/heuristics/hopper.yaml", include_str!("../heuristics/hopper.yaml"))
        .kernel(cublaslt::kernel_spec())
        .heuristics("backends/nvidia/src/matmul.yaml", include_str!("matmul.yaml"))
        .with_override(Override::new("matmul", "cuBLASLt", matmul::plan))
}

inventory::submit!(BuiltinBackend(backend));
