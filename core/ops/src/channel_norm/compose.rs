//! The norms as reductions and pointwise ops, on a row-major copy in the accumulator's dtype.

use gemcut_runtime::{OpArg, Planner, Result, TensorArg, TensorRef};

use super::call::{Norm, Statistics};
use crate::common::compose::{copied, copy, op, reshaped};
use crate::common::slices::{Slice, for_slices};

pub(super) const PARTS: &[&str] =
    &["add", "addcmul", "copy_", "lerp", "mean", "mul", "relu", "rsqrt", "sub", "sum", "var_mean"];

pub(super) fn compose(planner: &mut Planner<'_>, call: &Norm<'_>) -> Result<()> {
    let shape = [call.input.shape()[0], call.channels / call.group_size, call.group_size, call.plane];
    for_slices(planner, &shape, [1], |planner, slice| some_groups(planner, call, slice))
}

fn some_groups(planner: &mut Planner<'_>, call: &Norm<'_>, slice: Slice) -> Result<()> {
    // Channels or groups are a vector's one dimension, and any other tensor's second.
    let part = |tensor: TensorRef| slice.along(usize::from(tensor.layout().rank() > 1), &tensor);
    let groups = part(planner.input(call.input.position))?.layout().shape()[1] / call.group_size;
    let (options, dtype) = (call.options, call.input.dtype().accumulator());
    let shape = [call.input.shape()[0], groups, call.group_size, call.plane];
    let (per_channel, per_group) = ([1, groups, call.group_size, 1], [call.samples, groups, 1, 1]);
    let dims: &[i64] = if options.groups.is_some() { &[2, 3] } else { &[0, 2, 3] };
    // SAFETY: each op reads the arguments or what an earlier one wrote, and `write` is called for every output.
    unsafe {
        let read = |planner: &mut Planner<'_>, tensor: TensorArg<'_>, shape: &[usize]| {
            let given = part(planner.input(tensor.position))?;
            reshaped(&copied(planner, &given, dtype)?, shape)
        };
        let write = |planner: &mut Planner<'_>, value: &TensorRef, position: usize| {
            let out = part(planner.output(position))?;
            if out.layout().numel() == 0 {
                Ok(())
            } else {
                copy(planner, &reshaped(value, out.layout().shape())?, &out)
            }
        };
        let x = &read(planner, call.input, &shape)?;
        let [mean, spread] = &match options.statistics {
            Statistics::Measured => {
                let both = planner.op("var_mean", &[x.into(), dims.into(), true.into(), 0.0.into()], &[])?;
                [both[1].clone(), both[0].clone()]
            }
            Statistics::Saved([mean, spread]) | Statistics::Running([mean, spread]) => {
                [read(planner, mean, &per_group)?, read(planner, spread, &per_group)?]
            }
        };
        if let Some((running, momentum)) = options.tracked {
            let unbiased = op!(planner, "mul", spread, call.count() as f64 / (call.count() - 1) as f64)?;
            for (which, value) in [mean, &unbiased].into_iter().enumerate() {
                let old = &read(planner, running[which], &per_group)?;
                op!(planner, "lerp", old, value, OpArg::Forward(momentum.position) => old)?;
                write(planner, old, 3 + which)?;
            }
        }
        if !matches!(options.statistics, Statistics::Saved(_)) {
            op!(planner, "add", spread, options.eps => spread)?;
            op!(planner, "rsqrt", spread => spread)?;
        }
        op!(planner, "sub", x, mean => x)?;
        op!(planner, "mul", x, spread => x)?;
        let apply = |planner: &mut Planner<'_>, op: &str, to: &TensorRef, operand: Option<TensorArg<'_>>| {
            let Some(operand) = operand else { return Ok(()) };
            let operand = read(planner, operand, &per_channel)?;
            planner.op(op, &[to.into(), (&operand).into()], &[to]).map(drop)
        };
        let Some((grad, _)) = options.gradient else {
            apply(planner, "mul", x, options.weight)?;
            apply(planner, "add", x, options.bias)?;
            if let Some(addend) = options.addend {
                let addend = read(planner, addend, &shape)?;
                op!(planner, "add", x, &addend => x)?;
            }
            if options.has_relu {
                op!(planner, "relu", x => x)?;
            }
            return [x, mean, spread]
                .into_iter()
                .zip(0..)
                .try_for_each(|(value, position)| write(planner, value, position));
        };
        let grad = &read(planner, grad, &shape)?;
        let product = &planner.scratch(dtype, &shape)?;
        op!(planner, "mul", grad, x => product)?;
        for (position, terms) in [(1, product), (2, grad)] {
            let sums = op!(planner, "sum", terms, &[0, 3])?;
            write(planner, &sums, position)?;
            apply(planner, "mul", terms, options.weight)?;
        }
        if matches!(options.statistics, Statistics::Saved(_)) {
            let (slope, offset) = (op!(planner, "mean", product, dims, true)?, op!(planner, "mean", grad, dims, true)?);
            op!(planner, "sub", grad, &offset => grad)?;
            op!(planner, "addcmul", grad, x, &slope, -1.0 => grad)?;
        }
        op!(planner, "mul", grad, spread => grad)?;
        write(planner, grad, 0)
    }
}
