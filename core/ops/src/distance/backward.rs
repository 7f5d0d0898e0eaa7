//! `cdist_backward`.

use gemcut_runtime::{ArgKind, Args, Case, DType, Dims, Error, Expected, Inputs, KernelSpec, Layout, Operator};
use gemcut_runtime::{Planner, Reference, Result, Schema, Value};

use super::forward::{difference, reference_distance, relative_tolerance};
use super::geometry::distances_shape;
use super::norm::Norm;

pub(crate) struct CdistBackward;

impl Operator for CdistBackward {
    fn schema(&self) -> Schema {
        let kernel = KernelSpec::new("cdist_backward", "distance", &["BATCH", "M", "N", "K"])
            .param("FEATURES", &[4, 16, 64, 256])
            .pow2_param("SPLITS", 1, 256);
        Schema::new("cdist_backward", "distance", "The gradients of cdist for x1 and x2, each in its input's shape")
            .arg("grad", ArgKind::Tensor)
            .arg("x1", ArgKind::Tensor)
            .arg("x2", ArgKind::Tensor)
            .arg("p", ArgKind::Float)
            .arg("cdist", ArgKind::Tensor)
            .optional("output_mask", ArgKind::Ints, Value::Ints(&[1, 1]))
            .outputs(&["grad_x1", "grad_x2"])
            .kernel(kernel)
            .heuristics("core/ops/src/distance/cdist_backward.yaml", include_str!("cdist_backward.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let (shape, dtype) =
            (distances_shape([("x1", args.tensor(1)), ("x2", args.tensor(2))])?, args.tensor(1).dtype());
        Norm::new(args.float(3))?;
        for (name, given) in [("grad", args.tensor(0)), ("cdist", args.tensor(4))] {
            if given.dtype() != dtype || given.shape() != &shape[..] {
                let problem =
                    format!("must be {dtype}{shape:?} like the distances, got {}{:?}", given.dtype(), given.shape());
                return Err(Error::invalid(name, problem));
            }
        }
        let &[wants_x1 @ (0 | 1), wants_x2 @ (0 | 1)] = args.ints(5) else {
            return Err(Error::invalid("output_mask", format!("must be two of 0 or 1, got {:?}", args.ints(5))));
        };
        let gradient = |name, wanted, points: &Layout| {
            Layout::contiguous(name, dtype, if wanted == 1 { points.shape() } else { &[0] })
        };
        Ok(vec![gradient("grad_x1", wants_x1, args.tensor(1))?, gradient("grad_x2", wants_x2, args.tensor(2))?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        super::backward_plan::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let [grad, x1, x2, distances] = [0, 1, 2, 3].map(|position| &inputs.tensors[position]);
        let (p, dtype, shape) = (inputs.args.float(3), grad.layout().dtype(), grad.layout().shape());
        let rank = shape.len();
        // A half type's given distances are too rough to use, so they are computed afresh, with their own error.
        let accumulator = dtype.accumulator();
        let distance = move |pair: &[usize]| match dtype == accumulator {
            true => distances.at(pair).to_f64(),
            false => accumulator.round(reference_distance(x1, x2, pair, p).into()).to_f64(),
        };
        let ratio_error = if dtype == accumulator { 4.0 * dtype.epsilon() } else { relative_tolerance(dtype) };
        let magnified = if p.is_finite() { p * ratio_error } else { 0.0 };
        Box::new(move |side, index| {
            // The distances that this element took part in: fixed where its own rows say so, and free elsewhere.
            let own_shape = [x1, x2][side].layout().shape();
            let fixed = |dim: usize| match (dim + index.len()).checked_sub(rank) {
                _ if dim >= rank - 2 => (dim == rank - 2 + side).then(|| index[index.len() - 2]),
                own => own.filter(|&own| own_shape[own] != 1).map(|own| index[own]),
            };
            let count: usize = (0..rank).filter(|&dim| fixed(dim).is_none()).map(|dim| shape[dim]).product();
            let (mut sum, mut magnitude) = (0.0, 0.0);
            for mut rest in 0..count {
                let mut next = |size: usize| (rest % size, rest /= size).0;
                let pair: Dims = (0..rank).map(|dim| fixed(dim).unwrap_or_else(|| next(shape[dim]))).collect();
                let d = difference(x1, x2, &pair, index[index.len() - 1]) * [1.0, -1.0][side];
                let term = term(grad.at(&pair).to_f64(), d, distance(&pair), p, accumulator);
                sum += term;
                magnitude += term.abs();
            }
            // A term that is too small for the accumulator may be lost.
            let lost = count as f64 * if dtype == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
            Expected::within(sum, (relative_tolerance(dtype) + magnified) * magnitude + lost)
        })
    }

    fn cases(&self) -> Vec<Case> {
        [super::cases::backward(), super::product_cases::backward()].concat()
    }
}

/// One pair's share of a gradient: `grad` times the slope of its distance along the difference `d`.
fn term(grad: f64, d: f64, distance: f64, p: f64, accumulator: DType) -> f64 {
    let sign = if d == 0.0 { 0.0 } else { d.signum() };
    let ratio = d.abs() / distance;
    match p {
        0.0 => 0.0,
        1.0 => grad * sign,
        f64::INFINITY => grad * sign * f64::from(u8::from(accumulator.round(d.abs().into()).to_f64() == distance)),
        _ if distance == 0.0 => 0.0,
        _ if ratio == 0.0 => grad * 0.0,
        _ => grad * (if p > 2.0 && ratio > 1.0 { 1.0 } else { ratio }).powf(p - 1.0).copysign(d),
    }
}
