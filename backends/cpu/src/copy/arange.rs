//! `arange`. A batch is worked out in f64 or i64 and then converted into the output, so fill bandwidth bounds it.

use fearless_simd::dispatch;
use gemcut_ops::copy::ArangeArgs;
use gemcut_runtime::{DType, Element, Invocation, Memory, Planner, Result};

use crate::convert::Run;
use crate::simd::LEVEL;
use crate::threads::share;

const BATCH: usize = 256;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let ArangeArgs { start, step, .. } = planner.args.read();
    let float = move |first: usize, lane: i32| start + step * (first as f64 + f64::from(lane));
    let integer = move |first: usize, lane: i32| start as i64 + step as i64 * (first as i64 + i64::from(lane));
    match planner.outputs[0].dtype() {
        DType::F64 => plan_with(planner, float),
        DType::I32 => plan_with(planner, move |first, lane| integer(first, lane) as i32),
        dtype if dtype.is_float() => plan_with(planner, move |first, lane| float(first, lane) as f32),
        _ => plan_with(planner, integer),
    }
}

fn plan_with<A: Element>(
    planner: &mut Planner<'_>,
    value: impl Fn(usize, i32) -> A + Send + Sync + 'static,
) -> Result<()> {
    let out = &planner.outputs[0];
    let (count, dtype, stride) = (out.numel(), out.dtype(), out.strides()[0]);
    let [chunk] = planner.choose("cpu_copy", &[("N", count)], ["CHUNK"])?;
    let step = move |call: &Invocation<'_>| {
        share(call.stream(), count.div_ceil(chunk), chunk / 3, &|tasks| {
            let out = Run::new(call.address(Memory::Output(0)), dtype, 0, stride);
            let mut batch = [A::default(); BATCH];
            for first in (tasks.start * chunk..count.min(tasks.end * chunk)).step_by(BATCH) {
                let batch = &mut batch[..BATCH.min(count - first)];
                dispatch!(*LEVEL, _ => for (lane, to) in batch.iter_mut().enumerate() {
                    *to = value(first, lane as i32);
                });
                // SAFETY: the batch ends within the output, and each task has its own part of it.
                unsafe { out.skip(first).write(batch) };
            }
        });
        Ok(())
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}
