//! `silu_and_mul`, `rotary_embedding` and their gradients.

use gemcut_runtime::{Args, Case, Dims, Error, Inputs, KernelSpec, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Schema, TensorArg, broadcast_shapes};

use super::call::{Formula, RotaryArgs, RotaryBackwardArgs, SiluArgs, SiluBackwardArgs};
use super::{cases, compose, plan, reference};
use crate::common::{require_float, require_like};

impl Operator for Formula {
    fn schema(&self) -> Schema {
        let (summary, output) = match self {
            Self::SiluAndMul => ("The silu of the first half of the last dimension, times the second half", "out"),
            Self::SiluAndMulBackward => ("The gradient of silu_and_mul", "grad_input"),
            Self::Rotary => ("input * cos + rotate_half(input) * sin, where rotate_half([a, b]) is [-b, a]", "out"),
            Self::RotaryBackward => ("The gradient of rotary_embedding for its input", "grad_input"),
        };
        let kernel =
            KernelSpec::new("halves", "fused", &["N", "VEC"]).pow2_param("BLOCK", 32, 1024).pow2_param("ITEMS", 1, 4);
        let schema =
            Schema::new(self.name(), "fused", summary).outputs(&[output]).kernel(kernel).composed_of(&["evaluate"]);
        let schema = schema.heuristics("core/ops/src/fused/defaults.yaml", include_str!("defaults.yaml"));
        match self {
            Self::SiluAndMul => schema.takes::<SiluArgs>(),
            Self::SiluAndMulBackward => schema.takes::<SiluBackwardArgs>(),
            Self::Rotary => schema.takes::<RotaryArgs>(),
            Self::RotaryBackward => schema.takes::<RotaryBackwardArgs>(),
        }
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let TensorArg { name, layout: split, .. } = self.split(args);
        let (dtype, shape) = (split.dtype(), split.shape());
        require_float(name, dtype)?;
        let halved: Dims = match shape {
            [outer @ .., width] if width % 2 == 0 => outer.iter().copied().chain([width / 2]).collect(),
            _ => return Err(Error::invalid(name, format!("must have a last dimension of even size, got {shape:?}"))),
        };
        match self {
            Self::SiluAndMul => return Ok(vec![Layout::contiguous("out", dtype, &halved)?]),
            Self::SiluAndMulBackward => {
                require_like("grad_out", &args.read::<SiluBackwardArgs>().grad_out, dtype, &halved)?
            }
            Self::Rotary | Self::RotaryBackward => {
                let [_, cos, sin] = self.operands(args);
                for TensorArg { name, layout: table, .. } in [cos, sin] {
                    if ![dtype, dtype.accumulator()].contains(&table.dtype()) {
                        let problem = format!("must be {dtype}, or f32 for a half type, got {}", table.dtype());
                        return Err(Error::invalid(name, problem));
                    }
                    if broadcast_shapes(shape, table.shape()).as_deref() != Some(shape) {
                        return Err(Error::invalid(
                            name,
                            format!("must broadcast to {shape:?}, got {:?}", table.shape()),
                        ));
                    }
                }
            }
        }
        Ok(vec![Layout::contiguous("out", dtype, shape)?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::compose(planner, *self)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::reference(*self, inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(*self)
    }
}
