//! `isin` and `nonzero_static`, from other ops.

use gemcut_runtime::{DType, OpArg, OperandArg, Planner, Result, TensorRef};

use super::call::{Answer, NonzeroArgs, Search};
use crate::common::compose::{copied, op};

/// A row-major tensor, as a vector.
pub(super) fn flat(tensor: &TensorRef) -> Result<TensorRef> {
    tensor.as_strided(&[tensor.layout().numel()], &[1], 0)
}

/// A value is in a sorted list if its two bounds there differ.
pub(super) fn isin(planner: &mut Planner<'_>) -> Result<()> {
    let (Search { lists, values, promoted, answer, .. }, out) = (Search::new("isin", planner.args)?, planner.output(0));
    let values = OpArg::Forward(match values {
        OperandArg::Tensor(tensor) => tensor.position,
        OperandArg::Number(number, _) => number.position,
    });
    // SAFETY: each op reads arguments, or what one before it wrote.
    unsafe {
        let list = flat(&copied(planner, &planner.input(lists.position), promoted)?)?;
        let sorted = op!(planner, "sort", &list)?;
        let (lower, upper) = (
            op!(planner, "searchsorted", &sorted, values.clone())?,
            op!(planner, "searchsorted", &sorted, values, true)?,
        );
        planner
            .op(if answer == Answer::Present { "ne" } else { "eq" }, &[(&lower).into(), (&upper).into()], &[&out])
            .map(drop)
    }
}

/// The i-th element that is not zero is the first at which their running count passes i.
pub(super) fn nonzero(planner: &mut Planner<'_>) -> Result<()> {
    let NonzeroArgs { input, size, fill_value } = planner.args.read();
    let (out, count) = (planner.output(0), input.numel() as i64);
    // SAFETY: each op reads only what one before it wrote, and the loop writes every column of the output.
    unsafe {
        if count == 0 {
            return planner.op("fill", &[(&out).into(), fill_value.into()], &[&out]).map(drop);
        }
        let flags = planner.scratch(DType::Bool, input.shape())?;
        planner.op("ne", &[OpArg::Forward(input.position), 0.into()], &[&flags])?;
        let mut new = |op, args: &[OpArg<'_>]| planner.op(op, args, &[]).map(|mut outputs| outputs.swap_remove(0));
        let dtype = if count.max(size) < i32::MAX.into() { DType::I32 } else { DType::I64 };
        let counts = new("cumsum", &[(&flat(&flags)?).into(), 0.into(), dtype.into()])?;
        let ordinals = new("arange", &[0.into(), size.into(), 1.into(), dtype.into()])?;
        let positions = new("searchsorted", &[(&counts).into(), (&ordinals).into(), true.into()])?;
        let positions = positions.as_strided(&[size as usize, 1], &[1, 1], 0)?;
        let is_missing = new("eq", &[(&positions).into(), count.into()])?;
        for (dim, &length) in input.shape().iter().enumerate().rev() {
            let args = [(&positions).into(), (length as i64).into()];
            planner.op("remainder", &args, &[&out.narrow(1, dim..dim + 1)?])?;
            if dim > 0 {
                planner.op("floor_divide", &args, &[&positions])?;
            }
        }
        planner.op("masked_fill", &[(&out).into(), (&is_missing).into(), fill_value.into()], &[&out]).map(drop)
    }
}
