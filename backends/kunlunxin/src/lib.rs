//! A Kunlunxin-style backend, built only as a plugin. Its device is simulated; `sdk.rs` is all that knows it.

mod sdk;
mod select_scatter;

use gemcut_plugin::{Backend, KernelSpec, Override};

fn backend() -> Backend {
    Backend::new("kunlunxin", sdk::driver())
        .primitives(sdk::PRIMITIVES)
        .kernel(KernelSpec::new(select_scatter::KERNEL, "copy", &["N"]).pow2_param("BLOCK", 1, 1024))
        .heuristics("backends/kunlunxin/heuristics/kunlunxin.yaml", include_str!("../heuristics/kunlunxin.yaml"))
        .with_override(Override::new("select_scatter", "kunlunxin masked pass", select_scatter::plan))
}

gemcut_plugin::export_backend!(backend);
