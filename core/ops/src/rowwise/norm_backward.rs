//! The gradients of the norms: one pass along the rows for the input's, and one down the batch for the parameters'.

use std::ops::Range;

use gemcut_runtime::{ArgKind, Args, DType, Dims, Error, Expected, Inputs, Layout, Reference, Result, Value};

use super::norm::{Norm, last, reader, rms_eps, span};
use super::norm_cases;
use super::op::{RowOp, require_like};
use super::pass::{Formula, Slot, Slots};
use super::truth::{Rows, SUM_EPSILONS, root_mean_square, tiny};

pub(super) const LAYER_NORM_BACKWARD: RowOp = RowOp {
    name: "layer_norm_backward",
    summary: "The gradients of layer_norm for input, weight and bias",
    signature: |schema| {
        schema
            .arg("grad_out", ArgKind::Tensor)
            .arg("input", ArgKind::Tensor)
            .arg("normalized_shape", ArgKind::Ints)
            .arg("mean", ArgKind::Tensor)
            .arg("rstd", ArgKind::Tensor)
            .optional("weight", ArgKind::Tensor, Value::None)
            .optional("bias", ArgKind::Tensor, Value::None)
            .optional("output_mask", ArgKind::Ints, Value::None)
            .outputs(&["grad_input", "grad_weight", "grad_bias"])
    },
    infer: |args| {
        let norm = Norm::new(args.tensor(1), args.ints(2))?.check(args, "weight", 5)?.check(args, "bias", 6)?;
        check_saved(args, &norm, &[("mean", 3), ("rstd", 4)])?;
        gradients(args, &[1, 5, 6], 7)
    },
    passes: |planner| {
        let (dims, slots) = (span(planner.args, 1), || Slots::new(planner, 1).reads(Slot::Other, 0));
        let input = slots().reads(Slot::Mean, 3).reads(Slot::Rstd, 4).reads(Slot::Weight, 5).writes(Slot::Out, 0);
        let affine =
            slots().reads(Slot::Addend, 3).reads(Slot::Weight, 4).writes(Slot::First, 1).writes(Slot::Second, 2);
        let affine = affine.pass(Formula::AffineBackward, 0..dims.start, 0.0);
        Ok(input.pass(Formula::NormBackward, dims, 0.0).into_iter().chain(affine).collect())
    },
    reference: |inputs| {
        reference(inputs, span(&inputs.args, 1), Positions { input: 1, mean: 3, rstd: 4, weight: 5, grad_sum: NONE })
    },
    cases: || norm_cases::backward(true),
};

pub(super) const RMS_NORM_BACKWARD: RowOp = RowOp {
    name: "rms_norm_backward",
    summary: "The gradients of rms_norm for input and weight",
    signature: |schema| {
        schema
            .arg("grad_out", ArgKind::Tensor)
            .arg("input", ArgKind::Tensor)
            .arg("normalized_shape", ArgKind::Ints)
            .arg("rstd", ArgKind::Tensor)
            .optional("weight", ArgKind::Tensor, Value::None)
            .optional("output_mask", ArgKind::Ints, Value::None)
            .outputs(&["grad_input", "grad_weight"])
    },
    infer: |args| {
        check_saved(args, &Norm::new(args.tensor(1), args.ints(2))?.check(args, "weight", 4)?, &[("rstd", 3)])?;
        gradients(args, &[1, 4], 5)
    },
    passes: |planner| {
        let (dims, slots) = (span(planner.args, 1), || Slots::new(planner, 1).reads(Slot::Other, 0));
        let input = slots().reads(Slot::Rstd, 3).reads(Slot::Weight, 4).writes(Slot::Out, 0);
        let affine =
            slots().reads(Slot::Weight, 3).writes(Slot::First, 1).pass(Formula::AffineBackward, 0..dims.start, 0.0);
        Ok(input.pass(Formula::NormBackward, dims, 0.0).into_iter().chain(affine).collect())
    },
    reference: |inputs| {
        reference(inputs, span(&inputs.args, 1), Positions { input: 1, mean: NONE, rstd: 3, weight: 4, grad_sum: NONE })
    },
    cases: || norm_cases::backward(false),
};

pub(super) const ADD_RMS_NORM_BACKWARD: RowOp = RowOp {
    name: "add_rms_norm_backward",
    summary: "The gradients of add_rms_norm for input, which is also residual's, and weight",
    signature: |schema| {
        schema
            .arg("grad_out", ArgKind::Tensor)
            .arg("sum", ArgKind::Tensor)
            .optional("grad_sum", ArgKind::Tensor, Value::None)
            .optional("weight", ArgKind::Tensor, Value::None)
            .optional("eps", ArgKind::Float, Value::None)
            .optional("output_mask", ArgKind::Ints, Value::None)
            .outputs(&["grad_input", "grad_weight"])
    },
    infer: |args| {
        let norm = Norm::last("sum", args.tensor(1))?.check(args, "weight", 3)?;
        check_saved(args, &norm, &[])?;
        if args.has(2) {
            require_like("grad_sum", args.tensor(2), norm.input.dtype(), norm.input.shape())?;
        }
        gradients(args, &[1, 3], 5)
    },
    passes: |planner| {
        let (args, dims) = (planner.args, last(planner.args));
        // The first pass finds rstd anew, and leaves it here for the second.
        let layout = Norm::last("sum", args.tensor(1))?.stats("rstd", args.tensor(1).dtype().accumulator())?;
        let is_needed = planner.outputs[1].numel() > 0 && layout.numel() > 0;
        let rstd = if is_needed { Some((planner.workspace(layout.extent().len())?, layout)) } else { None };
        let slots = || Slots::new(planner, 1).reads(Slot::Other, 0);
        let input =
            slots().reads(Slot::Addend, 2).reads(Slot::Weight, 3).writes(Slot::Out, 0).with(Slot::Second, rstd.clone());
        let affine =
            slots().with(Slot::Weight, rstd).writes(Slot::First, 1).pass(Formula::AffineBackward, 0..dims.start, 0.0);
        Ok(input.pass(Formula::NormBackward, dims, rms_eps(args, 4)).into_iter().chain(affine).collect())
    },
    reference: |inputs| {
        reference(inputs, last(&inputs.args), Positions { input: 1, mean: NONE, rstd: NONE, weight: 3, grad_sum: 2 })
    },
    cases: norm_cases::add_rms_norm_backward,
};

fn check_saved(args: &Args, norm: &Norm<'_>, stats: &[(&str, usize)]) -> Result<()> {
    require_like("grad_out", args.tensor(0), norm.input.dtype(), norm.input.shape())?;
    let kept = norm.stats("rstd", DType::U8)?;
    stats.iter().try_for_each(|&(name, position)| norm.require(name, args.tensor(position), kept.shape()))
}

/// A gradient for each argument at `positions`, empty unless the mask wants it. By default it wants all that are given.
fn gradients(args: &Args, positions: &[usize], mask: usize) -> Result<Vec<Layout>> {
    let given: Dims<i64> = positions.iter().map(|&position| args.has(position).into()).collect();
    let mask = if args.has(mask) { args.ints(mask) } else { &given };
    if mask.len() != given.len() || mask.iter().zip(&given).any(|(wanted, &given)| !(0..=given).contains(wanted)) {
        let problem = format!("must be {} of 0 or 1, with 0 for what is not given, got {mask:?}", given.len());
        return Err(Error::invalid("output_mask", problem));
    }
    let gradient = |(&position, &wanted): (&usize, &i64)| match wanted {
        1 => Layout::contiguous("grad_out", args.tensor(position).dtype(), args.tensor(position).shape()),
        _ => Layout::contiguous("grad_out", args.tensor(0).dtype(), &[0]),
    };
    positions.iter().zip(mask).map(gradient).collect()
}

/// The position of an argument that an op does not have.
const NONE: usize = usize::MAX;

struct Positions {
    input: usize,
    mean: usize,
    rstd: usize,
    weight: usize,
    grad_sum: usize,
}

fn reference(inputs: &Inputs, dims: Range<usize>, at: Positions) -> Reference<'_> {
    let read = [(0, 0.0), (at.input, 0.0), (at.mean, 0.0), (at.rstd, 0.0), (at.weight, 1.0), (at.grad_sum, 0.0)];
    let [grad, x, mean, saved_rstd, weight, grad_sum] = read.map(|(position, absent)| reader(inputs, position, absent));
    let (shape, dtype, axis) = (inputs.args.tensor(0).shape(), inputs.args.tensor(0).dtype(), dims.start);
    let (scales, rows, batch) =
        (Rows::new(shape, dims.clone()), Rows::new(shape, dims), Rows::<0>::new(shape, 0..axis));
    let relative = SUM_EPSILONS * dtype.accumulator().epsilon();
    Box::new(move |output, index| {
        let found = |index: &[usize]| [1.0 / root_mean_square(scales.terms(index, x), rms_eps(&inputs.args, 4))];
        let rstd = |index: &[usize]| {
            if at.rstd == NONE { scales.cached(index, || found(index))[0] } else { saved_rstd(index) }
        };
        let normal = |index: &[usize]| (x(index) - mean(index)) * rstd(index);
        if output > 0 {
            let index: Dims = std::iter::repeat_n(0, axis).chain(index.iter().copied()).collect();
            let [sum, size] = batch.sum(&index, |at| if output == 1 { grad(at) * normal(at) } else { grad(at) });
            return Expected::within(sum, relative * size + tiny(dtype));
        }
        let g = |index: &[usize]| grad(index) * weight(index);
        let [level, level_size, slope, slope_size] = rows.cached(index, || {
            let level = if at.mean == NONE { [0.0; 2] } else { rows.mean(index, g) };
            let slope = rows.mean(index, |at| g(at) * normal(at));
            [level[0], level[1], slope[0], slope[1]]
        });
        let value = (g(index) - level - normal(index) * slope) * rstd(index) + grad_sum(index);
        let size = (g(index).abs() + level_size + normal(index).abs() * slope_size) * rstd(index).abs();
        Expected::within(value, relative * size + relative / SUM_EPSILONS * grad_sum(index).abs() + tiny(dtype))
    })
}
