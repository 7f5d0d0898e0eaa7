//! A line of the table, as an op.

use gemcut_runtime::{Args, Case, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::table::{RowOp, passes};
use super::{compose, plan, reference};
use crate::common::staging;

impl Operator for RowOp {
    fn schema(&self) -> Schema {
        let kernel = |name, inputs| {
            KernelSpec::new(name, "rowwise", inputs)
                .pow2_param("BLOCK", 64, 1024)
                .pow2_param("LANES", 1, 1024)
                .param("ITEMS", &[1, 2, 3, 4, 8])
                .pow2_param("SPLITS", 1, 1024)
        };
        (self.signature)(Schema::new(self.name, "rowwise", self.summary))
            .composed_of(compose::PARTS)
            .kernel(kernel("rowwise", &["M", "N", "VEC", "TENSORS"]).pow2_param("ROWS", 1, 4))
            .kernel(kernel("rowwise_transposed", &["M", "N", "VEC", "TENSORS"]).pow2_param("ROWS", 1, 4))
            .kernel(kernel("rowwise_across", &["M", "N", "VEC", "TENSORS", "TRANSPOSED"]))
            .kernel(staging::kernel_spec("rowwise_short", "rowwise"))
            .heuristics("core/ops/src/rowwise/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        (self.check)(args)?.outputs()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        passes(planner)?.iter().try_for_each(|pass| plan::plan(planner, pass))
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::compose(planner, (self.check)(planner.args)?)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::of((self.check)(&inputs.args).expect("the arguments were checked"), inputs)
    }

    fn cases(&self) -> Vec<Case> {
        (self.cases)()
    }
}
