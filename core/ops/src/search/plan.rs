//! Plans the portable kernel.

use gemcut_runtime::{DType, Memory, Planner, Result, Walk};

use super::call::{Answer, Search};
use super::compose::flat;
use crate::common::compose::{copied, op};
use crate::common::values::Values;

const SEARCH_SOURCE: &str = include_str!("kernels/search.cu");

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
