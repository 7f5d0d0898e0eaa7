//! The `amd` backend, for ROCm 6 and 7. It has been compiled for and run against a test double, but not on AMD hardware.

mod driver;
mod graphs;
pub mod hip;
pub mod hiprtc;
mod runtime;
mod streams;

use gemcut_runtime::{Backend, BuiltinBackend};

fn backend() -> Backend {
    Backend::new("amd", driver::Hip)
        .architectures(hiprtc::TARGETS.iter().flat_map(|(_, names)| *names))
        .primitives(include_str!("primitives.cuh"))
        .primitives(include_str!("tiles.cuh"))
        .heuristics("backends/amd/heuristics/amd.yaml", include_str!("../heuristics/amd.yaml"))
        .heuristics("backends/amd/heuristics/cdna.yaml", include_str!("../heuristics/cdna.yaml"))
        .heuristics("backends/amd/heuristics/distance.yaml", include_str!("../heuristics/distance.yaml"))
        .heuristics("backends/amd/heuristics/rdna.yaml", include_str!("../heuristics/rdna.yaml"))
}

inventory::submit!(BuiltinBackend(backend));
