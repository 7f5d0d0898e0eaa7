//! The right answers, from the definition of the stream.

use gemcut_runtime::{DType, Expected, Inputs, Reference, Sample, Scalar};

use super::call::{Distribution, Draw, DropoutArgs, DropoutRule};
use super::philox::{box_muller, philox};

/// The four words of the counter of the element at `index`, and which of them is its own.
fn words_at(inputs: &Inputs, shape: &[usize], index: &[usize]) -> ([u32; 4], usize) {
    let (seed, offset) = inputs.generator;
    let element = index.iter().zip(shape).fold(0, |flat, (i, size)| flat * size + i);
    (philox(seed, offset.wrapping_add(element as u64 / 4).into()), element % 4)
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
        }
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
