//! `evaluate` as an op.

use gemcut_runtime::{ArgKind, Args, Case, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{EvaluateArgs, Evaluation, FIRST_OPERAND, MAX_OPERANDS};
use super::{cases, plan, reference};

pub(super) struct Evaluate;

impl Operator for Evaluate {
    fn schema(&self) -> Schema {
        let schema =
            Schema::new("evaluate", "expression", "A typed expression of the operands, which broadcast to size")
                .takes::<EvaluateArgs>()
                .arg("operands", ArgKind::Operands)
                .kernel(KernelSpec::new("evaluate", "expression", &["N"]).pow2_param("BLOCK", 32, 1024))
                .kernel(crate::common::slices::spec())
                .heuristics("core/ops/src/evaluate/defaults.yaml", include_str!("defaults.yaml"));
        (FIRST_OPERAND..FIRST_OPERAND + MAX_OPERANDS).fold(schema, Schema::in_place)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Evaluation::new(args)?.layout])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::reference(inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases()
    }
}
