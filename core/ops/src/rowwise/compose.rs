//! The family as formulas and reductions.

use gemcut_runtime::{OpArg, Planner, Result, TensorArg, TensorRef};

use super::call::Call;
use super::call::norm::{Norm, NormKind};
use super::call::norm_backward::NormBackward;
use super::call::softmax::{Softmax, SoftmaxBackward};
use super::pass::Formula;
use crate::common::compose::{converted, copy, expanded, op};
use crate::common::formula::{map, or_else};
use crate::common::slices::{Slice, for_slices};
use crate::common::statistics::{Moments, Over};

pub(super) const PARTS: &[&str] = &["amax", "amin", "copy_", "evaluate", "fill", "sum"];

fn position(tensor: Option<TensorArg<'_>>) -> Option<usize> {
    tensor.map(|tensor| tensor.position)
}

pub(super) fn compose(planner: &mut Planner<'_>, call: Call<'_>) -> Result<()> {
    let (input, dims) = match &call {
        Call::Softmax(call) => (call.input, call.dims.clone()),
        Call::SoftmaxBackward(call) => (call.output, call.dims.clone()),
        Call::Norm(call) => (call.rows.input, call.rows.dims()),
        Call::NormBackward(call) => (call.rows.input, call.rows.dims()),
    };
    // The gradients of a norm's weight and bias add up over the slices.
    let is_summed = |&output: &usize| matches!(call, Call::NormBackward(_)) && planner.outputs[output].numel() > 0;
    let mut sums = Vec::new();
    for output in Vec::from_iter((1..planner.outputs.len()).filter(is_summed)) {
        let sum = planner.scratch(input.dtype().accumulator(), planner.outputs[output].shape())?;
        // SAFETY: it reads nothing.
        sums.push((output, unsafe { op!(planner, "fill", &sum, 0 => &sum) }?));
    }
    let others = (0..input.rank()).filter(|dim| !dims.contains(dim));
    for_slices(planner, input.shape(), others, |planner, slice| match &call {
        Call::Softmax(call) => softmax(planner, call, slice),
        Call::SoftmaxBackward(call) => softmax_backward(planner, call, slice),
        Call::Norm(call) => norm(planner, call, slice),
        Call::NormBackward(call) => norm_backward(planner, call, slice, &sums),
    })?;
    // SAFETY: they were written above.
    sums.iter().try_for_each(|(output, sum)| unsafe { copy(planner, sum, &planner.output(*output)) })
}

fn softmax(planner: &mut Planner<'_>, call: &Softmax<'_>, slice: Slice) -> Result<()> {
    let (x, out) = (slice.of(&planner.input(call.input.position))?, slice.of(&planner.output(0))?);
    let over = Over::dims(call.dims.clone());
    let text = match call.formula {
        Formula::LogSoftmax => "x - peak - log(total)",
        Formula::SafeSoftmax => "select(peak == -INF, 0.0, terms / total)",
        _ => "terms / total",
    };
    // SAFETY: each step reads the input or what an earlier one wrote.
    unsafe {
        let peak = over.reduce(planner, "amax", &x)?;
        let terms = map!(planner, "exp(x - peak)", x, peak)?;
        let total = over.sum(planner, &terms)?;
        map!(planner, text, x, peak, terms, total => &out).map(drop)
    }
}

fn softmax_backward(planner: &mut Planner<'_>, call: &SoftmaxBackward<'_>, slice: Slice) -> Result<()> {
    let [grad, y] = [call.grad, call.output].map(|arg| slice.of(&planner.input(arg.position)));
    let (grad, y, out) = (grad?, y?, slice.of(&planner.output(0))?);
    let [term, text] = match call.formula {
        Formula::LogSoftmaxBackward => ["grad * 1.0", "grad - exp(y) * total"],
        _ => ["grad * y", "y * (grad - total)"],
    };
    // SAFETY: each step reads arguments or what an earlier one wrote.
    unsafe {
        let terms = map!(planner, term, grad, y)?;
        let total = Over::dims(call.dims.clone()).sum(planner, &terms)?;
        map!(planner, text, grad, y, total => &out).map(drop)
    }
}

/// The reciprocal of the root of `squares / count + eps / scale^2`, and the same over `scale`. With no squares, the first
/// might overflow, and is of no use.
///
/// # Safety
/// Earlier steps have written both tensors.
unsafe fn reciprocals(
    planner: &mut Planner<'_>,
    [squares, scale]: [&TensorRef; 2],
    count: f64,
    eps: f64,
) -> Result<[TensorRef; 2]> {
    // SAFETY: passed on from the caller.
    unsafe {
        let scaled = map!(planner, "rsqrt(squares / count + eps / scale / scale)", squares, count, eps, scale)?;
        let text = "select(squares / count == 0.0, rsqrt(eps), scaled / scale)";
        let rstd = map!(planner, text, squares, count, eps, scaled, scale)?;
        map!(planner, "select(scaled < INF || is_nan(scaled), scaled, rstd)", scaled, rstd => &scaled)?;
        Ok([scaled, rstd])
    }
}

/// The scale of each row of `x`, and its [`reciprocals`].
///
/// # Safety
/// Earlier steps have written `x`.
unsafe fn root_mean_square(planner: &mut Planner<'_>, x: &TensorRef, over: &Over, eps: f64) -> Result<[TensorRef; 3]> {
    // SAFETY: passed on from the caller.
    unsafe {
        let scale = over.scale(planner, x, eps.abs().sqrt())?;
        let terms = map!(planner, "(x / scale) * (x / scale)", x, scale)?;
        let squares = over.sum(planner, &terms)?;
        let [scaled, rstd] = reciprocals(planner, [&squares, &scale], over.count(x) as f64, eps)?;
        Ok([scale, scaled, rstd])
    }
}

fn norm(planner: &mut Planner<'_>, call: &Norm<'_>, slice: Slice) -> Result<()> {
    let (mut x, over) = (slice.of(&planner.input(call.rows.input.position))?, Over::dims(call.rows.dims()));
    let (weight, count) = (or_else(position(call.weight), 1.0), over.count(&x));
    let (out, second) = (slice.of(&planner.output(0))?, slice.of(&planner.output(1))?);
    // SAFETY: each step reads arguments or what an earlier one wrote, and each kind writes all of its outputs.
    unsafe {
        if let NormKind::Layer { bias, .. } = call.kind {
            let Moments { scale, centre, rest, squares } = over.moments(planner, &x, call.eps.abs().sqrt())?;
            let [scaled, rstd] = reciprocals(planner, [&squares, &scale], count as f64, call.eps)?;
            let (text, bias) = ("(x / scale - centre - rest) * scaled * weight + bias", or_else(position(bias), -0.0));
            map!(planner, text, x, scale, centre, rest, scaled, weight, bias => &out)?;
            map!(planner, "select(count > 0, (centre + rest) * scale, 0.0)", centre, rest, scale, count => &second)?;
            return copy(planner, &rstd, &slice.of(&planner.output(2))?);
        }
        if let NormKind::AddRms { residual } = call.kind {
            x = map!(planner, "x + residual", x, residual = slice.of(&planner.input(residual.position))? => &second)?;
        }
        let [scale, scaled, rstd] = root_mean_square(planner, &x, &over, call.eps)?;
        map!(planner, "x / scale * scaled * weight", x, scale, scaled, weight => &out)?;
        if matches!(call.kind, NormKind::Rms) { copy(planner, &rstd, &second) } else { Ok(()) }
    }
}

fn norm_backward(
    planner: &mut Planner<'_>,
    call: &NormBackward<'_>,
    slice: Slice,
    sums: &[(usize, TensorRef)],
) -> Result<()> {
    let part = |arg: TensorArg<'_>| slice.of(&planner.input(arg.position));
    let or_number =
        |arg: Option<_>, absent: f64| arg.map_or(Ok(OpArg::from(absent)), |arg| part(arg).map(|part| (&part).into()));
    let (x, grad, rstd) = (part(call.rows.input)?, part(call.grad)?, call.rstd.map(part).transpose()?);
    let (mean, more) = (or_number(call.mean, 0.0)?, or_number(call.grad_sum, -0.0)?);
    let (over, batch) = (Over::dims(call.rows.dims()), Over::dims(0..call.rows.axis));
    let (count, weight) = (over.count(&x) as f64, or_else(position(call.weight), 1.0));
    // SAFETY: each step reads arguments or what an earlier one wrote, and each output that has elements is written.
    unsafe {
        let rstd = match rstd {
            Some(rstd) => rstd,
            None => root_mean_square(planner, &x, &over, call.eps).map(|[.., rstd]| rstd)?,
        };
        let normal = map!(planner, "(x - mean) * rstd", x, mean, rstd)?;
        let grad = converted(planner, grad, normal.layout().dtype())?;
        let terms = map!(planner, "grad * normal", grad, normal)?;
        for (output, sum) in sums {
            let total = batch.sum(planner, [&terms, &grad][output - 1])?;
            let sum = expanded(sum, total.layout().shape())?;
            map!(planner, "sum + total", sum, total => &sum)?;
        }
        if planner.outputs[0].numel() == 0 {
            return Ok(());
        }
        map!(planner, "terms * weight", terms, weight => &terms)?;
        let slope = over.sum(planner, &terms)?;
        map!(planner, "grad * weight", grad, weight => &terms)?;
        let level = if call.mean.is_some() { (&over.sum(planner, &terms)?).into() } else { or_else(None, 0.0) };
        let text = "(terms - level / count - normal * (slope / count)) * rstd + more";
        let out = slice.of(&planner.output(0))?;
        map!(planner, text, terms, level, count, normal, slope, rstd, more => &out).map(drop)
    }
}
