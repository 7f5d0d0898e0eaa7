//! Any read by indices. A task takes a range of the output; copy bandwidth bounds rows, and cache misses elements.

use std::ops::Range;

use gemcut_ops::common::vector::word;
use gemcut_ops::indexing::{FIRST_INDEX, Gathering, PLAIN, Selection, TABLE};
use gemcut_runtime::{Invocation, Memory, Planner, Result, Walk, with_element};

use super::subscripts::Subscripts;
use crate::convert::copy_row;
use crate::threads::try_share;

struct Gather {
    table: Memory,
    /// Over the rows.
    subscripts: Subscripts,
    width: usize,
    /// Along a row, in the output and in the table.
    steps: [isize; 2],
}

impl Gather {
    /// # Safety
    /// `call` has the planned tensors, whose elements are the size of `T`, and no other thread has these rows.
    unsafe fn run<T: Copy>(&self, call: &Invocation<'_>, rows: Range<usize>) -> Result<()> {
        let [out, table] = [Memory::Output(0), self.table].map(|memory| call.address(memory).cast::<T>());
        let (width, steps) = (self.width, self.steps);
        // SAFETY: passed on from the caller, and the offsets come from checked indices.
        unsafe {
            self.subscripts.for_each_strip(call, rows, |strip| {
                let ends = strip
                    .table
                    .iter()
                    .zip(0..)
                    .map(|(&from, i)| (out.offset(strip.plain + i * strip.step), table.offset(from as isize)));
                match width {
                    1 => ends.for_each(|(to, from)| to.write(from.read())),
                    _ => ends.for_each(|(to, from)| copy_row(to, from, steps, width)),
                }
            })
        }
    }
}

pub(super) fn plan(planner: &mut Planner<'_>, selection: &Selection<'_>) -> Result<()> {
    let out = &planner.outputs[0];
    let Gathering { positions, slots } = selection.gathering(planner.args, out);
    let (size, strides) = positions.dims()[0];
    let has_rows = strides[FIRST_INDEX..].iter().all(|&stride| stride == 0);
    let positions = Walk::new(positions.dims()[usize::from(has_rows)..].iter().copied());
    let (rows, width) = (positions.count(), if has_rows { size } else { 1 });
    let subscripts = Subscripts { each: selection.subscripts.to_vec(), positions, slots };
    let gather = Gather { table: selection.input.memory(), subscripts, width, steps: [strides[PLAIN], strides[TABLE]] };
    let run: unsafe fn(&Gather, &Invocation<'_>, Range<usize>) -> Result<()> =
        with_element!(word(out.dtype().size()), T => Gather::run::<T>);
    let [chunk] = planner.choose("cpu_gather", &[("N", out.numel())], ["CHUNK"])?;
    let chunk = chunk.div_ceil(width);
    let row_cost = 2 + width * out.dtype().size() / 10;
    let step = move |call: &Invocation<'_>| {
        // SAFETY: each task has its own rows.
        try_share(call.stream(), rows.div_ceil(chunk), chunk * row_cost, &|tasks| unsafe {
            run(&gather, call, tasks.start * chunk..rows.min(tasks.end * chunk))
        })
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}
