//! The family from gathers and scatters. Every rule is separable, so it takes an axis at a time, and then a tap at a time.

use gemcut_runtime::{DType, Dims, OpArg, Planner, Result, TensorRef};

use super::call::Spatial;
use super::taps::{Tap, Windows};
use crate::common::compose::{copied, copy, expanded, op, positions, reshaped};
use crate::common::formula::map;

pub(super) const PARTS: &[&str] = &["arange", "copy_", "evaluate", "fill", "gather", "scatter_add"];

fn filled(planner: &mut Planner<'_>, dtype: DType, shape: &[usize], value: f64) -> Result<TensorRef> {
    let new = planner.scratch(dtype, shape)?;
    // SAFETY: it reads no tensor.
    unsafe { op!(planner, "fill", &new, value => &new) }
}

pub(super) fn compose(planner: &mut Planner<'_>) -> Result<()> {
    let (call, out) = (&Spatial::new(planner.op, planner.args)?, planner.output(0));
    let (mut values, mut indices) = (planner.input(call.source().position), None);
    if call.source().numel() == 0 {
        // SAFETY: it reads no tensor.
        return unsafe { op!(planner, "fill", &out, 0 => &out) }.map(drop);
    }
    if let Some(given) = call.indices {
        return max_backward(planner, call, values, planner.input(given.position));
    }
    for axis in (0..call.axes.len()).rev() {
        let (windows, dim) = (Windows::new(planner, call, axis)?, call.leading().len() + axis);
        let mut shape = Dims::from(values.layout().shape());
        shape[dim] = if call.grad.is_some() { call.axes[axis].input } else { call.axes[axis].output } as usize;
        // SAFETY: `values` is the source, or what the last axis gave.
        unsafe {
            if call.rule.is_max() {
                let places =
                    indices.map_or_else(|| positions(planner, &call.input.shape()[call.leading().len()..]), Ok)?;
                let [best, at] =
                    largest(planner, &windows, dim, [&values, &expanded(&places, values.layout().shape())?], &shape)?;
                (values, indices) = (best, Some(at));
            } else {
                values = weighted(planner, call, &windows, dim, &values, &shape)?;
            }
        }
    }
    // SAFETY: the last axis wrote them.
    unsafe {
        indices.filter(|_| call.gives_indices).map_or(Ok(()), |indices| copy(planner, &indices, &planner.output(1)))?;
        copy(planner, &values, &out)
    }
}

/// The largest of each window along `dim`, and its place in the input's plane.
///
/// # Safety
/// Earlier steps have written `values` and `places`.
unsafe fn largest(
    planner: &mut Planner<'_>,
    windows: &Windows<'_>,
    dim: usize,
    [values, places]: [&TensorRef; 2],
    shape: &[usize],
) -> Result<[TensorRef; 2]> {
    let (best, at) = (
        filled(planner, values.layout().dtype(), shape, f64::NEG_INFINITY)?,
        filled(planner, DType::I64, shape, -1.0)?,
    );
    // SAFETY: passed on from the caller.
    windows.for_each(planner, |planner, Tap { place, counts, .. }| unsafe {
        let index = expanded(&place, shape)?;
        let (value, own) =
            (op!(planner, "gather", values, dim as i64, &index)?, op!(planner, "gather", places, dim as i64, &index)?);
        let wins = map!(
            planner,
            "counts && own >= 0 && (at < 0 || value > best || is_nan(value))",
            counts,
            own,
            at,
            value,
            best
        )?;
        map!(planner, "select(wins, value, best)", wins, value, best => &best)?;
        map!(planner, "select(wins, own, at)", wins, own, at => &at).map(drop)
    })?;
    Ok([best, at])
}

/// The weighted sum of each window along `dim`, or its gradient.
///
/// # Safety
/// Earlier steps have written `values`.
unsafe fn weighted(
    planner: &mut Planner<'_>,
    call: &Spatial<'_>,
    windows: &Windows<'_>,
    dim: usize,
    values: &TensorRef,
    shape: &[usize],
) -> Result<TensorRef> {
    let (dtype, only_moves) = (values.layout().dtype(), call.rule.moves() && call.grad.is_none());
    let sums =
        if only_moves { planner.scratch(dtype, shape)? } else { filled(planner, dtype.accumulator(), shape, 0.0)? };
    // SAFETY: passed on from the caller.
    windows.for_each(planner, |planner, Tap { place, counts, weight }| unsafe {
        let dim = OpArg::from(dim as i64);
        if call.grad.is_some() {
            let terms = map!(planner, "select(counts, weight * values, 0.0)", counts, weight, values)?;
            let index = expanded(&place, terms.layout().shape())?;
            return op!(planner, "scatter_add", &sums, dim, &index, &terms => &sums).map(drop);
        }
        if only_moves {
            return op!(planner, "gather", values, dim, &expanded(&place, shape)? => &sums).map(drop);
        }
        let value = op!(planner, "gather", values, dim, &expanded(&place, shape)?)?;
        map!(planner, "select(counts, sums + weight * value, sums)", counts, sums, weight, value => &sums).map(drop)
    })?;
    Ok(sums)
}

/// An index that is not in its position's window is passed over.
fn max_backward(planner: &mut Planner<'_>, call: &Spatial<'_>, grad: TensorRef, indices: TensorRef) -> Result<()> {
    let (out, [read, written]) = (planner.output(0), call.planes());
    let planes = out.layout().numel() / written;
    // SAFETY: each step reads arguments or what an earlier one wrote.
    unsafe {
        let terms = copied(planner, &grad, grad.layout().dtype().accumulator())?;
        let index = map!(planner, "minimum(maximum(indices, 0), written - 1)", indices, written)?;
        let mut inner = 1;
        for axis in (0..call.axes.len()).rev() {
            let (windows, size) = (Windows::new(planner, call, axis)?, call.axes[axis].input);
            let text = "let place = index / inner % size;
                select(index == indices && place >= first && place < end && (place - first) % step == 0, terms, 0.0)";
            map!(planner, text, terms, index, indices, inner, size, first = windows.first, end = windows.end, step = call.axes[axis].dilation => &terms)?;
            inner *= size;
        }
        let sums = filled(planner, terms.layout().dtype(), &[planes, written], 0.0)?;
        op!(planner, "scatter_add", &sums, 1, &reshaped(&index, &[planes, read])?, &reshaped(&terms, &[planes, read])? => &sums)?;
        copy(planner, &reshaped(&sums, out.layout().shape())?, &out)
    }
}
