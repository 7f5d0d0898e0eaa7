//! The ops that pair halves. A task converts a strip of each half unless it is of the formula's type already, so all
//! that is converted stays in cache.

use std::ops::Range;

use fearless_simd::dispatch;
use gemcut_ops::fused::{Formula, Halves};
use gemcut_runtime::{Backend, DType, Invocation, Override, Planner, Result};

use crate::convert::Run;
use crate::rowwise::Real;
use crate::simd::LEVEL;
use crate::threads::share;

const STRIP: usize = 256;

pub(crate) fn add(backend: Backend) -> Backend {
    backend
        .kernel(crate::threads::chunked("cpu_halves", "fused"))
        .heuristics("backends/cpu/heuristics/fused.yaml", include_str!("../../heuristics/fused.yaml"))
        .with_override(Override::new("fused", "cpu simd", plan))
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let halves = Halves::new(planner)?;
    let count = halves.walk.count();
    let [chunk] = planner.choose("cpu_halves", &[("N", count)], ["CHUNK"])?;
    let run = if planner.outputs[0].dtype() == DType::F64 { run::<f64> } else { run::<f32> };
    let step = move |call: &Invocation<'_>| {
        // SAFETY: each task has its own pairs.
        let work =
            |tasks: Range<usize>| unsafe { run(&halves, call, tasks.start * chunk..count.min(tasks.end * chunk)) };
        share(call.stream(), count.div_ceil(chunk), chunk, &work);
        Ok(())
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}

/// # Safety
/// `call` has the planned tensors, and no other thread has these pairs.
unsafe fn run<T: Real>(halves: &Halves, call: &Invocation<'_>, pairs: Range<usize>) {
    let (formula, strides) = (halves.formula, halves.walk.dims()[0].1);
    let addresses = halves.tensors.map(|(memory, _)| call.address(memory));
    // Each tensor is two parts, its low half and its high half.
    let (read, written): (&[usize], usize) = match formula {
        Formula::SiluAndMul => (&[0, 1], 1),
        Formula::SiluAndMulBackward => (&[0, 2, 3], 2),
        Formula::Rotary | Formula::RotaryBackward => (&[0, 1, 2, 3, 4, 5], 2),
    };
    let (mut spares, mut results) = ([[T::default(); STRIP]; 6], [[T::default(); STRIP]; 2]);
    halves.walk.for_each_run(pairs, |offsets, length| {
        for done in (0..length).step_by(STRIP) {
            let count = STRIP.min(length - done);
            let part = |part: usize| {
                let (tensor, half) = (part / 2, part as isize % 2);
                let offset = offsets[tensor] + half * halves.half_strides[tensor];
                Run::new(addresses[tensor], halves.tensors[tensor].1, offset, strides[tensor]).skip(done)
            };
            let mut parts: [&[T]; 6] = [&[]; 6];
            // SAFETY: passed on from the caller; the walk stays within the tensors, and the output overlaps no input.
            unsafe {
                for (&number, spare) in read.iter().zip(&mut spares) {
                    parts[number] = part(number).view(&mut spare[..count]);
                }
                dispatch!(*LEVEL, _ => evaluate(formula, parts, &mut results));
                (0..written).for_each(|half| part(6 + half).write(&results[half][..count]));
            }
        }
    });
}

#[inline(always)]
fn sigmoid<T: Real>(x: T) -> T {
    // The power never overflows, so a tiny result is kept.
    let (negative, one) = (x < T::default(), T::of(1.0));
    let exponential = (if negative { x } else { -x }).exp();
    (if negative { exponential } else { one }) * (one + exponential).recip()
}

/// `out = a * b + sign * c * d`.
#[inline(always)]
fn products<T: Real>(out: &mut [T], [a, b, c, d]: [&[T]; 4], sign: f64) {
    for ((((out, &a), &b), &c), &d) in out.iter_mut().zip(a).zip(b).zip(c).zip(d) {
        *out = a * b + T::of(sign) * c * d;
    }
}

#[inline(always)]
fn evaluate<T: Real>(formula: Formula, parts: [&[T]; 6], [low, high]: &mut [[T; STRIP]; 2]) {
    match (formula, parts) {
        (Formula::SiluAndMul, [gate, up, ..]) => {
            for ((out, &gate), &up) in low.iter_mut().zip(gate).zip(up) {
                *out = gate * sigmoid(gate) * up;
            }
        }
        (Formula::SiluAndMulBackward, [grad, _, gate, up, ..]) => {
            for ((((low, high), &grad), &gate), &up) in low.iter_mut().zip(high).zip(grad).zip(gate).zip(up) {
                let (gate_sigmoid, one) = (sigmoid(gate), T::of(1.0));
                *low = grad * up * (gate_sigmoid * (one + gate * (one - gate_sigmoid)));
                *high = grad * (gate * gate_sigmoid);
            }
        }
        (Formula::Rotary, [x_low, x_high, cos_low, cos_high, sin_low, sin_high]) => {
            products(low, [x_low, cos_low, x_high, sin_low], -1.0);
            products(high, [x_high, cos_high, x_low, sin_high], 1.0);
        }
        (Formula::RotaryBackward, [x_low, x_high, cos_low, cos_high, sin_low, sin_high]) => {
            products(low, [x_low, cos_low, x_high, sin_high], 1.0);
            products(high, [x_high, cos_high, x_low, sin_low], -1.0);
        }
    }
}
