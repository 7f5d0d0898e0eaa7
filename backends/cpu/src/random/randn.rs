//! `randn`. A batch of counters goes through Philox and Box-Muller a counter to a lane, and is then converted
//! into the output. Philox's multiplications bound it.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use gemcut_ops::random::{KEY_STEPS, MULTIPLIERS, ROUNDS, box_muller};
use gemcut_runtime::{DType, Element, Memory, Planner, Result, Walk};

use crate::LEVEL;
use crate::convert::Run;
use crate::math::{cos_sin, log2, polynomial};
use crate::threads::share;

const COUNTERS: usize = 64;
const VALUES: usize = 4 * COUNTERS;

type Words = [[u32; COUNTERS]; 4];

pub(crate) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    match planner.outputs[0].dtype() {
        DType::F64 => plan_with(planner, fill_f64),
        _ => plan_with(planner, |seed, first, values| dispatch!(*LEVEL, simd => fill_f32(simd, seed, first, values))),
    }
}

fn plan_with<A: Element>(planner: &mut Planner<'_>, fill: fn(u64, u64, &mut [A; VALUES])) -> Result<()> {
    let (place, dtype) = (Walk::row_major(&planner.outputs[0]), planner.outputs[0].dtype());
    let (count, stride) = (place.count(), place.dims()[0].1[0]);
    let [chunk] = planner.choose("cpu_randn", &[("N", count)], ["CHUNK"])?;
    let step = move |call: &gemcut_runtime::Invocation<'_>| {
        // SAFETY: on this device, a generator in device memory is in host memory.
        let (seed, offset) = unsafe { call.generator(1).resolve() };
        share(call.stream(), count.div_ceil(chunk), chunk, &|tasks| {
            let mut values = [A::default(); VALUES];
            for first in (tasks.start * chunk..count.min(tasks.end * chunk)).step_by(VALUES) {
                fill(seed, offset.wrapping_add(first as u64 / 4), &mut values);
                let mut written = 0;
                place.for_each_run(first..count.min(first + VALUES), |[at], length| {
                    let to = Run::new(call.address(Memory::Output(0)), dtype, at, stride);
                    // SAFETY: the walk stays within the output, and each task has its own part of it.
                    unsafe { to.write(&values[written..written + length]) };
                    written += length;
                });
            }
        });
        Ok(())
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}

/// Written for the compiler to vectorise: each word sits in a 64-bit lane, whose upper half is never read.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn words(seed: u64, first: u64) -> Words {
    const LANES: usize = 8;
    let mut all = [[0; COUNTERS]; 4];
    for start in (0..COUNTERS).step_by(LANES) {
        let mut words = [[0u64; LANES]; 4];
        for lane in 0..LANES {
            words[0][lane] = first.wrapping_add((start + lane) as u64);
            words[1][lane] = words[0][lane] >> 32;
        }
        let mut key = [seed as u32, (seed >> 32) as u32];
        for _ in 0..ROUNDS {
            for lane in 0..LANES {
                let a = (words[0][lane] & 0xffff_ffff) * u64::from(MULTIPLIERS[0]);
                let b = (words[2][lane] & 0xffff_ffff) * u64::from(MULTIPLIERS[1]);
                words[0][lane] = b >> 32 ^ words[1][lane] ^ u64::from(key[0]);
                words[2][lane] = a >> 32 ^ words[3][lane] ^ u64::from(key[1]);
                (words[1][lane], words[3][lane]) = (b, a);
            }
            key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
        }
        for (all, words) in all.iter_mut().zip(&words) {
            for lane in 0..LANES {
                all[start + lane] = words[lane] as u32;
            }
        }
    }
    all
}

fn fill_f64(seed: u64, first: u64, values: &mut [f64; VALUES]) {
    let words = words(seed, first);
    for (pair, values) in values.chunks_exact_mut(2).enumerate() {
        let (counter, word) = (pair / 2, pair % 2 * 2);
        values.copy_from_slice(&box_muller(words[word][counter], words[word + 1][counter]));
    }
}

/// `sqrt(-2 ln u)` for `u = (word + 1/2) / 2^32`. Near u = 1, which f32 cannot hold, it is a series in `1 - u`.
#[inline(always)]
fn radius<S: Simd>(simd: S, word: S::u32s) -> S::f32s {
    const STEP: f32 = 1.0 / 4_294_967_296.0;
    let by_logarithm =
        log2(simd, word.to_float::<S::f32s>().mul_add(STEP, STEP / 2.0)) * (-2.0 * std::f32::consts::LN_2);
    let rest = (!word).min(1 << 30).cast_signed().to_float::<S::f32s>().mul_add(STEP, STEP / 2.0);
    rest.simd_lt(1.0 / 64.0).select(rest * polynomial(simd, rest, [2.0 / 3.0, 1.0, 2.0]), by_logarithm).sqrt()
}

#[inline(always)]
fn fill_f32<S: Simd>(simd: S, seed: u64, first: u64, values: &mut [f32; VALUES]) {
    let (words, lanes) = (words(seed, first), S::f32s::LEN);
    for start in (0..COUNTERS).step_by(lanes) {
        let mut normals = [S::f32s::splat(simd, 0.0); 4];
        for word in [0, 2] {
            let radius = radius(simd, S::u32s::from_slice(simd, &words[word][start..start + lanes]));
            let [cos, sin] = cos_sin(simd, S::u32s::from_slice(simd, &words[word + 1][start..start + lanes]));
            (normals[word], normals[word + 1]) = (radius * cos, radius * sin);
        }
        let (even, odd) = (normals[0].interleave(normals[2]), normals[1].interleave(normals[3]));
        let (low, high) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
        for (vector, to) in [low.0, low.1, high.0, high.1].iter().zip(values[4 * start..].chunks_exact_mut(lanes)) {
            vector.store_slice(to);
        }
    }
}
