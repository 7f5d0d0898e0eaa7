//! The `opencl` backend, built only as a plugin: every OpenCL device that takes SPIR-V and has shared virtual memory.

mod compiler;
mod devices;
mod driver;
mod streams;

use gemcut_plugin::Backend;

fn backend() -> Backend {
    Backend::new("opencl", driver::OpenCl)
        .primitives(include_str!("primitives.cuh"))
        .heuristics("backends/opencl/heuristics/opencl.yaml", include_str!("../heuristics/opencl.yaml"))
}

gemcut_plugin::export_backend!(backend);
