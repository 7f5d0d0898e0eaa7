//! The `nvidia` backend. The CUDA driver, NVRTC and cuBLASLt are found at run time, so it loads without them.

mod context;
pub mod cublaslt;
pub mod cuda;
mod devices;
mod driver;
mod graphs;
mod matmul;
pub mod nvrtc;
mod search;
mod streams;

use gemcut_runtime::{Backend, BuiltinBackend, Override};

/// Those of CUDA 12 and 13.
const ARCHITECTURES: [&str; 21] = [
    "sm_50", "sm_52", "sm_53", "sm_60", "sm_61", "sm_62", "sm_70", "sm_72", "sm_75", "sm_80", "sm_86", "sm_87",
    "sm_88", "sm_89", "sm_90", "sm_100", "sm_101", "sm_103", "sm_110", "sm_120", "sm_121",
];

fn backend() -> Backend {
    Backend::new("nvidia", driver::Cuda)
        .architectures(&ARCHITECTURES)
        .primitives(include_str!("primitives.cuh"))
        .primitives(include_str!("tiles.cuh"))
        .heuristics("backends/nvidia/heuristics/tiles.yaml", include_str!("../heuristics/tiles.yaml"))
        .heuristics("backends/nvidia/heuristics/distance.yaml", include_str!("../heuristics/distance.yaml"))
        .heuristics("backends/nvidia/heuristics/hopper_tiles.yaml", include_str!("../heuristics/hopper_tiles.yaml"))
        .heuristics("backends/nvidia/heuristics/nvidia.yaml", include_str!("../heuristics/nvidia.yaml"))
        .kernel(cublaslt::kernel_spec())
        .heuristics("backends/nvidia/src/matmul.yaml", include_str!("matmul.yaml"))
        .heuristics("backends/nvidia/heuristics/hopper.yaml", include_str!("../heuristics/hopper.yaml"))
        .heuristics("backends/nvidia/heuristics/served.yaml", include_str!("../heuristics/served.yaml"))
        .heuristics("backends/nvidia/heuristics/before_ampere.yaml", include_str!("../heuristics/before_ampere.yaml"))
        .with_override(Override::new("matmul", "cuBLASLt", matmul::plan))
}

inventory::submit!(BuiltinBackend(backend));
