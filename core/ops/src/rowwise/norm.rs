//! `layer_norm`, `rms_norm` and `add_rms_norm`.

use std::ops::Range;

use gemcut_runtime::{ArgKind, Args, DType, Dims, Error, Expected, Inputs, Layout, Reference, Result, Value};

use super::norm_cases;
use super::op::{RowOp, require_like, same_or_widened};
use super::pass::{Formula, Slot, Slots};
use super::truth::{Rows, SUM_EPSILONS, root_mean_square, tiny};
use crate::common::require_float;

pub(super) const LAYER_NORM: RowOp = RowOp {
    name: "layer_norm",
    summary: "input at mean 0 and variance 1 over its last dimensions, times weight, plus bias",
    signature: |schema| {
        schema
            .arg("input", ArgKind::Tensor)
            .arg("normalized_shape", ArgKind::Ints)
            .optional("weight", ArgKind::Tensor, Value::None)
            .optional("bias", ArgKind::Tensor, Value::None)
            .optional("eps", ArgKind::Float, Value::Float(1e-5))
            .optional("stats_dtype", ArgKind::DType, Value::None)
            .outputs(&["out", "mean", "rstd"])
    },
    infer: |args| {
        let norm = Norm::new(args.tensor(0), args.ints(1))?.check(args, "weight", 2)?.check(args, "bias", 3)?;
        let dtype = norm.input.dtype();
        let stats =
            if args.has(5) { same_or_widened("stats_dtype", args.dtype(5), dtype)? } else { dtype.accumulator() };
        Ok(vec![norm.like_input("out")?, norm.stats("mean", stats)?, norm.stats("rstd", stats)?])
    },
    passes: |planner| {
        let slots = Slots::new(planner, 0).reads(Slot::Weight, 2).reads(Slot::Addend, 3);
        let slots = slots.writes(Slot::Out, 0).writes(Slot::First, 1).writes(Slot::Second, 2);
        Ok(Vec::from_iter(slots.pass(Formula::LayerNorm, span(planner.args, 0), planner.args.float(4))))
    },
    reference: layer_norm_reference,
    cases: norm_cases::layer_norm,
};

pub(super) const RMS_NORM: RowOp = RowOp {
    name: "rms_norm",
    summary: "input over its root mean square along its last dimensions, times weight",
    signature: |schema| {
        schema
            .arg("input", ArgKind::Tensor)
            .arg("normalized_shape", ArgKind::Ints)
            .optional("weight", ArgKind::Tensor, Value::None)
            .optional("eps", ArgKind::Float, Value::None)
            .outputs(&["out", "rstd"])
    },
    infer: |args| {
        let norm = Norm::new(args.tensor(0), args.ints(1))?.check(args, "weight", 2)?;
        Ok(vec![norm.like_input("out")?, norm.stats("rstd", norm.input.dtype().accumulator())?])
    },
    passes: |planner| {
        let slots = Slots::new(planner, 0).reads(Slot::Weight, 2).writes(Slot::Out, 0).writes(Slot::Second, 1);
        Ok(Vec::from_iter(slots.pass(Formula::RmsNorm, span(planner.args, 0), rms_eps(planner.args, 3))))
    },
    reference: |inputs| rms_norm_reference(inputs, span(&inputs.args, 0)),
    cases: norm_cases::rms_norm,
};

pub(super) const ADD_RMS_NORM: RowOp = RowOp {
    name: "add_rms_norm",
    summary: "The rms_norm of input plus residual along the last dimension, and that sum",
    signature: |schema| {
        schema
            .arg("input", ArgKind::Tensor)
            .arg("residual", ArgKind::Tensor)
            .optional("weight", ArgKind::Tensor, Value::None)
            .optional("eps", ArgKind::Float, Value::None)
            .outputs(&["out", "sum"])
    },
    infer: |args| {
        let norm = Norm::last("input", args.tensor(0))?.check(args, "weight", 2)?;
        require_like("residual", args.tensor(1), norm.input.dtype(), norm.input.shape())?;
        Ok(vec![norm.like_input("out")?, norm.like_input("sum")?])
    },
    passes: |planner| {
        let slots = Slots::new(planner, 0).reads(Slot::Other, 1).reads(Slot::Weight, 2);
        let slots = slots.writes(Slot::Out, 0).writes(Slot::Sum, 1);
        Ok(Vec::from_iter(slots.pass(Formula::RmsNorm, last(planner.args), rms_eps(planner.args, 3))))
    },
    reference: |inputs| rms_norm_reference(inputs, last(&inputs.args)),
    cases: norm_cases::add_rms_norm,
};

/// An input whose dimensions from `axis` on are normalised.
pub(super) struct Norm<'a> {
    pub input: &'a Layout,
    axis: usize,
}

impl<'a> Norm<'a> {
    pub(super) fn new(input: &'a Layout, normalized: &[i64]) -> Result<Self> {
        require_float("input", input.dtype())?;
        let matches =
            |&axis: &usize| input.shape()[axis..].iter().map(|&size| size as i64).eq(normalized.iter().copied());
        let axis = input.rank().checked_sub(normalized.len()).filter(|_| !normalized.is_empty()).filter(matches);
        let problem = || format!("must be the last one or more sizes of {:?}, got {normalized:?}", input.shape());
        Ok(Self { input, axis: axis.ok_or_else(|| Error::invalid("normalized_shape", problem()))? })
    }

    pub(super) fn last(name: &str, input: &'a Layout) -> Result<Self> {
        require_float(name, input.dtype())?;
        let axis = input.rank().checked_sub(1);
        Ok(Self { input, axis: axis.ok_or_else(|| Error::invalid(name, "must have at least one dimension"))? })
    }

    /// Checks the weight or bias at `position`, if there is one.
    pub(super) fn check(self, args: &Args, name: &str, position: usize) -> Result<Self> {
        if args.has(position) {
            self.require(name, args.tensor(position), &self.input.shape()[self.axis..])?;
        }
        Ok(self)
    }

    pub(super) fn require(&self, name: &str, given: &Layout, shape: &[usize]) -> Result<()> {
        require_like(name, given, same_or_widened(name, given.dtype(), self.input.dtype())?, shape)
    }

    pub(super) fn like_input(&self, name: &str) -> Result<Layout> {
        Layout::contiguous(name, self.input.dtype(), self.input.shape())
    }

    /// One number for each row.
    pub(super) fn stats(&self, name: &str, dtype: DType) -> Result<Layout> {
        let kept = self.input.shape().iter().enumerate().map(|(dim, &size)| if dim < self.axis { size } else { 1 });
        Layout::contiguous(name, dtype, &kept.collect::<Dims>())
    }
}

/// The dimensions of the input at `position` that the `normalized_shape` after it covers.
pub(super) fn span(args: &Args, position: usize) -> Range<usize> {
    let rank = args.tensor(position).rank();
    rank - args.ints(position + 1).len()..rank
}

pub(super) fn last(args: &Args) -> Range<usize> {
    args.tensor(0).rank() - 1..args.tensor(0).rank()
}

pub(super) fn rms_eps(args: &Args, position: usize) -> f64 {
    if args.has(position) { args.float(position) } else { args.tensor(0).dtype().accumulator().epsilon() }
}

/// Reads the argument at `position` at an index of the input, or gives `otherwise` if it is no tensor.
pub(super) fn reader(inputs: &Inputs, position: usize, otherwise: f64) -> impl Fn(&[usize]) -> f64 + Copy + Sync {
    let tensor = inputs.tensor(position);
    move |index| tensor.map_or(otherwise, |tensor| tensor.broadcast_at(index))
}

fn layer_norm_reference(inputs: &Inputs) -> Reference<'_> {
    let (layout, eps) = (inputs.args.tensor(0), inputs.args.float(4));
    let [x, weight, bias] = [(0, 0.0), (2, 1.0), (3, 0.0)].map(|(position, absent)| reader(inputs, position, absent));
    let (rows, epsilon) = (Rows::new(layout.shape(), span(&inputs.args, 0)), layout.dtype().accumulator().epsilon());
    Box::new(move |output, index| {
        if output == 1 && rows.width() == 0.0 {
            return Expected::exactly(0.0.into());
        }
        // The mean is in two parts, since f64 alone could not judge an f64 row that is far from zero.
        let [centre, rest, spread, root] = rows.cached(index, || {
            let centre = rows.mean(index, x)[0];
            let rest = rows.mean(index, |at| x(at) - centre)[0];
            let root = |eps| root_mean_square(rows.terms(index, |at| x(at) - centre - rest), eps);
            [centre, rest, root(0.0), root(eps)]
        });
        let (rstd, relative) = (1.0 / root, SUM_EPSILONS * epsilon);
        let mean_error = relative * (spread + epsilon * centre.abs());
        match output {
            0 => {
                let normal = (x(index) - centre - rest) * rstd;
                let error =
                    (relative * normal.abs() + mean_error * rstd) * weight(index).abs() + epsilon * bias(index).abs();
                Expected::within(normal * weight(index) + bias(index), error + tiny(layout.dtype()))
            }
            1 => Expected::within(centre + rest, mean_error + epsilon * centre.abs() + tiny(layout.dtype())),
            _ => Expected::within(rstd, relative * rstd),
        }
    })
}

fn rms_norm_reference(inputs: &Inputs, dims: Range<usize>) -> Reference<'_> {
    let (layout, eps, adds) = (inputs.args.tensor(0), rms_eps(&inputs.args, 3), inputs.tensor(1).is_some());
    let [input, residual, weight] =
        [(0, 0.0), (1, -0.0), (2, 1.0)].map(|(position, absent)| reader(inputs, position, absent));
    let x = move |index: &[usize]| layout.dtype().round((input(index) + residual(index)).into()).to_f64();
    let (rows, relative) = (Rows::new(layout.shape(), dims), SUM_EPSILONS * layout.dtype().accumulator().epsilon());
    Box::new(move |output, index| {
        let [rstd] = rows.cached(index, || [1.0 / root_mean_square(rows.terms(index, x), eps)]);
        let value = match output {
            0 => x(index) * rstd * weight(index),
            _ if adds => return Expected::exactly(x(index).into()),
            _ => rstd,
        };
        Expected::within(value, relative * value.abs() + tiny(layout.dtype()))
    })
}
