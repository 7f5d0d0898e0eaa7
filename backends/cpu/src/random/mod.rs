//! The random family.

mod draw;
mod dropout;
mod multinomial;
mod words;

use gemcut_runtime::{Backend, Override};

pub(crate) fn add(backend: Backend) -> Backend {
    let with_draw = |backend: Backend, op| backend.with_override(Override::new(op, "cpu simd", draw::plan));
    ["rand", "randn", "uniform", "normal", "exponential", "randint", "bernoulli"]
        .into_iter()
        .fold(backend, with_draw)
        .kernel(crate::threads::chunked("cpu_randn", "random"))
        .kernel(crate::threads::chunked("cpu_dropout", "random"))
        .heuristics("backends/cpu/heuristics/random.yaml", include_str!("../../heuristics/random.yaml"))
        .with_override(Override::new("dropout", "cpu simd", dropout::plan))
        .with_override(Override::new("multinomial", "cpu simd", multinomial::plan))
}
