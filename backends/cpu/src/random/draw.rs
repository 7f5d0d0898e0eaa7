//! The ops that draw a new tensor. A batch of counters goes through Philox and the distribution's transform, and is
//! then converted into the output. Philox's multiplications bound it.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use gemcut_ops::common::values::Values;
use gemcut_ops::random::{
    BernoulliArgs, Distribution, Draw, Interval, box_muller, integers_below, standard_exponential,
};
use gemcut_runtime::{DType, Element, Error, GeneratorArg, Invocation, Planner, Result, Walk};

use super::words::{COUNTERS, VALUES, map_words, words};
use crate::math::{cos_sin, log2, polynomial};
use crate::simd::LEVEL;
use crate::threads::try_share;
use crate::values;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let Draw { distribution, generator, .. } = Draw::new(planner.op, planner.args)?;
    let is_f64 = planner.outputs[0].dtype() == DType::F64;
    match distribution {
        Distribution::StandardNormal if is_f64 => plan_with(planner, generator, fill_f64),
        Distribution::StandardNormal => plan_with(
            planner,
            generator,
            |seed, first, values| dispatch!(*LEVEL, simd => fill_f32(simd, seed, first, values)),
        ),
        Distribution::Normal { mean, std } if is_f64 => plan_with(planner, generator, move |seed, first, values| {
            fill_f64(seed, first, values);
            values.iter_mut().for_each(|value| *value = *value * std + mean);
        }),
        Distribution::Normal { mean, std } => plan_with(planner, generator, move |seed, first, values| {
            dispatch!(*LEVEL, simd => {
                fill_f32(simd, seed, first, values);
                values.iter_mut().for_each(|value| *value = *value * std as f32 + mean as f32);
            })
        }),

        Distribution::Uniform(Interval { from, width, last }) if is_f64 => {
            let value = move |word: u32| (f64::from(word) / 4_294_967_296.0).mul_add(width, from);
            plan_uniform(planner, generator, value, last)
        }
        Distribution::Uniform(Interval { from, width, last }) => {
            let value = move |word: u32| fraction(word).mul_add(width as f32, from as f32);
            plan_uniform(planner, generator, value, last as f32)
        }

        Distribution::Exponential { scale, lowest } => {
            // The product of two f32s is exact in f64, so it is rounded once either way.
            let scale = if is_f64 { scale } else { f64::from(scale as f32) };
            let value = move |word| (f64::from(standard_exponential(word)) * scale).max(lowest);
            plan_with(
                planner,
                generator,
                move |seed, first, values| dispatch!(*LEVEL, _ => map_words(seed, first, values, value)),
            )
        }
        Distribution::Integers { low, span } => plan_with(planner, generator, move |seed, first, values| {
            for (values, counter) in values.as_chunks_mut().0.iter_mut().zip(0..) {
                *values =
                    integers_below(span, seed, first.wrapping_add(counter)).map(|step| low.wrapping_add_unsigned(step));
            }
        }),
        Distribution::Bernoulli => plan_bernoulli(planner, generator),
    }
}

fn plan_uniform<A: Element + PartialOrd>(
    planner: &mut Planner<'_>,
    generator: GeneratorArg,
    value: impl Fn(u32) -> A + Copy + Send + Sync + 'static,
    last: A,
) -> Result<()> {
    let clamped = move |value: A| if value > last { last } else { value };
    plan_with(
        planner,
        generator,
        move |seed, first, values| dispatch!(*LEVEL, _ => map_words(seed, first, values, |word| clamped(value(word)))),
    )
}

fn plan_bernoulli(planner: &mut Planner<'_>, generator: GeneratorArg) -> Result<()> {
    let BernoulliArgs { p, .. } = planner.args.read();
    let probabilities = Values::broadcast(p, planner.outputs[0].shape());
    let fill = |seed, first, values: &mut _| dispatch!(*LEVEL, _ => map_words(seed, first, values, fraction));
    plan_finished(planner, generator, fill, move |call, first, uniforms| {
        let chances = &mut [0f32; VALUES][..uniforms.len()];
        // SAFETY: the probabilities are broadcast to the output, which has these positions.
        unsafe { values::read(call, &probabilities, first, chances) };
        if let Some(invalid) = chances.iter().position(|chance| !(0.0..=1.0).contains(chance)) {
            return Err(Error::bad_probability((first + invalid) as i64));
        }
        uniforms.iter_mut().zip(chances).for_each(|(value, chance)| *value = u8::from(*value < *chance).into());
        Ok(())
    })
}

/// The value of `rand` in f32.
#[inline(always)]
fn fraction(word: u32) -> f32 {
    (word >> 8) as i32 as f32 / 16_777_216.0
}

fn plan_with<A: Element>(
    planner: &mut Planner<'_>,
    generator: GeneratorArg,
    fill: impl Fn(u64, u64, &mut [A; VALUES]) + Send + Sync + 'static,
) -> Result<()> {
    plan_finished(planner, generator, fill, |_, _, _| Ok(()))
}

/// `finish` is given the position of a batch of values, and changes them before they are written.
fn plan_finished<A: Element>(
    planner: &mut Planner<'_>,
    generator: GeneratorArg,
    fill: impl Fn(u64, u64, &mut [A; VALUES]) + Send + Sync + 'static,
    finish: impl Fn(&Invocation<'_>, usize, &mut [A]) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    let walk = Walk::row_major(&planner.outputs[0]);
    let (dtype, count) = (planner.outputs[0].dtype(), walk.count());
    let [chunk] = planner.choose("cpu_randn", &[("N", count)], ["CHUNK"])?;
    let step = move |call: &Invocation<'_>| {
        // SAFETY: on this device, a generator in device memory is in host memory.
        let (seed, offset) = unsafe { call.generator(generator.position).resolve() };
        try_share(call.stream(), count.div_ceil(chunk), chunk, &|tasks| {
            let mut batch = [A::default(); VALUES];
            for first in (tasks.start * chunk..count.min(tasks.end * chunk)).step_by(VALUES) {
                fill(seed, offset.wrapping_add(first as u64 / 4), &mut batch);
                let batch = &mut batch[..VALUES.min(count - first)];
                finish(call, first, batch)?;
                // SAFETY: the walk stays within the output, and each task has its own part of it.
                unsafe { values::write(call, dtype, &walk, first, batch) };
            }
            Ok(())
        })
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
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
        let even = normals[0].interleave(normals[2]);
        let odd = normals[1].interleave(normals[3]);
        let (low, high) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
        for (vector, to) in [low.0, low.1, high.0, high.1].iter().zip(values[4 * start..].chunks_exact_mut(lanes)) {
            vector.store_slice(to);
        }
    }
}
