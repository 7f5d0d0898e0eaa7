//! Plans the portable kernel, and `nonzero_static` from other ops.

use gemcut_runtime::{DType, Memory, OpArg, Planner, Result, TensorRef, Walk};

use super::call::{Answer, NonzeroArgs, Search};
use crate::common::compose::{copied, op};
use crate::common::values::Values;

const SEARCH_SOURCE: &str = include_str!("kernels/search.cu");

/// A row-major tensor, as a vector.
fn flat(tensor: &TensorRef) -> Result<TensorRef> {
    tensor.as_strided(&[tensor.layout().numel()], &[1], 0)
}

pub(super) fn search(planner: &mut Planner<'_>) -> Result<()> {
    let Search { lists, length, values, shape, per_list, promoted, answer, .. } =
        Search::new(planner.op, planner.args)?;
    let out = &planner.outputs[0];
    let [block, sorts] = planner.choose("search", &[("N", out.numel()), ("LENGTH", length)], ["BLOCK", "SORTS"])?;
    let came_sorted = matches!(answer, Answer::LowerBound | Answer::UpperBound);
    let mut lists = planner.input(lists.position);
    // `sort` takes no longer line.
    let sorts = !came_sorted && sorts == 1 && u32::try_from(length).is_ok();
    if sorts {
        // SAFETY: the copy is written before it is sorted.
        unsafe {
            let copy = copied(planner, &lists, lists.layout().dtype())?;
            lists = op!(planner, "sort", &flat(&copy)?)?;
        }
    }

    let mut kernel = planner.kernel("search", &[SEARCH_SOURCE]);
    let compared = if promoted == DType::Bool { DType::U8 } else { promoted.accumulator() };
    kernel.compute_alias("Promoted", promoted).compute_alias("Compared", compared).alias("Out", out.dtype());
    kernel.constant("ANSWER", answer as usize).constant("IS_SORTED", (came_sorted || sorts).into());
    Values::of(lists.memory(), lists.layout()).declare(&mut kernel, "lists", promoted);
    Values::broadcast(values, shape).declare(&mut kernel, "values", promoted);
    kernel.writes("out", out.dtype(), Memory::Output(0)).walk("walk", &Walk::row_major(out));
    kernel.size("count", out.numel()).size("length", length).divisor("per_list", per_list);
    // SAFETY: a thread for each element of the output, whose search stays within its list.
    unsafe { planner.launch(kernel, out.numel().div_ceil(block), block) }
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
