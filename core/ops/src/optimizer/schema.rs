//! An entry of the table, as an op.

use gemcut_runtime::{ArgKind, Args, Case, Inputs, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{AdamArgs, Entry, SgdArgs, Step};
use super::{cases, compose, plan, reference};
use crate::common::lists;
use crate::common::strides::preserved;

impl Operator for Entry {
    fn schema(&self) -> Schema {
        let schema = Schema::new(self.name, "optimizer", self.summary)
            .outputs_and_lists(&[], self.lists)
            .composed_of(compose::PARTS)
            .kernel(lists::kernel_spec("optimizer", "optimizer"))
            .heuristics("core/ops/src/optimizer/defaults.yaml", include_str!("defaults.yaml"));
        let schema = if self.is_adam { schema.takes::<AdamArgs>() } else { schema.takes::<SgdArgs>() };
        let schema =
            self.lists.iter().fold(schema, |schema, list| schema.arg(list, ArgKind::Tensors).updates(list, list));
        if self.is_adam { schema.arg("step", ArgKind::Tensors) } else { schema }
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let items = Step::new(*self, args)?.items;
        items.iter().flat_map(|item| &item.updated).map(|tensor| preserved(tensor, tensor.dtype())).collect()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner, &Step::new(*self, planner.args)?)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::compose(planner, &Step::new(*self, planner.args)?)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::reference(inputs, Step::new(*self, &inputs.args).expect("the arguments were checked"))
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(*self)
    }
}
