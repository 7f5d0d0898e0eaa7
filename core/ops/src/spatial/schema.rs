//! An entry of the table, as an op.

use gemcut_runtime::{ArgKind, Args, Case, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{AdaptiveArgs, AvgPoolArgs, MaxPoolArgs, PadArgs, Spatial, UpsampleArgs};
use super::table::{Entry, Rule};
use super::{cases, compose, plan, reference};

impl Operator for Entry {
    fn schema(&self) -> Schema {
        let kernel = KernelSpec::new("spatial", "spatial", &["N", "CHANNELS", "CHANNELS_LAST", "MAX", "INDICES"]);
        let schema = Schema::new(self.name, "spatial", self.summary)
            .composed_of(compose::PARTS)
            .kernel(kernel.pow2_param("BLOCK", 64, 512).pow2_param("VEC", 1, 8))
            .heuristics("core/ops/src/spatial/defaults.yaml", include_str!("defaults.yaml"));
        let schema = if self.is_backward { schema.arg("grad_output", ArgKind::Tensor) } else { schema };
        let schema = match self.rule {
            Rule::Max => schema.takes::<MaxPoolArgs>(),
            Rule::Average => schema.takes::<AvgPoolArgs>(),
            Rule::AdaptiveMax | Rule::AdaptiveAverage => schema.takes::<AdaptiveArgs>(),
            Rule::Reflect | Rule::Replicate => schema.takes::<PadArgs>(),
            _ => schema.takes::<UpsampleArgs>(),
        };
        match (self.rule.is_max(), self.is_backward) {
            (true, true) => schema.arg("indices", ArgKind::Tensor),
            (true, false) => schema.optional("return_indices", ArgKind::Bool, true.into()).outputs(&["out", "indices"]),
            (false, _) => schema,
        }
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Spatial::new(self.name, args)?.outputs()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::compose(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::reference(inputs, Spatial::new(self.name, &inputs.args).expect("the arguments were checked"))
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(*self)
    }
}
