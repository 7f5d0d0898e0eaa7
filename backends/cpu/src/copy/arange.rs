//! `arange`. A batch is worked out in f64 or i64 and then converted into the output, so fill bandwidth bounds it.

use fearless_simd::dispatch;
use gemcut_runtime::{DType, Element, Invocation, Memory, Planner, Result};

use crate::LEVEL;
use crate::convert::Run;
use crate::threads::share;

const BATCH: usize = 256;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (start, step) = (planner.args.float(0), planner.args.float(2));
    let real = move |first: usize, lane: i32| start + step * (first as f64 + f64::from(lane));
    let whole = move |first: usize, lane: i32| start as i64 + step as i64 * (first as i64 + i64::from(lane));
    match planner.outputs[0].dtype() {
        DType::F64 => plan_with(planner, real),
        DType::I32 => plan_with(planner, move |first, lane| whole(first, lane) as i32),
        dtype if dtype.is_float() => plan_with(planner, move |first, lane| real(first, lane) as f32),
        _ => plan_with(planner, whole),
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
            let (out, mut batch) = (Run::new(call.address(Memory::Output(0)), dtype, 0, stride), [A::default(); BATCH]);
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
