//! `randint`, which gives the stream's words to every other distribution, and `randn`.
//!
//! Element i comes from counter `offset + i / 4`, so a block's size cannot move a value. The host advances the generator.

use gemcut_plugin::{Chip, Planner, Result, Scalar};

use super::common::{for_each, walk};
use crate::driver::SIMULATOR;

/// Philox4x32-10.
fn philox(seed: u64, counter: u64, high: u32) -> [u32; 4] {
    let (mut key, mut words) = ([seed as u32, (seed >> 32) as u32], [counter as u32, (counter >> 32) as u32, high, 0]);
    for _ in 0..10 {
        let (a, b) = (0xD251_1F53 * u64::from(words[0]), 0xCD9E_8D57 * u64::from(words[2]));
        words = [(b >> 32) as u32 ^ words[1] ^ key[0], b as u32, (a >> 32) as u32 ^ words[3] ^ key[1], a as u32];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    words
}

/// Writes `value(seed, counter, which of its four)` to each element, in blocks of `span`.
fn draw(
    planner: &mut Planner<'_>,
    generator: usize,
    span: usize,
    value: impl Fn(u64, u64, usize) -> Scalar + Clone + Send + Sync + 'static,
) -> Result<()> {
    let out = walk(planner.outputs[0].shape(), [&planner.outputs[0]], |_| true);
    let routine = move |chip: &Chip| {
        let (seed, offset) = chip.generator();
        for mut i in (0..out.count()).step_by(span) {
            for_each(&out, i..out.count().min(i + span), |[at]| {
                chip.output(0).set(at, value(seed, offset.wrapping_add(i as u64 / 4), i % 4));
                i += 1;
            });
        }
    };
    // SAFETY: the blocks cover the output.
    unsafe { SIMULATOR.plan_routine(planner, Some(generator), routine) }
}

/// The range times a fraction of 96 bits. In a float dtype, the ends first move inwards to numbers that it holds.
pub(super) fn randint(planner: &mut Planner<'_>) -> Result<()> {
    let (dtype, count) = (planner.outputs[0].dtype(), planner.outputs[0].numel());
    let digits = if dtype.is_float() { 1 + (-dtype.epsilon().log2()) as u32 } else { 64 };
    let down = |value: i128| {
        let dropped = (128 - value.unsigned_abs().leading_zeros()).saturating_sub(digits);
        value >> dropped << dropped
    };
    let (low, last) = (-down(-i128::from(planner.args.int(1))), down(i128::from(planner.args.int(2)) - 1));
    draw(planner, 3, count, move |seed, counter, own| {
        let share = (0..3)
            .rev()
            .fold(0, |share, high| (i128::from(philox(seed, counter, high)[own]) * (last - low + 1) + share) >> 32);
        Scalar::Int((low + share) as i64)
    })
}

/// Box and Muller's transform of two words.
pub(super) fn randn(planner: &mut Planner<'_>) -> Result<()> {
    let [span] = planner.choose("tsingmicro_randn", &[("N", planner.outputs[0].numel())], ["SPAN"])?;
    draw(planner, 1, span, |seed, counter, own| {
        let [radial, angular] =
            [own & 2, own | 1].map(|word| f64::from(philox(seed, counter, 0)[word]) / 4_294_967_296.0);
        let (sine, cosine) = (std::f64::consts::TAU * angular).sin_cos();
        ((-2.0 * (radial + 0.5 / 4_294_967_296.0).ln()).sqrt() * [cosine, sine][own % 2]).into()
    })
}
