//! `cdist` and `cdist_backward`.

mod backward;
mod forward;
mod pair;
mod scratch;
mod sums;

use gemcut_ops::distance::Pairs;
use gemcut_runtime::{DType, Planner, Result};

pub(crate) fn plan_forward(planner: &mut Planner<'_>) -> Result<()> {
    let pairs = Pairs::forward(planner)?;
    if pairs.dtype == DType::F64 { forward::plan::<f64>(planner, pairs) } else { forward::plan::<f32>(planner, pairs) }
}

pub(crate) fn plan_backward(planner: &mut Planner<'_>) -> Result<()> {
    if planner.args.tensor(0).dtype() == DType::F64 {
        backward::plan::<f64>(planner)
    } else {
        backward::plan::<f32>(planner)
    }
}
