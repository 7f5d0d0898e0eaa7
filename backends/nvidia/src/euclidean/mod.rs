//! `cdist` and its gradient at p=2, on tensor cores.
//!
//! The rows are moved to a common centre, scaled, and split into two f16 each. Three products of those give each dot
//! product to about f32's precision. What is made of them cancels for close pairs, so whatever might be too far off is
//! marked, and the direct kernels then mend it.

mod backward;
mod factors;
mod forward;

use gemcut_ops::distance::{Pairs, Power};
use gemcut_runtime::{Backend, Error, KernelSpec, Override, Planner, Result};

const FORWARD: &str = "cdist_by_products";
const BACKWARD: &str = "cdist_backward_by_products";

pub(crate) fn add(backend: Backend) -> Backend {
    let spec = |name| {
        let spec = KernelSpec::new(name, "distance", &["BATCH", "M", "N", "K"]);
        spec.param("USE", &[0, 1]).param("WGMMA", &[0, 1]).param("STAGES", &[2, 3, 4])
    };
    backend
        .kernel(spec(FORWARD).param("RECOMPUTE_TILE", &[64, 128]))
        .kernel(spec(BACKWARD))
        .heuristics("backends/nvidia/src/euclidean/euclidean.yaml", include_str!("euclidean.yaml"))
        .with_override(Override::new("cdist", "tensor cores", forward::plan))
        .with_override(Override::new("cdist_backward", "tensor cores", backward::plan))
}

fn generation(planner: &Planner<'_>) -> u32 {
    planner.device.architecture.trim_start_matches("sm_").parse().unwrap_or(0)
}

fn require_use(planner: &mut Planner<'_>, kernel: &str, pairs: &Pairs) -> Result<()> {
    if pairs.norm.power != Power::Two || generation(planner) < 80 || pairs.layout.numel() == 0 || pairs.k == 0 {
        return Err(Error::unsupported("it is for p=2, on sm_80 and later"));
    }
    match planner.choose(kernel, &pairs.facts()[..4], ["USE"])? {
        [0] => Err(Error::unsupported("the direct kernel is faster at this size")),
        _ => Ok(()),
    }
}
