//! Reads and writes tensors by row-major position.

use gemcut_ops::common::values::Values;
use gemcut_runtime::{DType, Element, Invocation, Memory, Walk};

use crate::convert::Run;

/// Converts the values from position `first` on into `to`.
///
/// # Safety
/// `call` has the operand that `values` describes, which has those positions.
pub(crate) unsafe fn read<A: Element>(call: &Invocation<'_>, values: &Values, first: usize, to: &mut [A]) {
    match values {
        Values::Number(number) => to.fill(A::from_scalar(call.scalar(number.position))),
        Values::Tensor { memory, dtype, walk } => {
            let mut done = 0;
            walk.for_each_run(first..first + to.len(), |[at], length| {
                let from = Run::new(call.address(*memory), *dtype, at, walk.dims()[0].1[0]);
                // SAFETY: passed on from the caller.
                unsafe { from.read(&mut to[done..done + length]) };
                done += length;
            });
        }
    }
}

/// Converts `from` into the first output, from position `first` on.
///
/// # Safety
/// That output has this dtype and walk, and those positions, which no other thread touches.
pub(crate) unsafe fn write<A: Element>(call: &Invocation<'_>, dtype: DType, walk: &Walk<1>, first: usize, from: &[A]) {
    // SAFETY: passed on from the caller.
    unsafe { write_to(call, Memory::Output(0), dtype, walk, first, from) }
}

/// The same for any output.
///
/// # Safety
/// As for [`write`].
pub(crate) unsafe fn write_to<A: Element>(
    call: &Invocation<'_>,
    out: Memory,
    dtype: DType,
    walk: &Walk<1>,
    first: usize,
    from: &[A],
) {
    let mut done = 0;
    walk.for_each_run(first..first + from.len(), |[at], length| {
        let to = Run::new(call.address(out), dtype, at, walk.dims()[0].1[0]);
        // SAFETY: passed on from the caller.
        unsafe { to.write(&from[done..done + length]) };
        done += length;
    });
}
