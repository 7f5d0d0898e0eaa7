//! Temporary memory. Each thread has its own for packed tiles, which grows to the largest once and is then reused.

use std::cell::Cell;

use gemcut_runtime::{Error, ErrorKind, Result};

use crate::math::Real;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[allow(dead_code)] [u8; 64]);

thread_local! {
    static LINES: Cell<Vec<Line>> = const { Cell::new(Vec::new()) };
}

/// Lends `N` aligned slices of the given lengths, holding any values.
pub(crate) fn with_scratch<A: Real, const N: usize>(lengths: [usize; N], work: impl FnOnce([&mut [A]; N])) {
    let lines_for = |length: usize| (length * size_of::<A>()).div_ceil(size_of::<Line>());
    // A thread that is exiting may have lost its own, and then has some for this call alone.
    let mut lines = LINES.try_with(Cell::take).unwrap_or_default();
    lines.resize(lines.len().max(lengths.map(lines_for).iter().sum()), Line([0; 64]));
    let mut rest = lines.as_mut_slice();
    work(lengths.map(|length| {
        let (part, tail) = std::mem::take(&mut rest).split_at_mut(lines_for(length));
        rest = tail;
        // SAFETY: the part is aligned, initialised and long enough, and any bits are a float.
        unsafe { std::slice::from_raw_parts_mut(part.as_mut_ptr().cast(), length) }
    }));
    let _ = LINES.try_with(|kept| kept.set(lines));
}

/// A vector of `length` copies of `value`, or an error if memory runs out.
pub(crate) fn filled<T: Clone>(length: usize, value: T) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    let failure = |_| Error::new(ErrorKind::OutOfMemory, format!("there is no memory for {length} temporary values"));
    vector.try_reserve_exact(length).map_err(failure)?;
    vector.resize(length, value);
    Ok(vector)
}
