//! `cdist` and `cdist_backward`.

mod backward;
mod by_products;
mod forward;
mod pair;
pub(crate) mod products;
mod sums;

use gemcut_ops::distance::{Backward, Pairs};
use gemcut_runtime::{Backend, DType, KernelSpec, Override, Planner, Result};

fn plan_forward(planner: &mut Planner<'_>) -> Result<()> {
    let pairs = Pairs::of_cdist(planner)?;
    if pairs.dtype == DType::F64 {
        forward::plan::<f64>(planner, &pairs)
    } else {
        forward::plan::<f32>(planner, &pairs)
    }
}

fn plan_backward(planner: &mut Planner<'_>) -> Result<()> {
    let call = Backward::new(planner)?;
    if call.pairs.dtype == DType::F64 {
        backward::plan::<f64>(planner, call)
    } else {
        backward::plan::<f32>(planner, call)
    }
}

pub(crate) fn add(backend: Backend) -> Backend {
    let kernel = |name| KernelSpec::new(name, "distance", &["BATCH", "M", "N", "K"]);
    let forward = kernel("cpu_cdist").param("TILED", &[0, 1]).pow2_param("ROWS", 4, 512);
    backend
        .kernel(forward.pow2_param("COLUMNS", 32, 512).pow2_param("DEPTH", 128, 1024))
        .kernel(kernel("cpu_cdist_backward").pow2_param("ROWS", 1, 128).pow2_param("DEPTH", 16, 256))
        .kernel(products::kernel_spec())
        .heuristics("backends/cpu/heuristics/distance.yaml", include_str!("../../heuristics/distance.yaml"))
        .with_override(Override::new("cdist", "cpu simd", plan_forward))
        .with_override(Override::new("cdist_backward", "cpu simd", plan_backward))
}
