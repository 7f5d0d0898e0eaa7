//! `silu_and_mul`, `rotary_embedding` and their gradients.

use gemcut_runtime::{ArgKind, Args, Case, Dims, Error, Expected, Inputs, KernelSpec, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Schema, broadcast_shapes};

use super::halves::Formula;
use crate::common::require_float;
use crate::common::{require_like, tiny};

impl Formula {
    fn arguments(self) -> &'static [&'static str] {
        match self {
            Self::SiluAndMul => &["input"],
            Self::SiluAndMulBackward => &["grad_out", "input"],
            Self::Rotary => &["input", "cos", "sin"],
            Self::RotaryBackward => &["grad_out", "cos", "sin"],
        }
    }

    /// The position of the argument that is split in halves.
    fn split(self) -> usize {
        usize::from(self == Self::SiluAndMulBackward)
    }
}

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
        let schema = Schema::new(self.name(), "fused", summary).outputs(&[output]).kernel(kernel);
        let schema = schema.heuristics("core/ops/src/fused/halves.yaml", include_str!("halves.yaml"));
        self.arguments().iter().fold(schema, |schema, name| schema.arg(name, ArgKind::Tensor))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let (name, whole) = (self.arguments()[self.split()], args.tensor(self.split()));
        let (dtype, shape) = (whole.dtype(), whole.shape());
        require_float(name, dtype)?;
        let halved: Dims = match shape {
            [outer @ .., width] if width % 2 == 0 => outer.iter().copied().chain([width / 2]).collect(),
            _ => return Err(Error::invalid(name, format!("must have a last dimension of even size, got {shape:?}"))),
        };
        match self {
            Self::SiluAndMul => return Ok(vec![Layout::contiguous("out", dtype, &halved)?]),
            Self::SiluAndMulBackward => require_like("grad_out", args.tensor(0), dtype, &halved)?,
            Self::Rotary | Self::RotaryBackward => {
                for (name, table) in [("cos", args.tensor(1)), ("sin", args.tensor(2))] {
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
        super::halves::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let (formula, whole) = (*self, inputs.args.tensor(self.split()));
        let (last, epsilon, tiny) = (whole.rank() - 1, whole.dtype().accumulator().epsilon(), tiny(whole.dtype()));
        let half = whole.shape()[last] / 2;
        Box::new(move |_, index| {
            let (own, is_low) = (index[last], index[last] < half);
            let (low, other) = (own % half, (own + half) % (2 * half));
            let at = |position: usize, column: usize| {
                inputs.tensors[position].broadcast_at(&index[..last].iter().copied().chain([column]).collect::<Dims>())
            };
            if let Self::Rotary | Self::RotaryBackward = formula {
                let forward = formula == Self::Rotary;
                let sin = at(2, if forward { own } else { other }) * if is_low == forward { -1.0 } else { 1.0 };
                let terms = [at(0, own) * at(1, own), at(0, other) * sin];
                return Expected::within(terms[0] + terms[1], epsilon * (terms[0].abs() + terms[1].abs()) * 2.0 + tiny);
            }
            let (gate, up) = (at(formula.split(), low), at(formula.split(), low + half));
            // A sigmoid that underflows is zero, so that times infinity it is NaN, as in PyTorch.
            let open = (gate.min(0.0) - (-gate.abs()).exp().ln_1p()).exp();
            let open = if whole.dtype().accumulator().round(open.into()) == 0.0.into() { 0.0 } else { open };
            // What the sigmoid is multiplied by, and the size of that before it cancels.
            let (factor, size) = match formula {
                Self::SiluAndMul => (gate * up, (gate * up).abs()),
                _ if is_low => {
                    (at(0, low) * up * (1.0 + gate * (1.0 - open)), (at(0, low) * up).abs() * (1.0 + gate.abs()))
                }
                _ => (at(0, low) * gate, (at(0, low) * gate).abs()),
            };
            // The rounding of an exponent is a relative error in its exponential.
            let relative = epsilon * (6.0 + (-gate).max(0.0));
            Expected::within(factor * open, size * (relative * open + tiny) + tiny)
        })
    }

    fn cases(&self) -> Vec<Case> {
        super::cases::cases(*self, self.arguments()[self.split()])
    }
}
