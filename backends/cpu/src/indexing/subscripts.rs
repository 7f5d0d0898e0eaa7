//! Turns positions into checked offsets, a strip at a time.

use std::ops::Range;

use fearless_simd::dispatch;
use gemcut_ops::indexing::{FIRST_INDEX, Joint, PLAIN, Subscript, TABLE};
use gemcut_runtime::{Error, Invocation, Result, Walk};

use crate::convert::Run;
use crate::simd::LEVEL;

const STRIP: usize = 128;

/// Neighbouring positions.
pub(super) struct Strip<'a> {
    /// The first one's offset in the plain tensor.
    pub plain: isize,
    /// From each to the next there.
    pub step: isize,
    /// Each one's offset in the table.
    pub table: &'a [i64],
}

pub(super) struct Subscripts {
    pub each: Vec<Subscript>,
    pub positions: Joint,
    pub slots: Walk<1>,
}

impl Subscripts {
    /// Visits `positions` in order, and stops before a strip that has an index out of range.
    ///
    /// # Safety
    /// `call` has the planned tensors.
    #[inline]
    pub(super) unsafe fn for_each_strip(
        &self,
        call: &Invocation<'_>,
        positions: Range<usize>,
        mut visit: impl FnMut(Strip<'_>),
    ) -> Result<()> {
        let (strides, mut outcome) = (self.positions.dims()[0].1, Ok(()));
        let [mut slots, mut spare] = [[0; STRIP]; 2];
        let slot_stride = self.slots.dims()[0].1[0] as i64;
        self.positions.for_each_run(positions, |offsets, length| {
            for first in (0..length).step_by(STRIP) {
                let slots = &mut slots[..STRIP.min(length - first)];
                let at = |tensor: usize| offsets[tensor] + first as isize * strides[tensor];
                slots.fill(0);
                for (subscript, tensor) in self.each.iter().zip(FIRST_INDEX..) {
                    let run = Run::new(call.address(subscript.memory()), subscript.dtype, at(tensor), strides[tensor]);
                    if outcome.is_ok() {
                        // SAFETY: the walk stays within the tensor of indices.
                        outcome = add_digits(slots, unsafe { run.view::<i64>(&mut spare[..slots.len()]) }, subscript);
                    }
                }
                if outcome.is_err() {
                    return;
                }
                let (start, step) = (at(TABLE) as i64, strides[TABLE] as i64);
                match self.slots.dims().len() {
                    1 => slots.iter_mut().zip(0..).for_each(|(slot, i)| *slot = start + i * step + *slot * slot_stride),
                    _ => slots
                        .iter_mut()
                        .zip(0..)
                        .for_each(|(slot, i)| *slot = start + i * step + self.slots.offsets(*slot as usize)[0] as i64),
                }
                visit(Strip { plain: at(PLAIN), step: strides[PLAIN], table: slots });
            }
        });
        outcome
    }
}

fn add_digits(slots: &mut [i64], indices: &[i64], subscript: &Subscript) -> Result<()> {
    let (size, lowest) = (subscript.size as i64, subscript.lowest);
    let is_bad = |index: i64| (index < lowest) | (index >= size);
    let any_bad = dispatch!(*LEVEL, _ => slots.iter_mut().zip(indices).fold(false, |any_bad, (slot, &index)| {
        *slot = slot.wrapping_mul(size).wrapping_add(index).wrapping_add(if index < 0 { size } else { 0 });
        any_bad | is_bad(index)
    }));
    match any_bad.then(|| indices.iter().find(|&&index| is_bad(index))).flatten() {
        Some(&index) => Err(Error::bad_index(subscript.name, index, subscript.size)),
        None => Ok(()),
    }
}
