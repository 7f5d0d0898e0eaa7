//! `evaluate`. A task interprets the expression over strips that stay in cache.

use gemcut_expression::{Bits, Strips, to_bits};
use gemcut_ops::common::values::Values;
use gemcut_ops::evaluate::Evaluation;
use gemcut_runtime::{Backend, Invocation, Memory, Override, Planner, Result, Walk};

use crate::threads::share;

const STRIP: usize = 512;

pub(crate) fn add(backend: Backend) -> Backend {
    backend.with_override(Override::new("evaluate", "cpu", plan))
}

/// Calls `visit` with each of `count` positions from `first`, counted from there, and the address of its element.
fn for_each(
    data: *mut u8,
    size: usize,
    walk: &Walk<1>,
    [first, count]: [usize; 2],
    mut visit: impl FnMut(usize, *mut u8),
) {
    let (mut done, [step]) = (0, walk.dims()[0].1);
    walk.for_each_run(first..first + count, |[at], length| {
        (0..length).for_each(|i| visit(done + i, data.wrapping_offset((at + i as isize * step) * size as isize)));
        done += length;
    });
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (Evaluation { expression, operands, .. }, out) = (Evaluation::new(planner.args)?, &planner.outputs[0]);
    let operands: Vec<_> = operands.into_iter().map(|operand| Values::broadcast(operand, out.shape())).collect();
    let (walk, size) = (Walk::row_major(out), out.dtype().size());
    let step = move |call: &Invocation<'_>| {
        share(call.stream(), walk.count().div_ceil(STRIP), STRIP * expression.nodes().len(), &|tasks| {
            let mut strips = Strips::new(&expression);
            for first in tasks.map(|task| task * STRIP) {
                let span = [first, STRIP.min(walk.count() - first)];
                let results = strips.evaluate(span[1], |operand, strip| match &operands[operand] {
                    Values::Number(number) => {
                        let value = call.scalar(number.position);
                        strip.fill(to_bits(value.dtype(), value));
                        value.dtype()
                    }
                    Values::Tensor { memory, dtype, walk } => {
                        strip.fill(Bits::default());
                        // SAFETY: the operand has these positions.
                        for_each(call.address(*memory), dtype.size(), walk, span, |i, from| unsafe {
                            from.copy_to_nonoverlapping(strip[i].as_mut_ptr(), dtype.size());
                        });
                        *dtype
                    }
                });
                // SAFETY: so has the output, and no other task has them.
                for_each(call.address(Memory::Output(0)), size, &walk, span, |i, to| unsafe {
                    to.copy_from_nonoverlapping(results[i].as_ptr(), size);
                });
            }
        });
        Ok(())
    };
    // SAFETY: the strips cover the output.
    unsafe { planner.call(step) }
}
