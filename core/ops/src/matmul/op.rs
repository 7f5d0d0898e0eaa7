//! An entry of the family, as an op: its schema, shape rule and reference.

use gemcut_runtime::{ArgKind, Args, Case, DType, Dims, Error, Expected, Inputs, KernelSpec, Layout, Operator};
use gemcut_runtime::{Planner, Reference, Result, Scalar, Schema, Value, broadcast_shapes};

use super::{ALPHA, BETA, Entry};

/// What cutting an f32 to ten bits of mantissa may lose.
const TF32_EPSILON: f64 = 1.0 / 1024.0;

pub(super) struct Matmul(pub &'static Entry);

impl Operator for Matmul {
    fn schema(&self) -> Schema {
        let entry = self.0;
        let schema = Schema::new(entry.name, "matmul", entry.summary);
        let mut schema = entry.tensors.iter().fold(schema, |schema, name| schema.arg(name, ArgKind::Tensor));
        if entry.adds() {
            // Left out, `beta` is 1 and the planner knows it, so a library can add the input as a bias.
            schema = schema.optional("beta", ArgKind::Scalar, Value::None);
            schema = schema.optional("alpha", ArgKind::Scalar, Value::Int(1)).in_place(0);
        }
        let kernel = KernelSpec::new("matmul", "matmul", &["BATCH", "M", "N", "K", "ALONG"])
            .param("TILED", &[0, 1])
            .pow2_param("SPLITS", 1, 256)
            .pow2_param("TILE", 16, 128)
            .pow2_param("OWN", 2, 8)
            .pow2_param("LANES", 1, 256);
        schema
            .optional("allow_tf32", ArgKind::Bool, Value::Bool(false))
            .kernel(kernel)
            .heuristics("core/ops/src/matmul/matmul.yaml", include_str!("matmul.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let (entry, names, [first, second]) = (self.0, self.0.tensors, self.0.factors());
        let dtype = args.tensor(first).dtype();
        crate::common::require_float(names[first], dtype)?;
        if let Some((other, name)) = args.tensors().zip(names).find(|(tensor, _)| tensor.dtype() != dtype) {
            let problem = format!("must be {dtype}, as `{}` is, got {}", names[first], other.dtype());
            return Err(Error::invalid(name, problem));
        }
        for (position, rank) in [first, second].into_iter().zip(entry.ranks) {
            let shape = args.tensor(position).shape();
            if shape.len() != rank {
                return Err(Error::invalid(names[position], format!("must be {rank}-d, got the shape {shape:?}")));
            }
        }
        let (left, right) = (args.tensor(first).shape(), args.tensor(second).shape());
        let (batches, (kept, depth)) = (&left[..usize::from(left.len() == 3)], left.split_at(left.len() - 1));
        let Some(columns) = right.strip_prefix(batches).and_then(|rest| rest.strip_prefix(depth)) else {
            let start = [batches, depth].concat();
            let problem = format!("must have a shape that starts {start:?}, to multiply {left:?}, got {right:?}");
            return Err(Error::invalid(names[second], problem));
        };
        let shape: Dims = kept.iter().chain(columns).copied().collect();
        let addend = args.tensor(0).shape();
        if entry.adds() && broadcast_shapes(addend, &shape).as_ref() != Some(&shape) {
            return Err(Error::invalid(names[0], format!("must broadcast to {shape:?}, got {addend:?}")));
        }
        Ok(vec![Layout::contiguous("out", dtype, &shape)?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        super::plan::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let entry = self.0;
        let [left, right] = entry.factors().map(|position| &inputs.tensors[position]);
        let (dtype, last) = (left.layout().dtype(), entry.ranks[0] - 1);
        let (depth, batch_dims) = (left.layout().shape()[last], usize::from(last == 2));
        let scale = |position| dtype.accumulator().round(inputs.scalar(position).unwrap_or(Scalar::Int(1))).to_f64();
        let (alpha, beta) = (scale(ALPHA), if entry.adds() { scale(BETA) } else { 0.0 });
        let error = relative_error(dtype, depth, inputs.args.flag(entry.allow_tf32()));
        let smallest_normal = if dtype == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        Box::new(move |_, index| {
            let mut in_left: Dims = index[..last].iter().copied().chain([0]).collect();
            let mut in_right: Dims = index[..batch_dims].iter().chain(&[0]).chain(&index[last..]).copied().collect();
            let (mut sum, mut size) = (0.0, 0.0);
            for k in 0..depth {
                (in_left[last], in_right[batch_dims]) = (k, k);
                let term = left.at(&in_left).to_f64() * right.at(&in_right).to_f64();
                (sum, size) = (sum + term, size + term.abs());
            }
            let added = if beta == 0.0 { 0.0 } else { beta * inputs.tensors[0].broadcast_at(index) };
            Expected::within(alpha * sum + added, error * (alpha.abs() * size + added.abs()) + smallest_normal)
        })
    }

    fn cases(&self) -> Vec<Case> {
        super::cases::cases(self.0)
    }
}

/// As a part of the sum of the terms' magnitudes. Roundings to nearest add up as a random walk. Matrix units, which
/// take the narrow types, instead cut the sum short once for every few terms.
fn relative_error(dtype: DType, depth: usize, allow_tf32: bool) -> f64 {
    let (depth, rounds_inputs) = (depth as f64, allow_tf32 && dtype == DType::F32);
    let cuts = if dtype.size() == 2 || rounds_inputs { depth / 8.0 } else { 0.0 };
    (4.0 + depth.sqrt() + cuts) * dtype.accumulator().epsilon() + if rounds_inputs { 2.0 * TF32_EPSILON } else { 0.0 }
}
