//! `sim:0` and `sim:1`: simulated GPUs with warps of 32 and 64.

use gemcut_runtime::{Backend, BuiltinBackend, DeviceInfo};
use gemcut_simulator::Simulator;

fn backend() -> Backend {
    let device = |warp_size: usize| {
        let mut info = DeviceInfo::new(format!("Simulated GPU, warp {warp_size}"), "host");
        // So few blocks in a launch that ordinary tests need several.
        (info.warp_size, info.units, info.max_blocks, info.memory) = (warp_size, 4, 256, 2 << 30);
        info
    };
    Backend::new("sim", Simulator::new(vec![device(32), device(64)]))
        .heuristics("backends/sim/heuristics/sim.yaml", include_str!("../heuristics/sim.yaml"))
}

inventory::submit!(BuiltinBackend(backend));
