//! A backend for a chip that is not SIMT, built only as a plugin. It has no compiler: it supplies the ops in
//! `primitives`, and Gemcut composes every other of those. Its device is simulated.

mod driver;
mod primitives;

use gemcut_plugin::{Backend, KernelSpec, Override};

fn backend() -> Backend {
    let backend = Backend::new("tsingmicro", driver::Sdk)
        .kernel(KernelSpec::new("tsingmicro_evaluate", "expression", &["NODES"]).pow2_param("STRIP", 16, 1024))
        .kernel(KernelSpec::new("tsingmicro_randn", "random", &["N"]).pow2_param("SPAN", 256, 1 << 18))
        .kernel(KernelSpec::new("tsingmicro_sum", "reduction", &["N"]).pow2_param("RUN", 2, 16))
        .heuristics("backends/tsingmicro/heuristics/tsingmicro.yaml", include_str!("../heuristics/tsingmicro.yaml"));
    primitives::ALL
        .iter()
        .fold(backend, |backend, &(op, plan)| backend.with_override(Override::new(op, "tsingmicro native", plan)))
}

gemcut_plugin::export_backend!(backend);
