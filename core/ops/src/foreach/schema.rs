//! A `foreach` op, whose checks and right answers are those of the op that it repeats.

use gemcut_runtime::{ArgKind, Args, Case, Inputs, Layout, Operator, Planner, Reference, Result, Schema, Value};

use super::call::{Foreach, NormArgs};
use super::{cases, plan, reduce};
use crate::common::lists;
use crate::common::strides::preserved;
use crate::pointwise::Role;

impl Operator for Foreach {
    fn schema(&self) -> Schema {
        let mut schema =
            Schema::new(self.name, "foreach", format!("`{}` of each item of the lists", self.inner).leak())
                .outputs_and_lists(&[], &["out"])
                .composed_of(&[self.inner])
                .kernel(lists::kernel_spec("foreach", "foreach"))
                .kernel(lists::kernel_spec("foreach_reduce", "foreach"))
                .heuristics("core/ops/src/foreach/defaults.yaml", include_str!("defaults.yaml"));
        let Some(formula) = self.formula else {
            return if self.inner == "amax" {
                schema.arg("input", ArgKind::Tensors)
            } else {
                schema.takes::<NormArgs>()
            };
        };
        for &(name, role, default) in &formula.operands {
            let kind = if role == Role::Pattern { ArgKind::Tensors } else { ArgKind::Operands };
            let added = if matches!(default, Value::None) {
                schema.arg(name, kind)
            } else {
                schema.optional(name, kind, default)
            };
            schema = added.updates(name, "out");
        }
        schema
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let op = self.op().operator();
        let output = |item| {
            let own = self.args_of(args, item);
            let out = op.infer(&own)?.swap_remove(0);
            match own.get_tensor(0).filter(|first| first.shape() == out.shape()) {
                Some(first) => preserved(first, out.dtype()),
                None => Ok(out),
            }
        };
        self.items(args).map(output).collect()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        if self.formula.is_some() { plan::plan(planner, *self) } else { reduce::plan(planner, *self) }
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        self.items(planner.args).enumerate().try_for_each(|(output, item)| self.call(planner, output, item))
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let inputs_of = |item: usize| {
            let mut own = Inputs::default();
            own.args = self.args_of(&inputs.args, item);
            for (position, source) in self.sources(item).into_iter().enumerate() {
                own.tensors.extend(source.iter().filter_map(|&at| inputs.tensor(at)).cloned());
                if let Some(number) = source.ok().and_then(|at| inputs.scalar(at)) {
                    own.scalars.push(number);
                    own.scalar_positions.push(position);
                }
            }
            own
        };
        let (op, items) = (self.op().operator(), self.items(&inputs.args).map(inputs_of).collect::<Vec<_>>());
        Box::new(move |output, index| op.reference(&items[output])(0, index))
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(*self)
    }
}
