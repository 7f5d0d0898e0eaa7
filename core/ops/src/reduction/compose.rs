//! Every reduction but `sum`, `prod`, `amax` and `amin`, from those.

use gemcut_runtime::{Dims, OpArg, Planner, Result, Scalar, TensorRef};

use super::call::Reduction;
use super::table::{Combine, Finish, Method, Transform};
use crate::common::compose::{converted, copy, positions};
use crate::common::formula::map;
use crate::common::slices::{Slice, for_slices};
use crate::common::statistics::{Moments, Over};

pub(super) fn parts(op: &str) -> &'static [&'static str] {
    match op {
        "sum" | "prod" | "amax" | "amin" => &[],
        "any" | "all" | "count_nonzero" | "nansum" => &["copy_", "evaluate", "sum"],
        "argmax" | "argmin" | "max" | "min" => &["amax", "amin", "arange", "copy_", "evaluate"],
        _ => &["amax", "amin", "copy_", "evaluate", "sum"],
    }
}

/// An output, with the reduced dimensions in it.
fn kept(planner: &Planner<'_>, call: &Reduction<'_>, output: usize) -> Result<TensorRef> {
    let (out, rank) = (planner.output(output), call.input.rank());
    let (mut shape, mut strides) = (Dims::from_elem(1, rank), Dims::from_elem(0, rank));
    for (own, dim) in call.output_dims().enumerate() {
        (shape[dim], strides[dim]) = (out.layout().shape()[own], out.layout().strides()[own]);
    }
    out.as_strided(&shape, &strides, 0)
}

fn extreme(is_largest: bool) -> &'static str {
    if is_largest { "amax" } else { "amin" }
}

pub(super) fn compose(planner: &mut Planner<'_>) -> Result<()> {
    let call = &Reduction::new(planner.op, planner.args)?;
    let others = (0..call.input.rank()).filter(|&dim| !call.reduces(dim));
    for_slices(planner, call.input.shape(), others, |planner, slice| reduce(planner, call, slice))
}

fn reduce(planner: &mut Planner<'_>, call: &Reduction<'_>, slice: Slice) -> Result<()> {
    let over = Over::dims((0..call.input.rank()).filter(|&dim| call.reduces(dim)));
    let outputs = (0..planner.outputs.len()).map(|output| slice.of(&kept(planner, call, output)?));
    let outputs = outputs.collect::<Result<Vec<_>>>()?;
    let (out, count, divisor) = (&outputs[0], call.count, call.divisor);
    // SAFETY: each step reads the input or what an earlier one wrote, and every arm writes every output.
    unsafe {
        let x = converted(planner, slice.of(&planner.input(call.input.position))?, call.rounded)?;
        match call.method {
            Method::Fold(Transform::Same, combine, Finish::Same) => {
                let total = over.sum(planner, &x)?;
                let text = match combine {
                    Combine::Larger => "total > 0",
                    Combine::Smaller => "total == count",
                    _ => "total",
                };
                map!(planner, text, total, count => out)?;
            }
            Method::Fold(transform, combine, Finish::Same) => {
                let terms = map!(
                    planner,
                    if transform == Transform::Magnitude { "abs(x)" } else { "select(is_nan(x), 0.0, x)" },
                    x
                )?;
                let op = if combine == Combine::Add { "sum" } else { extreme(combine == Combine::Larger) };
                let total = over.reduce(planner, op, &terms)?;
                copy(planner, &total, out)?;
            }
            Method::Fold(_, _, finish @ (Finish::Divide | Finish::SquareRoot)) => {
                let [term, result] = match finish {
                    Finish::Divide => ["x / scale", "total / divisor * scale"],
                    _ => ["(x / scale) * (x / scale)", "sqrt(total) * scale"],
                };
                let scale = over.scale(planner, &x, 0.0)?;
                let terms = map!(planner, term, x, scale)?;
                let total = over.sum(planner, &terms)?;
                map!(planner, result, total, divisor, scale => out)?;
            }
            Method::Fold(..) => {
                let terms = map!(planner, "abs(x)", x)?;
                let size = over.reduce(planner, extreme(call.ord > 0.0), &terms)?;
                let scale = map!(planner, "select(size > 0.0 && size < INF, size, 1.0)", size)?;
                map!(planner, "pow(terms / scale, ord)", terms, scale, ord = call.ord => &terms)?;
                let total = over.sum(planner, &terms)?;
                map!(planner, "pow(total, root) * scale", total, scale, root = 1.0 / call.ord => out)?;
            }
            Method::Range => {
                for (out, op) in outputs.iter().zip(["amin", "amax"]) {
                    let found = over.reduce(planner, op, &x)?;
                    copy(planner, &found, out)?;
                }
            }
            Method::Position { largest } => position(planner, call, &over, &x, largest, &outputs)?,
            Method::Moments { root } => {
                let Moments { scale, centre, rest, squares } = over.moments(planner, &x, 0.0)?;
                let text = if root { "sqrt(squares / divisor) * scale" } else { "squares / divisor * scale * scale" };
                map!(planner, text, squares, divisor, scale => out)?;
                if let Some(mean) = outputs.get(1) {
                    map!(planner, "(centre + rest) * scale", centre, rest, scale => mean)?;
                }
            }
            Method::LogSumExp => {
                let largest = over.reduce(planner, "amax", &x)?;
                let peak = map!(planner, "select(abs(largest) < INF, largest, 0.0)", largest)?;
                let terms = map!(planner, "exp(x - peak)", x, peak)?;
                let total = over.sum(planner, &terms)?;
                map!(planner, "peak + log(total)", peak, total => out)?;
            }
        }
    }
    Ok(())
}

/// # Safety
/// Earlier steps have written `x`.
unsafe fn position(
    planner: &mut Planner<'_>,
    call: &Reduction<'_>,
    over: &Over,
    x: &TensorRef,
    is_largest: bool,
    outputs: &[TensorRef],
) -> Result<()> {
    let sizes = x.layout().shape().iter().enumerate().map(|(dim, &size)| if call.reduces(dim) { size } else { 1 });
    let place = positions(planner, &Dims::from_iter(sizes))?;
    // SAFETY: passed on from the caller.
    unsafe {
        let best = over.reduce(planner, extreme(is_largest), x)?;
        let places = map!(planner, "select(x == best || is_nan(x), place, count)", x, best, place, count = call.count)?;
        let first = over.reduce(planner, "amin", &places)?;
        if let [values, _] = outputs {
            // That very element, since the extreme may be a zero of the other sign.
            let worst = match call.identity(if is_largest { Combine::Larger } else { Combine::Smaller }) {
                Scalar::Int(worst) => OpArg::from(worst),
                worst => worst.to_f64().into(),
            };
            let alone = map!(planner, "select(place == first, x, worst)", place, first, x, worst)?;
            let value = over.reduce(planner, extreme(is_largest), &alone)?;
            copy(planner, &value, values)?;
        }
        copy(planner, &first, &outputs[outputs.len() - 1])
    }
}
