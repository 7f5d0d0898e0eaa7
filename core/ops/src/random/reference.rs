//! The right answers, from the definition of the stream.

use gemcut_runtime::{DType, Expected, Inputs, Reference, Sample, Scalar};

use super::call::{BernoulliArgs, Distribution, Draw, DropoutArgs, DropoutRule};
use super::interval::Interval;
use super::multinomial::{Multinomial, quantized, ranking_key};
use super::philox::{box_muller, philox};
use super::transforms::{integers_below, standard_exponential};
use crate::common::values::operand_at;

/// The seed and the counter of the element at `index`, and which of the counter's four it is.
fn counter_at(inputs: &Inputs, shape: &[usize], index: &[usize]) -> (u64, u64, usize) {
    let (seed, offset) = inputs.generator;
    let element = index.iter().zip(shape).fold(0, |flat, (i, size)| flat * size + i);
    (seed, offset.wrapping_add(element as u64 / 4), element % 4)
}

fn integer_at(inputs: &Inputs, shape: &[usize], index: &[usize], span: u64) -> u64 {
    let (seed, counter, own) = counter_at(inputs, shape, index);
    integers_below(span, seed, counter)[own]
}

/// The four words of the counter of the element at `index`, and which of them is its own.
fn words_at(inputs: &Inputs, shape: &[usize], index: &[usize]) -> ([u32; 4], usize) {
    let (seed, counter, own) = counter_at(inputs, shape, index);
    (philox(seed, counter.into()), own)
}

pub(super) fn draw(inputs: &Inputs, draw: Draw) -> Reference<'_> {
    let dtype = draw.layout.dtype();
    // Half of the 1e-5 by which two backends may differ.
    let tolerance = if dtype == DType::F64 { 1e-11 } else { 5e-6 };
    Box::new(move |_, index| {
        let (words, own) = words_at(inputs, draw.layout.shape(), index);
        let standard_normal = || box_muller(words[own & 2], words[own | 1])[own % 2];
        match draw.distribution {
            Distribution::Uniform(interval) => Expected::exactly(interval.value(dtype, words[own]).into()),
            Distribution::StandardNormal => Expected::within(standard_normal(), tolerance),
            Distribution::Normal { mean, std } => {
                let deviation = std * standard_normal();
                let rounding = dtype.accumulator().epsilon() * (mean.abs() + deviation.abs());
                Expected::within(mean + deviation, tolerance * std + rounding)
            }
            Distribution::Exponential { scale, lowest } => {
                let scale = dtype.accumulator().round(scale.into()).to_f64();
                Expected::exactly((f64::from(standard_exponential(words[own])) * scale).max(lowest).into())
            }
            Distribution::Integers { low, span } => {
                let step = integer_at(inputs, draw.layout.shape(), index, span);
                Expected::exactly(Scalar::Int(low.wrapping_add_unsigned(step)))
            }
            Distribution::Bernoulli => {
                let BernoulliArgs { p, .. } = inputs.args.read();
                let p = DType::F32.round(operand_at(inputs, p, index)).to_f64();
                let uniform = Interval { from: 0.0, width: 1.0, last: 1.0 }.value(DType::F32, words[own]);
                Expected::exactly(Scalar::Int((uniform < p).into()))
            }
        }
    })
}

pub(super) fn multinomial(inputs: &Inputs) -> Reference<'_> {
    let call = Multinomial::new(&inputs.args).expect("the arguments were checked");
    let Multinomial { input, rows, categories, samples, .. } = call;
    let (dtype, stream) = (input.dtype(), [rows, call.draws_per_row()]);
    let draw_row = |row: usize| -> Vec<usize> {
        let weights: Vec<_> = (0..categories).map(|category| inputs[input].broadcast_at(&[row, category])).collect();
        let largest = weights.iter().copied().fold(0.0, f64::max);
        if call.replaces {
            let shares: Vec<_> = weights.iter().map(|&weight| quantized(dtype, weight, largest)).collect();
            let total = shares.iter().sum();
            let category_of = |target| {
                let after = |left: &mut u64, share: &u64| left.checked_sub(*share).map(|rest| *left = rest);
                shares.iter().scan(target, after).count()
            };
            return (0..samples)
                .map(|sample| category_of(integer_at(inputs, &stream, &[row, sample], total)))
                .collect();
        }
        let key = |category: usize| {
            let (words, own) = words_at(inputs, &stream, &[row, category]);
            ranking_key(dtype, weights[category], largest, words[own])
        };
        let mut order: Vec<_> = (0..categories).collect();
        order.sort_by_cached_key(|&category| std::cmp::Reverse(key(category).to_bits()));
        order
    };
    let drawn: Vec<_> = (0..rows).map(draw_row).collect();
    Box::new(move |_, index| {
        let row = if index.len() == 2 { index[0] } else { 0 };
        Expected::exactly(Scalar::Int(drawn[row][index[index.len() - 1]] as i64))
    })
}

pub(super) fn dropout(inputs: &Inputs) -> Reference<'_> {
    let DropoutArgs { input, p, .. } = inputs.args.read();
    let rule = DropoutRule::new(p);
    Box::new(move |output, index| {
        let (words, own) = words_at(inputs, input.shape(), index);
        dropout_element(&inputs[input], output, index, u64::from(words[own]) < rule.limit, rule.scale)
    })
}

/// The element of output `output`. One product, correctly rounded, is the same everywhere.
pub fn dropout_element(input: &Sample, output: usize, index: &[usize], is_kept: bool, scale: f64) -> Expected {
    let factor = input.layout().dtype().accumulator().round(if is_kept { scale } else { 0.0 }.into()).to_f64();
    Expected::exactly(if output == 0 {
        (input.at(index).to_f64() * factor).into()
    } else {
        Scalar::Int(is_kept.into())
    })
}
