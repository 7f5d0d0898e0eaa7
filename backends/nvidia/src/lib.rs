//! The `nvidia` backend. The CUDA driver and NVRTC are found at run time, so it builds and loads without either.

mod driver;
pub mod nvrtc;

use gemcut_runtime::{Backend, BuiltinBackend};

fn backend() -> Backend {
    Backend::new("nvidia", driver::Cuda::default())
        .primitives(include_str!("primitives.cuh"))
        .heuristics("backends/nvidia/heuristics/nvidia.yaml", include_str!("../heuristics/nvidia.yaml"))
        .heuristics("backends/nvidia/heuristics/hopper.yaml", include_str!("../heuristics/hopper.yaml"))
}

inventory::submit!(BuiltinBackend(backend));
