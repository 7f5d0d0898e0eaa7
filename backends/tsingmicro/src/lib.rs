//! A Tsingmicro-style backend, built only as a plugin. Its device is simulated; `sdk.rs` is all that knows it.

mod randn;
mod sdk;

use gemcut_plugin::{Backend, KernelSpec, Override};

fn backend() -> Backend {
    Backend::new("tsingmicro", sdk::driver())
        .primitives(sdk::PRIMITIVES)
        .kernel(KernelSpec::new(randn::KERNEL, "random", &["N"]).pow2_param("SPAN", 256, 1 << 18))
        .heuristics("backends/tsingmicro/heuristics/tsingmicro.yaml", include_str!("../heuristics/tsingmicro.yaml"))
        .with_override(Override::new("randn", "tsingmicro polynomial", randn::plan))
}

gemcut_plugin::export_backend!(backend);
