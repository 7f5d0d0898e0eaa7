//! The negative log-likelihood and its gradient, from gathers and formulas.

use gemcut_runtime::{OpArg, Planner, Result, TensorRef};

use super::call::{BackwardArgs, ForwardArgs, Loss, Reduction};
use crate::common::compose::{check_indices, copy, expanded, op, positions, reshaped};
use crate::common::formula::{map, or_else};
use crate::common::statistics::Over;

pub(super) const PARTS: &[&str] = &["arange", "copy_", "evaluate", "gather", "sum"];

/// A value for each row, as a column.
fn column(tensor: &TensorRef, rows: usize) -> Result<TensorRef> {
    tensor.as_strided(&[rows, 1], &[Loss::strides(tensor.layout())[1], 0], 0)
}

/// Each row's class, or 0 if it is ignored; whether it counts; and its weight.
fn classes(
    planner: &mut Planner<'_>,
    args: ForwardArgs<'_>,
    loss: &Loss,
) -> Result<(TensorRef, TensorRef, OpArg<'static>)> {
    let target = column(&planner.input(args.target.position), loss.rows)?;
    // SAFETY: each step reads arguments or what an earlier one wrote.
    unsafe {
        let counts = map!(planner, "target != ignored", target, ignored = loss.ignored)?;
        let class = map!(planner, "select(counts, target, 0)", counts, target)?;
        let Some(weight) = args.weight else { return Ok((class, counts, or_else(None, 1.0))) };
        let weights = expanded(&planner.input(weight.position), &[loss.rows, loss.target.size])?;
        let weight = op!(planner, "gather", &weights, 1, &class)?;
        Ok((class, counts, OpArg::Tensor(weight)))
    }
}

pub(super) fn forward(planner: &mut Planner<'_>) -> Result<()> {
    let (args, [out, total_weight]) = (planner.args.read(), [0, 1].map(|output| planner.output(output)));
    let loss = Loss::new(args)?;
    let (class, counts, weight) = classes(planner, args, &loss)?;
    let scores = expanded(&planner.input(args.input.position), &[loss.rows, loss.target.size])?;
    // SAFETY: each step reads arguments or what an earlier one wrote, and each way writes both outputs.
    unsafe {
        let score = op!(planner, "gather", &scores, 1, &class)?;
        let terms = map!(planner, "select(counts, -weight * score, 0.0)", counts, weight, score)?;
        if loss.reduction == Reduction::None {
            map!(planner, "zero", zero = 0.0 => &total_weight)?;
            return copy(planner, &terms, &column(&out, loss.rows)?);
        }
        let sum = reshaped(&Over::dims([0]).sum(planner, &terms)?, &[])?;
        map!(planner, "select(counts, weight, 0.0)", counts, weight => &terms)?;
        let total = reshaped(&Over::dims([0]).sum(planner, &terms)?, &[])?;
        map!(planner, if loss.reduction == Reduction::Mean { "sum / total" } else { "sum" }, sum, total => &out)?;
        copy(planner, &total, &total_weight)
    }
}

pub(super) fn backward(planner: &mut Planner<'_>) -> Result<()> {
    let args: BackwardArgs<'_> = planner.args.read();
    let loss = Loss::new(args.forward())?;
    let (class, counts, weight) = classes(planner, args.forward(), &loss)?;
    let grad = column(&planner.input(args.grad_output.position), loss.rows)?;
    let total = or_else((loss.reduction == Reduction::Mean).then_some(args.total_weight.position), 1.0);
    let (own, out) =
        (positions(planner, &[loss.target.size])?, expanded(&planner.output(0), &[loss.rows, loss.target.size])?);
    // SAFETY: they read arguments or what earlier steps wrote.
    unsafe {
        check_indices(planner, &class, loss.target.size)?;
        let text = "select(counts && own == class, -grad / total * weight, 0.0)";
        map!(planner, text, counts, own, class, grad, total, weight => &out).map(drop)
    }
}
