//! `select_scatter`. Each task copies a cache-sized chunk and writes its part of the slice over it, so memory
//! is passed once and copy bandwidth bounds it.

use std::ops::Range;

use gemcut_ops::copy::{Scatter, SelectScatterArgs};
use gemcut_runtime::{Memory, Planner, Result, Walk};

use crate::convert::{Run, convert};
use crate::threads::share;

pub(crate) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let out = &planner.outputs[0];
    let SelectScatterArgs { input, src, .. } = planner.args.read();
    let (count, dtype, src_dtype) = (out.numel(), out.dtype(), src.dtype());
    let memories = [input.memory(), src.memory(), Memory::Output(0)];
    let [chunk] = planner.choose("cpu_select_scatter", &[("N", count)], ["CHUNK"])?;
    let Scatter { full, slice_in_out, slice_offset, period, start, run, .. } = Scatter::new(planner.args, out)?;
    let in_slice_before =
        move |position: usize| position / period * run + (position % period).saturating_sub(start).min(run);
    let step = move |call: &gemcut_runtime::Invocation<'_>| {
        share(call.stream(), count.div_ceil(chunk), chunk * dtype.size() / 10, &|tasks| {
            let [input, src, out] = memories.map(|memory| call.address(memory));
            for task in tasks {
                let (first, end) = (task * chunk, count.min((task + 1) * chunk));
                // SAFETY: the walks stay within the planned tensors, and each task has its own part of the output.
                unsafe {
                    if out != input {
                        copy(&full, first..end, Run::new(out, dtype, 0, 0), Run::new(input, dtype, 0, 0));
                    }
                    let part = in_slice_before(first)..in_slice_before(end);
                    copy(&slice_in_out, part, Run::new(out, dtype, slice_offset, 0), Run::new(src, src_dtype, 0, 0));
                }
            }
        });
        Ok(())
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}

/// # Safety
/// `walk` describes the tensors that start at `to` and `from`.
unsafe fn copy(walk: &Walk<2>, positions: Range<usize>, to: Run, from: Run) {
    let strides = walk.dims()[0].1;
    walk.for_each_run(positions, |offsets, length| {
        let [to, from] = [(to, 0), (from, 1)].map(|(base, i)| Run::new(base.data, base.dtype, offsets[i], strides[i]));
        // SAFETY: passed on from the caller.
        unsafe { convert(to, from, length) };
    });
}
