//! Whether a call goes to the tensor cores.

use gemcut_ops::distance::{Pairs, Power};
use gemcut_runtime::{Error, Planner, Result};

/// The names that heuristics know the two ops' kernels by.
pub(super) const FORWARD: &str = "cdist_by_products";
pub(super) const BACKWARD: &str = "cdist_backward_by_products";

/// The compute capability, such as 90.
pub(super) fn generation(planner: &Planner<'_>) -> u32 {
    planner.device.architecture.trim_start_matches("sm_").parse().unwrap_or(0)
}

/// Declines the call unless the tensor cores can take it and the heuristics say that they should.
pub(super) fn require_use(planner: &mut Planner<'_>, kernel: &str, pairs: &Pairs) -> Result<()> {
    if pairs.norm.power != Power::Two || generation(planner) < 80 || pairs.out.layout.numel() == 0 || pairs.k == 0 {
        return Err(Error::unsupported("it is for p=2, on sm_80 and later"));
    }
    match planner.choose(kernel, &pairs.facts()[..4], ["USE"])? {
        [0] => Err(Error::unsupported("the direct kernel is faster at this size")),
        _ => Ok(()),
    }
}
