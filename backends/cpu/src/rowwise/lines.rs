//! Moves bands of lines between a pass's tensors and slices. A line is some positions of one of the pass's walks, and a
//! band is neighbouring lines along the other. A band is moved at once, so lines that interleave share their cache
//! lines.

use std::ops::Range;

use gemcut_ops::rowwise::{Pass, SLOTS, Slot};
use gemcut_runtime::{Invocation, Walk};

use super::real::Real;
use crate::convert::Run;
use crate::grid::{Grid, convert_grid};

type Offsets = [isize; SLOTS];

/// Elements between long lines in a buffer, which would otherwise compete for the same sets of the cache.
const PADDING: usize = 16;

/// Where each slot's tensor starts.
pub(super) struct Tensors([Option<Run>; SLOTS]);

impl Tensors {
    pub(super) fn new(pass: &Pass, call: &Invocation<'_>) -> Self {
        let start =
            |(memory, layout): &(_, gemcut_runtime::Layout)| Run::new(call.address(*memory), layout.dtype(), 0, 1);
        Self(pass.tensors.each_ref().map(|tensor| tensor.as_ref().map(start)))
    }

    /// Calls `visit` with bands of at most `most` that cover `lines` of `across`. Each line is `positions` of `along`.
    pub(super) fn for_each_band(
        &self,
        [across, along]: [&Walk<SLOTS>; 2],
        [lines, positions]: [Range<usize>; 2],
        most: usize,
        mut visit: impl FnMut(&Band<'_>),
    ) {
        let apart = across.dims()[0].1;
        across.for_each_run(lines, |offsets, count| {
            for first in (0..count).step_by(most) {
                let at = std::array::from_fn(|slot| offsets[slot] + first as isize * apart[slot]);
                let (positions, lines) = (positions.clone(), most.min(count - first));
                visit(&Band { tensors: self, along, positions, at, apart, lines });
            }
        });
    }
}

/// For every unsafe method that takes one, the walks must be the pass's, no other thread may touch what is written,
/// and nothing may write what is read while it is in use. An absent slot is passed over.
pub(super) struct Band<'a> {
    tensors: &'a Tensors,
    along: &'a Walk<SLOTS>,
    positions: Range<usize>,
    at: Offsets,
    apart: Offsets,
    pub lines: usize,
}

impl Band<'_> {
    /// A slot that has one number for each line.
    #[inline]
    pub(super) fn numbers(&self, slot: Slot) -> Option<Run> {
        let tensor = self.tensors.0[slot as usize]?;
        Some(Run::new(tensor.data, tensor.dtype, self.at[slot as usize], self.apart[slot as usize]))
    }

    /// Calls `visit` with each rectangle of a slot, and the part of the lines that it is.
    #[inline]
    fn for_each_grid(&self, slot: usize, mut visit: impl FnMut(Grid, Range<usize>)) {
        let Some(tensor) = self.tensors.0[slot] else { return };
        let (stride, mut done) = (self.along.dims()[0].1[slot], 0);
        self.along.for_each_run(self.positions.clone(), |offsets, length| {
            let first = Run::new(tensor.data, tensor.dtype, self.at[slot] + offsets[slot], stride);
            visit(Grid { first, pitch: self.apart[slot] }, done..done + length);
            done += length;
        });
    }

    /// The slot's own memory, if its lines are contiguous `T`s.
    #[inline]
    fn in_place<T: Real>(&self, slot: usize) -> Option<Lines<T>> {
        let tensor = self.tensors.0[slot].filter(|tensor| tensor.dtype == T::DTYPE)?;
        let first = tensor.data.cast::<T>().wrapping_offset(self.at[slot]).wrapping_add(self.positions.start);
        matches!(self.along.dims(), [(1.., strides)] if strides[slot] == 1).then_some(Lines {
            first,
            pitch: self.apart[slot],
            length: self.positions.len(),
        })
    }
}

/// A band's lines, each of them contiguous. They last until their buffer is next used.
#[derive(Clone, Copy)]
pub(super) struct Lines<T> {
    first: *mut T,
    pitch: isize,
    length: usize,
}

impl<T: Real> Lines<T> {
    /// # Safety
    /// The band has this line, and nothing writes it while the result lives.
    #[inline(always)]
    pub(super) unsafe fn line<'a>(self, line: usize) -> &'a [T] {
        // SAFETY: passed on from the caller; the dispatcher has checked the alignment.
        unsafe { std::slice::from_raw_parts(self.first.offset(line as isize * self.pitch), self.length) }
    }

    /// # Safety
    /// They came from [`Buffer::room`], the band has this line, and nothing else uses it while the result lives.
    #[inline(always)]
    pub(super) unsafe fn line_mut<'a>(self, line: usize) -> &'a mut [T] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.first.offset(line as isize * self.pitch), self.length) }
    }

    fn grid(self) -> Grid {
        Grid::of_rows(self.first.cast(), T::DTYPE, self.pitch as usize)
    }
}

/// Stands in for a slot whose lines are not contiguous `T`s. Every band that it is given has the same positions.
pub(super) struct Buffer<T> {
    slot: usize,
    values: Vec<T>,
    /// The offset and the count of the lines that were last read, so that a weight is converted once.
    holds: Option<(isize, usize)>,
}

impl<T: Real> Buffer<T> {
    pub(super) fn new(slot: Slot) -> Self {
        Self { slot: slot as usize, values: Vec::new(), holds: None }
    }

    fn lines(&mut self, count: usize, length: usize) -> Lines<T> {
        let pitch = if count > 1 && length >= 8 * PADDING { length + PADDING } else { length };
        self.values.resize(self.values.len().max(count * pitch), T::default());
        Lines { first: self.values.as_mut_ptr(), pitch: pitch as isize, length }
    }

    /// # Safety
    /// See [`Band`].
    #[inline]
    pub(super) unsafe fn read(&mut self, band: &Band<'_>) -> Option<Lines<T>> {
        band.tensors.0[self.slot]?;
        if let Some(lines) = band.in_place(self.slot) {
            return Some(lines);
        }
        let is_repeated = band.apart[self.slot] == 0;
        let (at, count) = (band.at[self.slot], if is_repeated { 1 } else { band.lines });
        let lines = self.lines(count, band.positions.len());
        if self.holds.replace((at, count)) != Some((at, count)) {
            // SAFETY: passed on from the caller, and the buffer has room for the lines.
            band.for_each_grid(self.slot, |grid, part| unsafe {
                convert_grid(lines.grid().at(0, part.start), grid, [count, part.len()])
            });
        }
        Some(Lines { pitch: if is_repeated { 0 } else { lines.pitch }, ..lines })
    }

    /// Where to put the band's results, before [`Self::write`].
    #[inline]
    pub(super) fn room(&mut self, band: &Band<'_>) -> Lines<T> {
        self.holds = None;
        band.in_place(self.slot).unwrap_or_else(|| self.lines(band.lines, band.positions.len()))
    }

    /// # Safety
    /// See [`Band`].
    #[inline]
    pub(super) unsafe fn write(&mut self, band: &Band<'_>) {
        if band.in_place::<T>(self.slot).is_none() {
            let lines = self.room(band);
            // SAFETY: passed on from the caller, and the buffer has the lines.
            band.for_each_grid(self.slot, |grid, part| unsafe {
                convert_grid(grid, lines.grid().at(0, part.start), [band.lines, part.len()])
            });
        }
    }
}
