//! Runs a formula over tiles, converting a strip at a time.

use std::ops::Range;

use gemcut_runtime::{DType, Element, Invocation, Memory, with_element};

use super::loops::Loop;
use super::tiles::{MAX_OPERANDS, OUT, TENSORS, Tiles};
use crate::convert::{Run, convert};
use crate::grid::{Grid, Shape, convert_grid};
use crate::scratch::with_scratch;

pub(super) struct Operand {
    pub position: usize,
    /// `None` for a number.
    pub stored: Option<DType>,
    pub rounded: DType,
}

pub(super) struct Work {
    /// `None` when the result is the first of `operands`.
    pub formula: Option<&'static Loop>,
    pub operands: Vec<Operand>,
    pub compute: DType,
    pub result: DType,
    /// The output's dtype.
    pub stored: DType,
    pub tiles: Tiles,
}

/// A task's buffers, each with room for a strip of any dtype.
struct Buffers {
    /// One for each operand, and one for the results.
    strips: [*mut u8; TENSORS],
    /// What each operand's holds, so that a broadcast one is converted once.
    contents: [Option<(*mut u8, Shape)>; MAX_OPERANDS],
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
    pub(super) unsafe fn run(&self, call: &Invocation<'_>, tiles: Range<usize>) {
        let Tiles { down, across, room, .. } = self.tiles;
        with_scratch::<f64, { TENSORS + 1 }>([room; TENSORS + 1], |scratch| {
            let [strips @ .., spare] = scratch.map(|room| room.as_mut_ptr().cast::<u8>());
            let mut buffers = Buffers { strips, contents: [None; MAX_OPERANDS], spare };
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
        let Buffers { strips, contents, spare } = buffers;
        let (count, rows_at) = (shape[0] * shape[1], |data, dtype| Grid::of_rows(data, dtype, shape[1]));
        let [mut from @ .., results] = *strips;
        // SAFETY: passed on from the caller.
        unsafe {
            for &Operand { position, rounded, .. } in self.operands.iter().filter(|operand| operand.stored.is_some()) {
                let grid = grids[position].at(0, left);
                let to = rows_at(strips[position], self.compute);
                let through = (![grid.first.dtype, self.compute].contains(&rounded)).then(|| rows_at(*spare, rounded));
                if let Some(data) = direct(grid, shape, self.compute).filter(|_| through.is_none()) {
                    from[position] = data;
                } else if contents[position].replace((grid.first.data, shape)) != Some((grid.first.data, shape)) {
                    convert_grid(through.unwrap_or(to), grid, shape);
                    through.inspect(|through| convert(to.first, through.first, count));
                }
            }
            let out = grids[OUT].at(0, left);
            let mut values = rows_at(from[self.operands[0].position], self.compute);
            let target = direct(out, shape, self.compute);
            if let Some(formula) = self.formula {
                if let Some(to) = target.filter(|_| !in_place && self.result == self.compute) {
                    return formula(&from, to, count);
                }
                values = rows_at(results, self.compute);
                formula(&from, results, count);
            } else if target == Some(values.first.data) {
                return;
            }
            if ![self.compute, self.stored].contains(&self.result) {
                convert(rows_at(*spare, self.result).first, values.first, count);
                values = rows_at(*spare, self.result);
            }
            convert_grid(out, values, shape);
        }
    }
}
