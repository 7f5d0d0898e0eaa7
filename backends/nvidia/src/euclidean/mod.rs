//! `cdist` and its gradient at p=2, on tensor cores.
//!
//! The rows are moved to a common centre, scaled, and split into two f16 each. Three products of those give each dot
//! product to about f32's precision. Close pairs lose that to cancellation, so results that may be inaccurate are
//! flagged, and the portable kernels recompute them.

mod backward;
mod choice;
mod factors;
mod forward;

use gemcut_runtime::{Backend, KernelSpec, Override};

use self::choice::{BACKWARD, FORWARD};

pub(crate) fn add(backend: Backend) -> Backend {
    let spec = |name| {
        let spec = KernelSpec::new(name, "distance", &["BATCH", "M", "N", "K"]);
        spec.param("USE", &[0, 1]).param("WIDE_TILE", &[0, 1]).param("STAGES", &[2, 3, 4])
    };
    backend
        .kernel(spec(FORWARD).param("RECOMPUTE_TILE", &[64, 128]))
        .kernel(spec(BACKWARD))
        .heuristics("backends/nvidia/src/euclidean/euclidean.yaml", include_str!("euclidean.yaml"))
        .with_override(Override::new("cdist", "tensor cores", forward::plan))
        .with_override(Override::new("cdist_backward", "tensor cores", backward::plan))
}
