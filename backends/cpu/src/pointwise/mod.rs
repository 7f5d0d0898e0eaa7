//! Every pointwise op. A task converts a strip of each operand to the formula's type unless it is that already, runs
//! a loop that is compiled for the formula, and converts the result out, so all that is converted stays in cache.

mod loops;
mod tiles;
mod work;

use std::ops::Range;

use gemcut_ops::pointwise::{Map, Source};
use gemcut_runtime::{Backend, DType, Error, Invocation, KernelSpec, Layout, Override, Planner, Result, Walk};

pub(crate) use self::loops::{Loop, find as find_loop};
use self::tiles::{OUT, TENSORS, Tiles};
use self::work::{Operand, Work};
use crate::threads::share;

pub(crate) fn add(backend: Backend) -> Backend {
    let transposed = KernelSpec::new("cpu_pointwise_transposed", "pointwise", &["M", "N"]);
    backend
        .kernel(crate::threads::chunked("cpu_pointwise", "pointwise"))
        .kernel(transposed.pow2_param("ROWS", 16, 128).pow2_param("COLUMNS", 16, 256))
        .heuristics("backends/cpu/heuristics/pointwise.yaml", include_str!("../../heuristics/pointwise.yaml"))
        .with_override(Override::new("pointwise", "cpu simd", plan))
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let map = Map::new(planner.op, planner.args)?;
    let out = &planner.outputs[0];
    let loop_dtype = if map.compute.is_float() { map.compute } else { DType::I64 };
    let formula =
        loops::find(planner.op, loop_dtype).ok_or_else(|| Error::unsupported("it has no formula for this dtype"))?;
    let mut layouts: [Option<&Layout>; TENSORS] = [None; TENSORS];
    let mut operands = Vec::new();
    layouts[OUT] = Some(out);
    for (position, operand) in map.operands.iter().enumerate() {
        match operand.source {
            Source::Tensor(layout) => layouts[position] = Some(layout),
            Source::Number => {}
            Source::Unread => continue,
        }
        operands.push(Operand { position, stored: layouts[position].map(Layout::dtype), rounded: operand.rounded });
    }
    let strides = layouts.map(|layout| layout.map(|layout| layout.broadcast_strides(layout.rank(), out.rank())));
    let strides_in = |dim: usize| strides.each_ref().map(|strides| strides.as_ref().map_or(0, |strides| strides[dim]));
    let walk = Walk::new(out.order().into_iter().map(|dim| (out.shape()[dim], strides_in(dim))));
    let [chunk] = planner.choose("cpu_pointwise", &[("N", out.numel())], ["CHUNK"])?;
    let work = Work {
        formula: map.copied().is_none().then_some(formula),
        operands,
        compute: if map.copied().is_some() { map.promoted } else { loop_dtype },
        result: map.result,
        stored: out.dtype(),
        tiles: Tiles::new(planner, &walk, chunk)?,
    };
    let count = work.tiles.count();
    let in_task = (chunk / work.tiles.area()).max(1);
    let cost = (in_task.min(count) * work.tiles.area()).div_ceil(2);
    let step = move |call: &Invocation<'_>| {
        // SAFETY: each task has its own tiles.
        let run =
            |tasks: Range<usize>| unsafe { work.run(call, tasks.start * in_task..count.min(tasks.end * in_task)) };
        share(call.stream(), count.div_ceil(in_task), cost, &run);
        Ok(())
    };
    // SAFETY: the tiles cover the output.
    unsafe { planner.call(step) }
}
