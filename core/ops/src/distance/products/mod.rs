//! `cdist` and its gradient at p=2, on matrix units.
//!
//! The rows are moved to a centre, scaled, and split into two f16 each. Three products of those give each dot product
//! to about f32's precision. Close pairs lose that to cancellation, so each cluster gets a centre of its own. Results
//! that may still be inaccurate are flagged, and the direct kernels recompute them.

mod backward;
mod factors;
mod forward;
mod points;

use gemcut_runtime::{DType, KernelSpec, Planner, Result};

pub(super) use self::backward::{BACKWARD, plan as backward};
use self::factors::Factors;
pub(super) use self::forward::{FORWARD, plan as forward};
use super::call::{Backward, Pairs};
use super::norm::Power;

/// Past this, the additions' error would have most pairs flagged.
const MAX_FEATURES: usize = 1 << 18;

pub(super) fn kernel_spec(name: &'static str) -> KernelSpec {
    let spec = KernelSpec::new(name, "distance", &["BATCH", "M", "N", "K"]).param("USE", &[0, 1]);
    spec.param("TILE", &[64, 128]).param("WIDE_TILE", &[0, 1]).param("STAGES", &[2, 3, 4])
}

/// Whether the kernels can take a call that splits so many bytes, and the heuristics say that they should.
fn takes(planner: &mut Planner<'_>, kernel: &str, pairs: &Pairs, split_bytes: usize) -> Result<bool> {
    let device = planner.device;
    let suits_device = (16..=64).contains(&device.warp_size) && device.dtypes.contains(&DType::F64);
    let suits_call = pairs.norm.power == Power::Two && pairs.dtype != DType::F64 && pairs.out.layout.numel() > 0;
    let fits = (1..=MAX_FEATURES).contains(&pairs.k) && split_bytes <= device.max_allocation / 4;
    Ok(suits_device && suits_call && fits && planner.choose(kernel, &pairs.facts()[..4], ["USE"])? == [1])
}

pub(super) fn takes_forward(planner: &mut Planner<'_>, pairs: &Pairs) -> Result<bool> {
    takes(planner, FORWARD, pairs, Factors::bytes(pairs.batch.count(), [pairs.m, pairs.n, pairs.k]))
}

pub(super) fn takes_backward(planner: &mut Planner<'_>, call: &Backward) -> Result<bool> {
    let is_plain = call.pairs.dtype == DType::F32 && call.pairs.batch.count() == 1;
    Ok(is_plain && takes(planner, BACKWARD, &call.pairs, backward::split_bytes(call, planner.outputs))?)
}
