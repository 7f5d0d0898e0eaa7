//! `attention` as an op.

use gemcut_runtime::{Args, Case, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{Attention, AttentionArgs};
use super::{cases, plan, reference};

pub(super) struct AttentionOp;

impl Operator for AttentionOp {
    fn schema(&self) -> Schema {
        let kernel = KernelSpec::new("attention", "attention", &["ROWS", "KEYS"]).pow2_param("BLOCK", 64, 512);
        Schema::new("attention", "attention", "softmax(scale * query @ key^T + mask) @ value, for each head")
            .takes::<AttentionArgs>()
            .kernel(kernel)
            .heuristics("core/ops/src/attention/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Attention::new(args)?.output()?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::attention(inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::attention()
    }
}
