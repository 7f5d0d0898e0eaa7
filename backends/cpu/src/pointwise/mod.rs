//! Every pointwise op. A task converts a strip of each operand to the formula's type unless it is that already, runs
//! a loop that is compiled for the formula, and converts the result out, so all that is converted stays in cache.

mod loops;
mod tiles;

use std::ops::Range;

use gemcut_ops::pointwise::{Map, Source};
use gemcut_runtime::{
    Backend, DType, Element, Error, Invocation, KernelSpec, Layout, Memory, Override, Planner, Result, Walk,
    with_element,
};

use self::loops::Loop;
use self::tiles::Tiles;
use crate::convert::{Run, convert};
use crate::grid::{Grid, Shape, convert_grid};
use crate::scratch::with_scratch;
use crate::threads::share;

const MAX_OPERANDS: usize = 6;
/// Tensors are numbered by their argument's position, and the output comes last.
const OUT: usize = MAX_OPERANDS;
const TENSORS: usize = OUT + 1;

pub(crate) fn add(backend: Backend) -> Backend {
    let transposed = KernelSpec::new("cpu_pointwise_transposed", "pointwise", &["M", "N"]);
    backend
        .kernel(crate::threads::chunked("cpu_pointwise", "pointwise"))
        .kernel(transposed.pow2_param("ROWS", 16, 128).pow2_param("COLUMNS", 16, 256))
        .heuristics("backends/cpu/heuristics/pointwise.yaml", include_str!("../../heuristics/pointwise.yaml"))
        .with_override(Override::new("pointwise", "cpu simd", plan))
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (map, out) = (Map::new(planner.op, planner.args)?, &planner.outputs[0]);
    let widened = if map.compute.is_float() { map.compute } else { DType::I64 };
    let formula =
        loops::find(planner.op, widened).ok_or_else(|| Error::unsupported("it has no formula for this dtype"))?;
    let (mut layouts, mut operands): ([Option<&Layout>; TENSORS], _) = ([None; TENSORS], Vec::new());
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
        compute: if map.copied().is_some() { map.promoted } else { widened },
        result: map.result,
        stored: out.dtype(),
        tiles: Tiles::new(planner, &walk, chunk)?,
    };
    let (count, in_task) = (work.tiles.count(), (chunk / work.tiles.area()).max(1));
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

struct Operand {
    position: usize,
    /// `None` for a number.
    stored: Option<DType>,
    rounded: DType,
}

struct Work {
    /// `None` when the result is the first of `operands`.
    formula: Option<&'static Loop>,
    operands: Vec<Operand>,
    compute: DType,
    result: DType,
    /// The output's dtype.
    stored: DType,
    tiles: Tiles,
}

/// A task's buffers, each with room for a strip of any dtype.
struct Buffers {
    /// One for each operand, and one for the results.
    strips: [*mut u8; TENSORS],
    /// What each operand's holds, so that a broadcast one is converted once.
    held: [Option<(*mut u8, Shape)>; MAX_OPERANDS],
    spare: *mut u8,
}

/// The address of a grid's elements, if they are neighbours and of `dtype`.
#[inline]
fn direct(grid: Grid, shape: Shape, dtype: DType) -> Option<*mut u8> {
    (grid.first.dtype == dtype && grid.first.stride == 1 && grid.is_one_run(shape)).then_some(grid.first.data)
}

impl Work {
    /// # Safety
    /// `call` has the planned tensors, and no other thread has these tiles.
    unsafe fn run(&self, call: &Invocation<'_>, tiles: Range<usize>) {
        let Tiles { down, across, room, .. } = self.tiles;
        with_scratch::<f64, { TENSORS + 1 }>([room; TENSORS + 1], |rooms| {
            let [strips @ .., spare] = rooms.map(|room| room.as_mut_ptr().cast::<u8>());
            let mut buffers = Buffers { strips, held: [None; MAX_OPERANDS], spare };
            let mut starts = [(call.address(Memory::Output(0)), self.stored); TENSORS];
            let mut in_place = false;
            for &Operand { position, stored, rounded } in &self.operands {
                if let Some(dtype) = stored {
                    starts[position] = (call.address(Memory::Input(position)), dtype);
                    in_place |= starts[position].0 == starts[OUT].0;
                    continue;
                }
                with_element!(self.compute, T => {
                    let value = T::from_scalar(rounded.round(call.scalar(position)));
                    // SAFETY: the buffer has room for that many of any dtype.
                    (0..room).for_each(|i| unsafe { strips[position].cast::<T>().add(i).write(value) });
                });
            }
            for (offsets, shape @ [rows, columns]) in tiles.map(|tile| self.tiles.get(tile)) {
                let grids: [Grid; TENSORS] = std::array::from_fn(|i| Grid {
                    first: Run::new(starts[i].0, starts[i].1, offsets[i], across[i]),
                    pitch: down[i],
                });
                let is_direct = |tensor: usize| direct(grids[tensor], shape, self.compute).is_some();
                let is_plain = |operand: &Operand| {
                    operand.stored.is_some() && operand.rounded == self.compute && is_direct(operand.position)
                };
                // With nothing to convert, the whole tile is one strip.
                let needs_no_buffer = !in_place && self.result == self.compute && is_direct(OUT);
                let length = if needs_no_buffer && self.operands.iter().all(is_plain) { columns } else { room };
                for left in (0..columns).step_by(length) {
                    // SAFETY: passed on from the caller; a strip of more than `room` is only used where it lies.
                    unsafe { self.strip(&grids, left, [rows, length.min(columns - left)], in_place, &mut buffers) };
                }
            }
        });
    }

    /// # Safety
    /// From column `left`, the grids have `shape` elements. The buffers have room for all that need converting.
    #[inline]
    unsafe fn strip(&self, grids: &[Grid; TENSORS], left: usize, shape: Shape, in_place: bool, buffers: &mut Buffers) {
        let Buffers { strips, held, spare } = buffers;
        let (count, packed) = (shape[0] * shape[1], |data, dtype| Grid::of_rows(data, dtype, shape[1]));
        let [mut from @ .., results] = *strips;
        // SAFETY: passed on from the caller.
        unsafe {
            for &Operand { position, rounded, .. } in self.operands.iter().filter(|operand| operand.stored.is_some()) {
                let (grid, to) = (grids[position].at(0, left), packed(strips[position], self.compute));
                let through = (![grid.first.dtype, self.compute].contains(&rounded)).then(|| packed(*spare, rounded));
                if let Some(data) = direct(grid, shape, self.compute).filter(|_| through.is_none()) {
                    from[position] = data;
                } else if held[position].replace((grid.first.data, shape)) != Some((grid.first.data, shape)) {
                    convert_grid(through.unwrap_or(to), grid, shape);
                    through.inspect(|through| convert(to.first, through.first, count));
                }
            }
            let (out, mut values) = (grids[OUT].at(0, left), packed(from[self.operands[0].position], self.compute));
            let target = direct(out, shape, self.compute);
            if let Some(formula) = self.formula {
                if let Some(to) = target.filter(|_| !in_place && self.result == self.compute) {
                    return formula(&from, to, count);
                }
                values = packed(results, self.compute);
                formula(&from, results, count);
            } else if target == Some(values.first.data) {
                return;
            }
            if ![self.compute, self.stored].contains(&self.result) {
                convert(packed(*spare, self.result).first, values.first, count);
                values = packed(*spare, self.result);
            }
            convert_grid(out, values, shape);
        }
    }
}
