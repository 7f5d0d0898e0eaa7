//! The `__name__` backend for Gemcut. `cargo test` runs the conformance suite on it.

mod driver;

use gemcut_plugin::Backend;

fn backend() -> Backend {
    // FILL IN, where it pays: `.with_override(...)` puts a kernel of your own before the portable one.
    Backend::new("__name__", driver::Sdk::new())
        .primitives(include_str!("primitives.cuh"))
        .heuristics("heuristics.yaml", include_str!("../heuristics.yaml"))
}

gemcut_plugin::export_backend!(backend);
