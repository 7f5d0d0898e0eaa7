//! A line of the table, as an op.

use std::num::Wrapping;

use gemcut_runtime::{ArgKind, Args, Case, Expected, Inputs, KernelSpec, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Scalar, Schema, Value};
use smallvec::SmallVec;

use super::entry::{Accuracy, Defined, Gives, Role};
use super::map::Map;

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
            .kernel(flat.pow2_param("BLOCK", 32, 1024).pow2_param("ITEMS", 1, 4))
            .kernel(transposed.pow2_param("BLOCK", 32, 512).pow2_param("ACROSS", 4, 32).pow2_param("SIDE", 2, 8))
            .heuristics("core/ops/src/pointwise/pointwise.yaml", include_str!("pointwise.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Map::new(self.0.entry.name, args)?.output(args)?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        super::plan::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let defined = self.0;
        let map = Map::new(defined.entry.name, &inputs.args).expect("the arguments were checked");
        Box::new(move |_, index| {
            let operand = |position: usize| {
                let given = inputs.tensor(position).map(|tensor| tensor.broadcast(index)).or(inputs.scalar(position));
                map.compute.round(map.operands[position].rounded.round(given.unwrap_or(Scalar::Int(0))))
            };
            let operands: SmallVec<[_; 6]> = (0..map.operands.len()).map(operand).collect();
            match (&defined.wide, &defined.whole) {
                (Some(wide), _) if map.compute.is_float() => {
                    let operands: SmallVec<[_; 6]> = operands.iter().map(|operand| operand.to_f64()).collect();
                    expected(&map, wide(&operands), &operands)
                }
                (_, whole) => {
                    let widened =
                        |operand: &Scalar| Wrapping(if let Scalar::Int(value) = operand { *value } else { 0 });
                    let operands: SmallVec<[_; 6]> = operands.iter().map(widened).collect();
                    Expected::exactly(
                        map.result.round(Scalar::Int(whole.as_ref().map_or(0, |whole| whole(&operands).0))),
                    )
                }
            }
        })
    }

    fn cases(&self) -> Vec<Case> {
        super::cases::cases(&self.0.entry)
    }
}

fn expected(map: &Map<'_>, value: f64, operands: &[f64]) -> Expected {
    let large = operands.iter().map(|operand| operand.abs()).filter(|size| size.is_finite() && *size > 1.0);
    let large: f64 = large.product();
    // A subnormal on the way is rounded more coarsely, and the operands may then scale it up.
    let underflow = map.compute.smallest_subnormal() * large.min(1.0 / map.compute.epsilon());
    let within =
        |epsilons: f64, size: f64| Expected::within(value, epsilons * (map.compute.epsilon() * size).max(underflow));
    match map.defined.entry.rule.accuracy {
        Accuracy::Moved | Accuracy::Exact => Expected::exactly(map.result.round(value.into())),
        Accuracy::Relative(epsilons) => within(epsilons, value.abs()),
        Accuracy::Absolute(epsilons) => within(epsilons, value.abs() + large),
    }
}
