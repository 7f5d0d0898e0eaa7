//! The family as formulas and reductions.

use gemcut_runtime::{Planner, Result, TensorArg, TensorRef};

use super::call::Call;
use super::call::norm::{Norm, NormKind};
use super::call::norm_backward::NormBackward;
use super::call::softmax::{Softmax, SoftmaxBackward};
use super::pass::Formula;
use crate::common::compose::{converted, copy, expanded};
use crate::common::formula::{map, or_else};
use crate::common::statistics::{Moments, Over};

pub(super) const PARTS: &[&str] = &["amax", "copy_", "evaluate", "sum"];

fn position(tensor: Option<TensorArg<'_>>) -> Option<usize> {
    tensor.map(|tensor| tensor.position)
}

pub(super) fn compose(planner: &mut Planner<'_>, call: Call<'_>) -> Result<()> {
    match call {
        Call::Softmax(call) => softmax(planner, call),
        Call::SoftmaxBackward(call) => softmax_backward(planner, call),
        Call::Norm(call) => norm(planner, call),
        Call::NormBackward(call) => norm_backward(planner, call),
    }
}

fn softmax(planner: &mut Planner<'_>, call: Softmax<'_>) -> Result<()> {
    let (x, over, out) = (planner.input(call.input.position), Over::dims(call.dims), planner.output(0));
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

fn softmax_backward(planner: &mut Planner<'_>, call: SoftmaxBackward<'_>) -> Result<()> {
    let ([grad, y], out) = ([call.grad, call.output].map(|arg| planner.input(arg.position)), planner.output(0));
    let [term, text] = match call.formula {
        Formula::LogSoftmaxBackward => ["grad * 1.0", "grad - exp(y) * total"],
        _ => ["grad * y", "y * (grad - total)"],
    };
    // SAFETY: each step reads arguments or what an earlier one wrote.
    unsafe {
        let terms = map!(planner, term, grad, y)?;
        let total = Over::dims(call.dims).sum(planner, &terms)?;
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

fn norm(planner: &mut Planner<'_>, call: Norm<'_>) -> Result<()> {
    let (mut x, over) = (planner.input(call.rows.input.position), Over::dims(call.rows.dims()));
    let (weight, count, out, second) =
        (or_else(position(call.weight), 1.0), over.count(&x), planner.output(0), planner.output(1));
    // SAFETY: each step reads arguments or what an earlier one wrote, and each kind writes all of its outputs.
    unsafe {
        if let NormKind::Layer { bias, .. } = call.kind {
            let Moments { scale, centre, rest, squares } = over.moments(planner, &x, call.eps.abs().sqrt())?;
            let [scaled, rstd] = reciprocals(planner, [&squares, &scale], count as f64, call.eps)?;
            let (text, bias) = ("(x / scale - centre - rest) * scaled * weight + bias", or_else(position(bias), -0.0));
            map!(planner, text, x, scale, centre, rest, scaled, weight, bias => &out)?;
            map!(planner, "select(count > 0, (centre + rest) * scale, 0.0)", centre, rest, scale, count => &second)?;
            return copy(planner, &rstd, &planner.output(2));
        }
        if let NormKind::AddRms { residual } = call.kind {
            x = map!(planner, "x + residual", x, residual = planner.input(residual.position) => &second)?;
        }
        let [scale, scaled, rstd] = root_mean_square(planner, &x, &over, call.eps)?;
        map!(planner, "x / scale * scaled * weight", x, scale, scaled, weight => &out)?;
        if matches!(call.kind, NormKind::Rms) { copy(planner, &rstd, &second) } else { Ok(()) }
    }
}

fn norm_backward(planner: &mut Planner<'_>, call: NormBackward<'_>) -> Result<()> {
    let [x, grad] = [call.rows.input, call.grad].map(|arg| planner.input(arg.position));
    let (over, batch) = (Over::dims(call.rows.dims()), Over::dims(0..call.rows.axis));
    let (count, weight) = (over.count(&x) as f64, or_else(position(call.weight), 1.0));
    let wanted: Vec<_> = (0..planner.outputs.len()).map(|output| planner.output(output)).collect();
    let wanted = |output: usize| wanted.get(output).filter(|out| out.layout().numel() > 0);
    // SAFETY: each step reads arguments or what an earlier one wrote, and each output that has elements is written.
    unsafe {
        let rstd = match call.rstd {
            Some(rstd) => planner.input(rstd.position),
            None => root_mean_square(planner, &x, &over, call.eps).map(|[.., rstd]| rstd)?,
        };
        let normal = map!(planner, "(x - mean) * rstd", x, mean = or_else(position(call.mean), 0.0), rstd)?;
        let grad = converted(planner, grad, normal.layout().dtype())?;
        let terms = map!(planner, "grad * normal", grad, normal)?;
        for (out, terms) in [(wanted(1), &terms), (wanted(2), &grad)] {
            if let Some(out) = out {
                let total = batch.sum(planner, terms)?;
                copy(planner, &total, &expanded(out, total.layout().shape())?)?;
            }
        }
        let Some(out) = wanted(0) else { return Ok(()) };
        map!(planner, "terms * weight", terms, weight => &terms)?;
        let slope = over.sum(planner, &terms)?;
        map!(planner, "grad * weight", grad, weight => &terms)?;
        let level = if call.mean.is_some() { (&over.sum(planner, &terms)?).into() } else { or_else(None, 0.0) };
        let (text, more) =
            ("(terms - level / count - normal * (slope / count)) * rstd + more", position(call.grad_sum));
        map!(planner, text, terms, level, count, normal, slope, rstd, more = or_else(more, -0.0) => out).map(drop)
    }
}
