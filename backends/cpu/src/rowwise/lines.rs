//! Moves lines of elements between a pass's tensors and slices. A line is some positions of one of the pass's walks,
//! at an offset that the other walk gave.

use std::ops::Range;

use gemcut_ops::rowwise::{Pass, SLOTS, Slot};
use gemcut_runtime::{Invocation, Walk};

use super::Real;
use crate::convert::Run;

type Offsets = [isize; SLOTS];

/// For every unsafe method here, the positions and offsets must come from the pass's walks, and no other thread may
/// touch what is written. An absent slot is passed over.
pub(super) struct Tensors([Option<Run>; SLOTS]);

impl Tensors {
    pub(super) fn new(pass: &Pass, call: &Invocation<'_>) -> Self {
        let start =
            |(memory, layout): &(_, gemcut_runtime::Layout)| Run::new(call.address(*memory), layout.dtype(), 0, 1);
        Self(pass.tensors.each_ref().map(|tensor| tensor.as_ref().map(start)))
    }

    pub(super) fn has(&self, slot: Slot) -> bool {
        self.0[slot as usize].is_some()
    }

    /// Calls `visit` with each run of the line, and the part of the line that it is.
    #[inline]
    fn runs(
        &self,
        slot: Slot,
        walk: &Walk<SLOTS>,
        line: Range<usize>,
        at: &Offsets,
        mut visit: impl FnMut(Run, Range<usize>),
    ) {
        let (slot, mut done) = (slot as usize, 0);
        let Some(tensor) = self.0[slot] else { return };
        let stride = walk.dims()[0].1[slot];
        let run = |offset: isize| Run::new(tensor.data, tensor.dtype, at[slot] + offset, stride);
        if walk.dims().len() == 1 {
            return visit(run(line.start as isize * stride), 0..line.len());
        }
        walk.for_each_run(line, |offsets, length| {
            visit(run(offsets[slot]), done..done + length);
            done += length;
        });
    }

    pub(super) unsafe fn read<T: Real>(
        &self,
        slot: Slot,
        walk: &Walk<SLOTS>,
        first: usize,
        at: &Offsets,
        to: &mut [T],
    ) {
        // SAFETY: passed on from the caller.
        self.runs(slot, walk, first..first + to.len(), at, |run, part| unsafe { run.read(&mut to[part]) });
    }

    pub(super) unsafe fn write<T: Real>(&self, slot: Slot, walk: &Walk<SLOTS>, first: usize, at: &Offsets, from: &[T]) {
        // SAFETY: passed on from the caller.
        self.runs(slot, walk, first..first + from.len(), at, |run, part| unsafe { run.write(&from[part]) });
    }

    #[inline]
    pub(super) unsafe fn number<T: Real>(&self, slot: Slot, at: &Offsets) -> Option<T> {
        let tensor = self.0[slot as usize]?;
        // SAFETY: passed on from the caller.
        Some(unsafe { Run::new(tensor.data, tensor.dtype, at[slot as usize], 1).view(&mut [T::default()])[0] })
    }

    #[inline]
    pub(super) unsafe fn put_number<T: Real>(&self, slot: Slot, at: &Offsets, value: T) {
        if let Some(tensor) = self.0[slot as usize] {
            // SAFETY: passed on from the caller.
            unsafe { Run::new(tensor.data, tensor.dtype, at[slot as usize], 1).write(&[value]) }
        }
    }
}

/// Reads the same positions of a slot at one offset after another. A weight is at only one, so it is converted once.
pub(super) struct Line<T> {
    slot: Slot,
    converted: Vec<T>,
    offset: Option<isize>,
}

impl<T: Real> Line<T> {
    pub(super) fn new(slot: Slot) -> Self {
        Self { slot, converted: Vec::new(), offset: None }
    }

    /// # Safety
    /// As for [`Tensors`], and nothing writes the line while the result lives.
    #[inline]
    pub(super) unsafe fn read(
        &mut self,
        tensors: &Tensors,
        walk: &Walk<SLOTS>,
        line: Range<usize>,
        at: &Offsets,
    ) -> Option<&[T]> {
        let slot = self.slot as usize;
        let tensor = tensors.0[slot]?;
        // SAFETY: passed on from the caller; the dispatcher has checked the alignment.
        unsafe {
            if tensor.dtype == T::DTYPE && matches!(walk.dims(), [(1.., strides)] if strides[slot] == 1) {
                return Some(std::slice::from_raw_parts(
                    tensor.data.cast::<T>().offset(at[slot]).add(line.start),
                    line.len(),
                ));
            }
            if self.offset.replace(at[slot]) != Some(at[slot]) {
                self.converted.resize(line.len(), T::default());
                tensors.read(self.slot, walk, line.start, at, &mut self.converted);
            }
        }
        Some(&self.converted)
    }
}
