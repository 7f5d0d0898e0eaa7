//! `map_reduce` as an op.

use gemcut_runtime::{ArgKind, Args, Case, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{Call, MapReduceArgs};
use super::{cases, compose, plan, reference};

pub(super) struct MapReduce;

impl Operator for MapReduce {
    fn schema(&self) -> Schema {
        let summary = "Nodes of a typed expression, which may read sums and maxima over the last row_rank dimensions";
        let rows = KernelSpec::new("map_reduce", "fusion", &["M", "N", "TENSORS"]);
        Schema::new("map_reduce", "fusion", summary)
            .takes::<MapReduceArgs>()
            .arg("operands", ArgKind::Operands)
            .outputs_and_lists(&[], &["out"])
            .composed_of(&["amax", "arange", "evaluate", "sum"])
            .kernel(KernelSpec::new("map", "fusion", &["N", "TENSORS"]).pow2_param("BLOCK", 32, 1024))
            .kernel(rows.pow2_param("ITEMS", 1, 8).pow2_param("LANES", 1, 1024).pow2_param("BLOCK", 64, 1024))
            .heuristics("core/ops/src/map_reduce/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let call = Call::new(args)?;
        let layout = |&(node, is_row): &(usize, bool)| {
            Layout::contiguous("size", call.expression.nodes()[node].dtype, &call.shape_of(is_row))
        };
        call.results.iter().map(layout).collect()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::compose(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::reference(inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases()
    }
}
