//! Turns positions into checked offsets, a strip at a time.

use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::dispatch;
use gemcut_ops::indexing::{FIRST_INDEX, Joint, PLAIN, Subscript, TABLE};
use gemcut_runtime::{DType, Error, Invocation, Memory, Result, Walk};

use crate::convert::Run;
use crate::simd::LEVEL;
use crate::threads::share;

const STRIP: usize = 128;

/// As [`share`], for tasks that may fail.
pub(super) fn try_share(
    call: &Invocation<'_>,
    tasks: usize,
    cost: usize,
    run: &(dyn Fn(Range<usize>) -> Result<()> + Sync),
) -> Result<()> {
    let failure = OnceLock::new();
    share(call.stream(), tasks, cost.max(1), &|tasks| _ = run(tasks).map_err(|error| failure.set(error)));
    failure.into_inner().map_or(Ok(()), Err)
}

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
        let ([mut slots, mut spare], slot_stride) = ([[0; STRIP]; 2], self.slots.dims()[0].1[0] as i64);
        self.positions.for_each_run(positions, |offsets, length| {
            for first in (0..length).step_by(STRIP) {
                let (slots, at) = (&mut slots[..STRIP.min(length - first)], |tensor: usize| {
                    offsets[tensor] + first as isize * strides[tensor]
                });
                slots.fill(0);
                for (subscript, tensor) in self.each.iter().zip(FIRST_INDEX..) {
                    let run = Run::new(
                        call.address(Memory::Input(subscript.position)),
                        subscript.dtype,
                        at(tensor),
                        strides[tensor],
                    );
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

/// The dtype that stands for `dtype` where elements are only moved.
pub(super) fn moved(dtype: DType) -> DType {
    [DType::U8, DType::I16, DType::I32, DType::I64][dtype.size().ilog2() as usize]
}

/// Copies `count` elements that lie `steps` apart in each tensor. Short rows are not worth a call.
///
/// # Safety
/// Both have that many valid elements, and they do not overlap.
#[inline(always)]
pub(super) unsafe fn copy_row<T: Copy>(to: *mut T, from: *const T, steps: [isize; 2], count: usize) {
    // SAFETY: passed on from the caller.
    unsafe {
        match (steps, count) {
            (_, 1) => to.write(from.read()),
            ([1, 1], 8..) => to.copy_from_nonoverlapping(from, count),
            ([1, 0], _) => {
                let value = from.read();
                (0..count).for_each(|i| to.add(i).write(value));
            }
            _ => (0..count as isize).for_each(|i| to.offset(i * steps[0]).write(from.offset(i * steps[1]).read())),
        }
    }
}
