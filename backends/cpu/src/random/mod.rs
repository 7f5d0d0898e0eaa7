//! The random family.

mod draw;
mod dropout;
mod words;

use gemcut_runtime::{Backend, Override};

pub(crate) fn add(backend: Backend) -> Backend {
    backend
        .kernel(crate::threads::chunked("cpu_randn", "random"))
        .kernel(crate::threads::chunked("cpu_dropout", "random"))
        .heuristics("backends/cpu/heuristics/random.yaml", include_str!("../../heuristics/random.yaml"))
        .with_override(Override::new("rand", "cpu simd", |planner| draw::uniform(planner, 1, [0.0, 1.0])))
        .with_override(Override::new("randn", "cpu simd", draw::randn))
        .with_override(Override::new("uniform", "cpu simd", |planner| {
            draw::uniform(planner, 3, [1, 2].map(|position| planner.args.float(position)))
        }))
        .with_override(Override::new("normal", "cpu simd", draw::normal))
        .with_override(Override::new("dropout", "cpu simd", dropout::plan))
}
