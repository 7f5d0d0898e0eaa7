//! `softmax`, `safe_softmax`, `log_softmax` and their gradients.

use std::ops::Range;

use gemcut_runtime::{ArgKind, Args, Expected, Inputs, Layout, Planner, Reference, Result, Schema, Value, wrap_dim};

use super::cases;
use super::op::{RowOp, require_like, same_or_widened};
use super::pass::{Formula, Pass, Slot, Slots};
use super::truth::{Rows, SUM_EPSILONS, tiny};
use crate::common::require_float;

pub(super) const SOFTMAX: RowOp = RowOp {
    name: "softmax",
    summary: "The exponentials of input, scaled to sum to 1 along dim",
    signature: |schema| {
        schema.arg("input", ArgKind::Tensor).arg("dim", ArgKind::Int).optional("dtype", ArgKind::DType, Value::None)
    },
    infer,
    passes: |planner| forward(planner, Formula::Softmax),
    reference: |inputs| reference(inputs, Formula::Softmax),
    cases: || cases::softmax().into_iter().chain(cases::layouts()).collect(),
};

pub(super) const SAFE_SOFTMAX: RowOp = RowOp {
    name: "safe_softmax",
    summary: "softmax, but a row of nothing but minus infinity gives zeros",
    passes: |planner| forward(planner, Formula::SafeSoftmax),
    reference: |inputs| reference(inputs, Formula::SafeSoftmax),
    cases: cases::softmax,
    ..SOFTMAX
};

pub(super) const LOG_SOFTMAX: RowOp = RowOp {
    name: "log_softmax",
    summary: "The logarithm of softmax",
    passes: |planner| forward(planner, Formula::LogSoftmax),
    reference: |inputs| reference(inputs, Formula::LogSoftmax),
    cases: cases::softmax,
    ..SOFTMAX
};

pub(super) const SOFTMAX_BACKWARD: RowOp = RowOp {
    name: "softmax_backward",
    summary: "The gradient of softmax or safe_softmax, from its output",
    signature: backward_signature,
    infer: infer_backward,
    passes: |planner| backward(planner, Formula::SoftmaxBackward),
    reference: |inputs| backward_reference(inputs, false),
    cases: || cases::softmax_backward(1.0),
};

pub(super) const LOG_SOFTMAX_BACKWARD: RowOp = RowOp {
    name: "log_softmax_backward",
    summary: "The gradient of log_softmax, from its output",
    passes: |planner| backward(planner, Formula::LogSoftmaxBackward),
    reference: |inputs| backward_reference(inputs, true),
    cases: || cases::softmax_backward(-9.0),
    ..SOFTMAX_BACKWARD
};

/// The dimensions that a row spans. A 0-d tensor is one row of one element.
fn span(tensor: &Layout, dim: i64) -> Result<Range<usize>> {
    let dim = wrap_dim("dim", dim, tensor.rank().max(1))?;
    Ok(dim..tensor.rank().min(dim + 1))
}

fn infer(args: &Args) -> Result<Vec<Layout>> {
    let input = args.tensor(0);
    require_float("input", input.dtype())?;
    span(input, args.int(1))?;
    let dtype = if args.has(2) { same_or_widened("dtype", args.dtype(2), input.dtype())? } else { input.dtype() };
    Ok(vec![Layout::contiguous("out", dtype, input.shape())?])
}

fn forward(planner: &Planner<'_>, formula: Formula) -> Result<Vec<Pass>> {
    let dims = span(planner.args.tensor(0), planner.args.int(1))?;
    Ok(Vec::from_iter(Slots::new(planner, 0).writes(Slot::Out, 0).pass(formula, dims, 0.0)))
}

fn reference(inputs: &Inputs, formula: Formula) -> Reference<'_> {
    let (input, layout) = (&inputs.tensors[0], inputs.args.tensor(0));
    let rows = Rows::new(layout.shape(), span(layout, inputs.args.int(1)).expect("the arguments were checked"));
    let (x, epsilon) = (|index: &[usize]| input.at(index).to_f64(), layout.dtype().accumulator().epsilon());
    Box::new(move |_, index| {
        let [peak, total, masked] = rows.cached(index, || {
            let peak = rows.terms(index, x).fold(f64::NEG_INFINITY, f64::max);
            let masked = rows.terms(index, x).all(|x| x == f64::NEG_INFINITY);
            [peak, rows.sum(index, |index| (x(index) - peak).exp())[0], f64::from(masked)]
        });
        let below = x(index) - peak;
        // The rounding of an exponent is a relative error in its exponential.
        let error = epsilon * (SUM_EPSILONS + 2.0 * below.abs().min(f64::MAX / 4.0));
        match formula {
            Formula::SafeSoftmax if masked == 1.0 => Expected::exactly(0.0.into()),
            Formula::LogSoftmax => Expected::within(below - total.ln(), error),
            _ => Expected::within(below.exp() / total, error * below.exp() / total + tiny(layout.dtype())),
        }
    })
}

fn backward_signature(schema: Schema) -> Schema {
    schema
        .arg("grad_output", ArgKind::Tensor)
        .arg("output", ArgKind::Tensor)
        .arg("dim", ArgKind::Int)
        .optional("input_dtype", ArgKind::DType, Value::None)
        .outputs(&["grad_input"])
}

fn infer_backward(args: &Args) -> Result<Vec<Layout>> {
    let output = args.tensor(1);
    require_float("output", output.dtype())?;
    require_like("grad_output", args.tensor(0), output.dtype(), output.shape())?;
    span(output, args.int(2))?;
    let dtype = if args.has(3) { args.dtype(3) } else { output.dtype() };
    require_float("input_dtype", dtype)?;
    same_or_widened("output", output.dtype(), dtype)?;
    Ok(vec![Layout::contiguous("grad_input", dtype, output.shape())?])
}

fn backward(planner: &Planner<'_>, formula: Formula) -> Result<Vec<Pass>> {
    let dims = span(planner.args.tensor(1), planner.args.int(2))?;
    Ok(Vec::from_iter(Slots::new(planner, 1).reads(Slot::Other, 0).writes(Slot::Out, 0).pass(formula, dims, 0.0)))
}

fn backward_reference(inputs: &Inputs, log: bool) -> Reference<'_> {
    let layout = inputs.args.tensor(1);
    let rows = Rows::new(layout.shape(), span(layout, inputs.args.int(2)).expect("the arguments were checked"));
    let [grad, output] = [0, 1].map(|position| move |index: &[usize]| inputs.tensors[position].at(index).to_f64());
    let (epsilon, tiny) = (layout.dtype().accumulator().epsilon(), tiny(layout.dtype()));
    Box::new(move |_, index| {
        let [total, size] =
            rows.cached(index, || rows.sum(index, |at| if log { grad(at) } else { grad(at) * output(at) }));
        let (g, y) = (grad(index), output(index));
        let (value, epsilons) = match log {
            true => (g - y.exp() * total, g.abs() + (SUM_EPSILONS + 2.0 * y.abs().min(1e4)) * y.exp() * size),
            false => (y * (g - total), y.abs() * (2.0 * g.abs() + SUM_EPSILONS * size)),
        };
        Expected::within(value, epsilon * epsilons + tiny * (1.0 + size))
    })
}
