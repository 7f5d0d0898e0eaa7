//! The right answers.

use std::sync::OnceLock;

use gemcut_runtime::{Dims, Expected, Inputs, Reference, TensorArg};

use super::call::{Norm, Statistics};
use crate::common::{compensated_sum, sum_error, tiny, unravel};

struct Data<'a> {
    inputs: &'a Inputs,
    call: Norm<'a>,
}

/// A sum, and that of its terms' magnitudes.
fn sum(terms: impl Iterator<Item = f64> + Clone) -> [f64; 2] {
    [compensated_sum(terms.clone()), terms.map(f64::abs).sum()]
}

impl Data<'_> {
    fn at(&self, tensor: TensorArg<'_>, position: usize) -> f64 {
        self.inputs[tensor].at(&unravel(position, tensor.shape())).to_f64()
    }

    fn group_of(&self, index: &[usize]) -> usize {
        let sample = if self.call.options.groups.is_some() { index[0] } else { 0 };
        (sample * self.call.channels + index[1]) / self.call.group_size
    }

    /// The indices of the values in some channels of some images.
    fn indices(&self, images: std::ops::Range<usize>, channels: std::ops::Range<usize>) -> Vec<Dims> {
        let starts = images.flat_map(|image| channels.clone().map(move |channel| image * self.call.channels + channel));
        let positions = starts.flat_map(|start| start * self.call.plane..(start + 1) * self.call.plane);
        positions.map(|position| unravel(position, self.call.input.shape())).collect()
    }

    fn members(&self, group: usize) -> Vec<Dims> {
        let line = group * self.call.group_size;
        let (sample, channel) = (line / self.call.channels, line % self.call.channels);
        let images =
            if self.call.options.groups.is_some() { sample..sample + 1 } else { 0..self.call.input.shape()[0] };
        self.indices(images, channel..channel + self.call.group_size)
    }

    /// The mean, rstd and the variance.
    fn statistics(&self, group: usize) -> [f64; 3] {
        let [mean, variance] = match self.call.options.statistics {
            Statistics::Saved([mean, rstd]) => return [self.at(mean, group), self.at(rstd, group), 0.0],
            Statistics::Running(pair) => pair.map(|tensor| self.at(tensor, group)),
            Statistics::Measured => {
                let values: Vec<_> =
                    self.members(group).iter().map(|index| self.inputs[self.call.input].at(index).to_f64()).collect();
                let mean = compensated_sum(values.iter().copied()) / values.len() as f64;
                [mean, compensated_sum(values.iter().map(|value| (value - mean).powi(2))) / values.len() as f64]
            }
        };
        [mean, 1.0 / (variance + self.call.options.eps).sqrt(), variance]
    }
}

pub(super) fn reference<'a>(inputs: &'a Inputs, call: Norm<'a>) -> Reference<'a> {
    let (options, dtype, count) = (call.options, call.input.dtype(), call.count() as f64);
    let (unit, of_sums) = (
        16.0 * dtype.accumulator().epsilon(),
        2.0 * sum_error(dtype.accumulator(), call.input.numel() / call.channels),
    );
    let known: Vec<_> = (0..call.statistics()).map(|_| (OnceLock::new(), OnceLock::new())).collect();
    let data = Data { inputs, call };
    Box::new(move |output, index| {
        let statistics = |group: usize| *known[group].0.get_or_init(|| data.statistics(group));
        let normal = |index: &[usize]| {
            let [mean, rstd, _] = statistics(data.group_of(index));
            (inputs[data.call.input].at(index).to_f64() - mean) * rstd
        };
        let weight = |index: &[usize]| options.weight.map_or(1.0, |weight| data.at(weight, index[1]));
        let within = |value, error: f64| Expected::within(value, error + tiny(dtype));
        let Some((grad, _)) = options.gradient else {
            let group = if output == 0 {
                data.group_of(index)
            } else {
                index.iter().fold(0, |outer, i| outer * data.call.channels / data.call.group_size + i)
            };
            let [mean, rstd, variance] = statistics(group);
            // The mean is rounded before it is subtracted, which matters as far as it is from zero.
            let (spread, unit) = (variance.sqrt(), unit * (1.0 + mean.abs() * rstd));
            return match (output, options.tracked) {
                (0, _) => {
                    let bias = options.bias.map_or(0.0, |bias| data.at(bias, index[1]));
                    let addend = options.addend.map_or(0.0, |addend| inputs[addend].at(index).to_f64());
                    let value = normal(index) * weight(index) + bias + addend;
                    within(
                        if options.has_relu && value < 0.0 { 0.0 } else { value },
                        unit * (bias.abs() + addend.abs() + weight(index).abs() * (1.0 + normal(index).abs())),
                    )
                }
                (1, _) => within(mean, 16.0 * dtype.accumulator().epsilon() * (mean.abs() + spread)),
                (3.., Some((running, momentum))) => {
                    let (old, momentum) = (data.at(running[output - 3], group), inputs[momentum].to_f64());
                    let (new, size) =
                        if output == 3 { (mean, spread) } else { (variance * count / (count - 1.0), 0.0) };
                    within(old + momentum * (new - old), unit * (old.abs() + new.abs() + size))
                }
                _ => within(rstd, unit * rstd),
            };
        };
        let grad = |index: &[usize]| inputs[grad].at(index).to_f64();
        if output > 0 {
            let members = data.indices(0..data.call.input.shape()[0], index[0]..index[0] + 1);
            let [total, size] =
                sum(members.iter().map(|index| grad(index) * if output == 1 { normal(index) } else { 1.0 }));
            return within(total, of_sums * size);
        }
        let group = data.group_of(index);
        let [offset, slope] = *known[group].1.get_or_init(|| {
            let members =
                if matches!(options.statistics, Statistics::Saved(_)) { data.members(group) } else { Vec::new() };
            [0, 1].map(|power| {
                sum(members.iter().map(|index| grad(index) * weight(index) * normal(index).powi(power) / count))
            })
        });
        let (own, rstd) = (grad(index) * weight(index), statistics(group)[1]);
        let size = own.abs() + offset[1] + normal(index).abs() * slope[1];
        within(rstd * (own - offset[0] - normal(index) * slope[0]), (unit + of_sums) * rstd * size)
    })
}
