//! A checked call, which gives its outputs' layouts and the passes that write them.

mod checks;
pub(super) mod norm;
pub(super) mod norm_backward;
pub(super) mod softmax;

use gemcut_runtime::{Layout, Planner, Result};

use super::pass::Pass;

pub(super) enum Call<'a> {
    Softmax(softmax::Softmax<'a>),
    SoftmaxBackward(softmax::SoftmaxBackward<'a>),
    Norm(norm::Norm<'a>),
    NormBackward(norm_backward::NormBackward<'a>),
}

impl Call<'_> {
    pub(super) fn outputs(&self) -> Result<Vec<Layout>> {
        match self {
            Self::Softmax(call) => call.outputs(),
            Self::SoftmaxBackward(call) => call.outputs(),
            Self::Norm(call) => call.outputs(),
            Self::NormBackward(call) => call.outputs(),
        }
    }

    pub(super) fn passes(&self, planner: &mut Planner<'_>) -> Result<Vec<Pass>> {
        Ok(match self {
            Self::Softmax(call) => Vec::from_iter(call.pass(planner.outputs)),
            Self::SoftmaxBackward(call) => Vec::from_iter(call.pass(planner.outputs)),
            Self::Norm(call) => Vec::from_iter(call.pass(planner.outputs)),
            Self::NormBackward(call) => call.passes(planner)?,
        })
    }
}
