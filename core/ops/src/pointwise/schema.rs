//! A line of the table, as an op.

use gemcut_runtime::{ArgKind, Args, Case, Inputs, KernelSpec, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Schema, Value};

use super::call::Map;
use super::definitions::Defined;
use super::entry::{Gives, Role};
use super::{cases, compose, plan, reference};

pub(super) struct Pointwise(pub &'static Defined);

impl Operator for Pointwise {
    fn schema(&self) -> Schema {
        let entry = &self.0.entry;
        let summary = entry.text.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut schema = Schema::new(entry.name, "pointwise", format!("Each element is {summary}").leak());
        let values = entry.operands.iter().filter(|operand| operand.1 == Role::Value).count();
        for (position, &(name, role, default)) in entry.operands.iter().enumerate() {
            let decides = role == Role::Value && values == 1 || entry.rule.gives == Gives::First;
            schema = match (role, default) {
                (Role::Setting, Value::None) => schema.arg(name, ArgKind::Scalar),
                (Role::Setting, _) => schema.optional(name, ArgKind::Scalar, default),
                (Role::Value, _) if !(decides && position == 0) => {
                    schema.arg(name, ArgKind::Operand).in_place(position)
                }
                _ => schema.arg(name, ArgKind::Tensor).in_place(position),
            };
        }
        let flat = KernelSpec::new("pointwise", "pointwise", &["N", "TENSORS", "FLAT"]);
        let transposed = KernelSpec::new("pointwise_transposed", "pointwise", &["N", "TENSORS", "ALIGNED"]);
        schema
            .optional("dtype", ArgKind::DType, Value::None)
            .composed_of(&["evaluate"])
            .kernel(flat.pow2_param("BLOCK", 32, 1024).pow2_param("ITEMS", 1, 4))
            .kernel(transposed.pow2_param("BLOCK", 32, 512).pow2_param("ACROSS", 4, 32).pow2_param("SIDE", 2, 8))
            .heuristics("core/ops/src/pointwise/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Map::new(self.0.entry.name, args)?.output(args)?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::compose(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::reference(self.0, inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(&self.0.entry)
    }
}
