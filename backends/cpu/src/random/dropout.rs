//! `dropout`. A batch of words becomes a mask, which is applied in row-major order. Philox's multiplications bound it.

use std::ops::Mul;

use fearless_simd::dispatch;
use gemcut_ops::random::{DropoutArgs, DropoutRule};
use gemcut_runtime::{DType, Element, Invocation, Memory, Planner, Result, Walk};

use super::words::{VALUES, map_words};
use crate::convert::Run;
use crate::simd::LEVEL;
use crate::threads::share;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    if planner.outputs[0].dtype() == DType::F64 { plan_in::<f64>(planner) } else { plan_in::<f32>(planner) }
}

fn plan_in<A: Element + Mul<Output = A>>(planner: &mut Planner<'_>) -> Result<()> {
    let DropoutArgs { input, p, generator } = planner.args.read();
    let (out, mask) = (&planner.outputs[0], &planner.outputs[1]);
    let dims = |dim: usize| (out.shape()[dim], [input.layout, out, mask].map(|tensor| tensor.strides()[dim]));
    let walk = Walk::new((0..out.rank()).rev().map(dims));
    let (count, dtype, input) = (out.numel(), out.dtype(), input.memory());
    let strides = walk.dims()[0].1;
    let rule = DropoutRule::new(p);
    let [chunk] = planner.choose("cpu_dropout", &[("N", count)], ["CHUNK"])?;
    let step = move |call: &Invocation<'_>| {
        // SAFETY: on this device, a generator in device memory is in host memory.
        let (seed, offset) = unsafe { call.generator(generator.position).resolve() };
        share(call.stream(), count.div_ceil(chunk), chunk, &|tasks| {
            let mut kept = [0u8; VALUES];
            let mut values = [A::default(); VALUES];
            let scale = A::from_scalar(rule.scale.into());
            for first in (tasks.start * chunk..count.min(tasks.end * chunk)).step_by(VALUES) {
                let counter = offset.wrapping_add(first as u64 / 4);
                let is_kept = |word: u32| u8::from(u64::from(word) < rule.limit);
                dispatch!(*LEVEL, _ => map_words(seed, counter, &mut kept, is_kept));
                let mut done = 0;
                walk.for_each_run(first..count.min(first + VALUES), |offsets, length| {
                    let run = |i: usize, memory, dtype| Run::new(call.address(memory), dtype, offsets[i], strides[i]);
                    let (values, kept) = (&mut values[..length], &kept[done..done + length]);
                    // SAFETY: the walk stays within the tensors, and each task has its own part of the outputs.
                    unsafe {
                        run(0, input, dtype).read(values);
                        dispatch!(*LEVEL, _ => for (value, &kept) in values.iter_mut().zip(kept) {
                            *value = *value * if kept != 0 { scale } else { A::default() };
                        });
                        run(1, Memory::Output(0), dtype).write(values);
                        run(2, Memory::Output(1), DType::U8).write(kept);
                    }
                    done += length;
                });
            }
        });
        Ok(())
    };
    // SAFETY: the tasks cover both outputs.
    unsafe { planner.call(step) }
}
