//! `cat`. A task takes a range of the output's memory, and copies each tensor's share of it, so copy bandwidth
//! bounds it however finely the tensors interleave.

use std::ops::Range;

use gemcut_ops::copy::{CatArgs, Part};
use gemcut_runtime::{Invocation, Memory, Planner, Result};

use crate::convert::Run;
use crate::grid::{Grid, convert_grid};
use crate::threads::share;

/// Short rows are copied a column at a time, so this many must stay in cache.
const TILE_ROWS: usize = 512;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let out = &planner.outputs[0];
    let (count, dtype) = (out.numel(), out.dtype());
    let parts = Part::all(planner.args, out);
    let [chunk] = planner.choose("cpu_copy", &[("N", count)], ["CHUNK"])?;
    // The output is a number of periods, in each of which every part has a run.
    let dim = planner.args.read::<CatArgs>().dim.rem_euclid(out.rank() as i64) as usize;
    let periods: usize =
        out.order().iter().rev().take_while(|&&other| other != dim).map(|&dim| out.shape()[dim]).product();
    let period = count / periods;
    let runs: Vec<_> = parts.iter().map(|part| part.walk.count() / periods).collect();
    let step = move |call: &Invocation<'_>| {
        share(call.stream(), count.div_ceil(chunk), chunk * dtype.size() / 10, &|tasks| {
            for task in tasks {
                let ends = [task * chunk, count.min((task + 1) * chunk)].map(|end| (end / period, end % period));
                let mut start = 0;
                for (part, &run) in parts.iter().zip(&runs) {
                    let [first, end] = ends.map(|(periods, rest)| periods * run + rest.saturating_sub(start).min(run));
                    let to = Run::new(call.address(Memory::Output(0)), dtype, part.offset, 0);
                    let from = Run::new(call.address(part.memory), part.dtype, 0, 0);
                    // SAFETY: these are the part's tensors, and each task has its own range of the output.
                    unsafe { copy(part, first..end, to, from) };
                    start += run;
                }
            }
        });
        Ok(())
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}

/// # Safety
/// The part's walk describes the tensors that start at `to` and `from`.
unsafe fn copy(part: &Part, mut positions: Range<usize>, to: Run, from: Run) {
    let (width, across) = part.walk.dims()[0];
    let (height, down) = part.walk.dims().get(1).copied().unwrap_or((1, [0; 2]));
    while !positions.is_empty() {
        let offsets = part.walk.offsets(positions.start);
        let column = positions.start % width;
        let rows = (height - positions.start / width % height).min(positions.len() / width).min(TILE_ROWS);
        let shape = if column != 0 || rows == 0 { [1, (width - column).min(positions.len())] } else { [rows, width] };
        let [to, from] = [(to, 0), (from, 1)]
            .map(|(base, i)| Grid { first: Run::new(base.data, base.dtype, offsets[i], across[i]), pitch: down[i] });
        // SAFETY: passed on from the caller.
        unsafe { convert_grid(to, from, shape) };
        positions.start += shape[0] * shape[1];
    }
}
