//! Each result computed plainly in f64, with a bound on what rounding may add.

use std::ops::Range;
use std::sync::OnceLock;

use gemcut_runtime::{Dims, Expected, Inputs, Reference, TensorArg};

use super::call::Call;
use super::call::norm::{Norm, NormKind};
use super::call::norm_backward::NormBackward;
use super::call::softmax::{Softmax, SoftmaxBackward};
use super::pass::Formula;
use crate::common::{compensated_sum, tiny};

/// The roundings that a sum over a row may gather, in epsilons of the sum of its terms' sizes.
const SUM_EPSILONS: f64 = 16.0;

pub(super) fn of<'a>(call: Call<'a>, inputs: &'a Inputs) -> Reference<'a> {
    match call {
        Call::Softmax(call) => softmax(call, inputs),
        Call::SoftmaxBackward(call) => softmax_backward(call, inputs),
        Call::Norm(call) => match call.kind {
            NormKind::Layer { bias, .. } => layer_norm(call, bias, inputs),
            NormKind::Rms => rms_norm(call, None, inputs),
            NormKind::AddRms { residual } => rms_norm(call, Some(residual), inputs),
        },
        Call::NormBackward(call) => norm_backward(call, inputs),
    }
}

/// Reads `arg` at an index of the input, or gives `absent` if it was left out.
fn reader<'a>(inputs: &'a Inputs, arg: Option<TensorArg<'a>>, absent: f64) -> impl Fn(&[usize]) -> f64 + Copy + Sync {
    let tensor = arg.map(|arg| &inputs[arg]);
    move |index| tensor.map_or(absent, |tensor| tensor.broadcast_at(index))
}

fn softmax<'a>(call: Softmax<'a>, inputs: &'a Inputs) -> Reference<'a> {
    let (formula, layout) = (call.formula, call.input.layout);
    let x = reader(inputs, Some(call.input), 0.0);
    let rows = Rows::new(layout.shape(), call.dims);
    let epsilon = layout.dtype().accumulator().epsilon();
    Box::new(move |_, index| {
        let [peak, total, masked] = rows.cached(index, || {
            let peak = rows.terms(index, x).fold(f64::NEG_INFINITY, f64::max);
            let masked = rows.terms(index, x).all(|x| x == f64::NEG_INFINITY);
            [peak, rows.sum(index, |index| (x(index) - peak).exp())[0], f64::from(masked)]
        });
        let below = x(index) - peak;
        // The rounding of an exponent is a relative error in its exponential.
        let error = epsilon * (SUM_EPSILONS + 2.0 * below.abs().min(f64::MAX / 4.0));
        match formula {
            Formula::SafeSoftmax if masked == 1.0 => Expected::exactly(0.0.into()),
            Formula::LogSoftmax => Expected::within(below - total.ln(), error),
            _ => Expected::within(below.exp() / total, error * below.exp() / total + tiny(layout.dtype())),
        }
    })
}

fn softmax_backward<'a>(call: SoftmaxBackward<'a>, inputs: &'a Inputs) -> Reference<'a> {
    let log = call.formula == Formula::LogSoftmaxBackward;
    let [grad, output] = [call.grad, call.output].map(|arg| reader(inputs, Some(arg), 0.0));
    let rows = Rows::new(call.output.layout.shape(), call.dims);
    let epsilon = call.output.dtype().accumulator().epsilon();
    let tiny = tiny(call.output.dtype());
    Box::new(move |_, index| {
        let [total, size] =
            rows.cached(index, || rows.sum(index, |at| if log { grad(at) } else { grad(at) * output(at) }));
        let (g, y) = (grad(index), output(index));
        let (value, epsilons) = match log {
            true => (g - y.exp() * total, g.abs() + (SUM_EPSILONS + 2.0 * y.abs().min(1e4)) * y.exp() * size),
            false => (y * (g - total), y.abs() * (2.0 * g.abs() + SUM_EPSILONS * size)),
        };
        Expected::within(value, epsilon * epsilons + tiny * (1.0 + size))
    })
}

fn layer_norm<'a>(call: Norm<'a>, bias: Option<TensorArg<'a>>, inputs: &'a Inputs) -> Reference<'a> {
    let (layout, eps) = (call.rows.input.layout, call.eps);
    let x = reader(inputs, Some(call.rows.input), 0.0);
    let weight = reader(inputs, call.weight, 1.0);
    let bias = reader(inputs, bias, 0.0);
    let rows = Rows::new(layout.shape(), call.rows.dims());
    let epsilon = layout.dtype().accumulator().epsilon();
    Box::new(move |output, index| {
        if output == 1 && rows.width() == 0.0 {
            return Expected::exactly(0.0.into());
        }
        // The mean is in two parts, since f64 alone could not judge an f64 row that is far from zero.
        let [centre, rest, spread, root] = rows.cached(index, || {
            let centre = rows.mean(index, x)[0];
            let rest = rows.mean(index, |at| x(at) - centre)[0];
            let root = |eps| root_mean_square(rows.terms(index, |at| x(at) - centre - rest), eps);
            [centre, rest, root(0.0), root(eps)]
        });
        let (rstd, relative) = (1.0 / root, SUM_EPSILONS * epsilon);
        let mean_error = relative * (spread + epsilon * centre.abs());
        match output {
            0 => {
                let normal = (x(index) - centre - rest) * rstd;
                let error =
                    (relative * normal.abs() + mean_error * rstd) * weight(index).abs() + epsilon * bias(index).abs();
                Expected::within(normal * weight(index) + bias(index), error + tiny(layout.dtype()))
            }
            1 => Expected::within(centre + rest, mean_error + epsilon * centre.abs() + tiny(layout.dtype())),
            _ => Expected::within(rstd, relative * rstd),
        }
    })
}

fn rms_norm<'a>(call: Norm<'a>, residual: Option<TensorArg<'a>>, inputs: &'a Inputs) -> Reference<'a> {
    let (layout, eps) = (call.rows.input.layout, call.eps);
    let adds = residual.is_some();
    let input = reader(inputs, Some(call.rows.input), 0.0);
    let residual = reader(inputs, residual, -0.0);
    let weight = reader(inputs, call.weight, 1.0);
    let x = move |index: &[usize]| layout.dtype().round((input(index) + residual(index)).into()).to_f64();
    let rows = Rows::new(layout.shape(), call.rows.dims());
    let relative = SUM_EPSILONS * layout.dtype().accumulator().epsilon();
    Box::new(move |output, index| {
        let [rstd] = rows.cached(index, || [1.0 / root_mean_square(rows.terms(index, x), eps)]);
        let value = match output {
            0 => x(index) * rstd * weight(index),
            _ if adds => return Expected::exactly(x(index).into()),
            _ => rstd,
        };
        Expected::within(value, relative * value.abs() + tiny(layout.dtype()))
    })
}

fn norm_backward<'a>(call: NormBackward<'a>, inputs: &'a Inputs) -> Reference<'a> {
    let [grad, x] = [call.grad, call.rows.input].map(|arg| reader(inputs, Some(arg), 0.0));
    let [mean, saved_rstd, grad_sum] = [call.mean, call.rstd, call.grad_sum].map(|arg| reader(inputs, arg, 0.0));
    let weight = reader(inputs, call.weight, 1.0);
    let (shape, dtype) = (call.grad.layout.shape(), call.grad.dtype());
    let axis = call.rows.axis;
    let scales = Rows::new(shape, call.rows.dims());
    let rows = Rows::new(shape, call.rows.dims());
    let batch = Rows::<0>::new(shape, 0..axis);
    let relative = SUM_EPSILONS * dtype.accumulator().epsilon();
    Box::new(move |output, index| {
        let found = |index: &[usize]| [1.0 / root_mean_square(scales.terms(index, x), call.eps)];
        let rstd = |index: &[usize]| {
            if call.rstd.is_none() { scales.cached(index, || found(index))[0] } else { saved_rstd(index) }
        };
        let normal = |index: &[usize]| (x(index) - mean(index)) * rstd(index);
        if output > 0 {
            let index: Dims = std::iter::repeat_n(0, axis).chain(index.iter().copied()).collect();
            let [sum, size] = batch.sum(&index, |at| if output == 1 { grad(at) * normal(at) } else { grad(at) });
            return Expected::within(sum, relative * size + tiny(dtype));
        }
        let g = |index: &[usize]| grad(index) * weight(index);
        let [level, level_size, slope, slope_size] = rows.cached(index, || {
            let level = if call.mean.is_none() { [0.0; 2] } else { rows.mean(index, g) };
            let slope = rows.mean(index, |at| g(at) * normal(at));
            [level[0], level[1], slope[0], slope[1]]
        });
        let value = (g(index) - level - normal(index) * slope) * rstd(index) + grad_sum(index);
        let size = (g(index).abs() + level_size + normal(index).abs() * slope_size) * rstd(index).abs();
        Expected::within(value, relative * size + relative / SUM_EPSILONS * grad_sum(index).abs() + tiny(dtype))
    })
}

/// The root of the mean of the squares of `terms` and of `eps`, which neither overflows nor underflows on the way.
fn root_mean_square(terms: impl Iterator<Item = f64>, eps: f64) -> f64 {
    let terms: Vec<_> = terms.collect();
    let largest = terms.iter().fold(eps.sqrt(), |largest, term| largest.max(term.abs()));
    let scale = if largest.is_normal() { largest } else { 1.0 };
    let squares = compensated_sum(terms.iter().map(|term| (term / scale).powi(2)));
    (squares / terms.len() as f64 + eps / scale / scale).sqrt() * scale
}

/// The rows of a shape, each of which spans `dims`, and `N` numbers for each that are found when first needed.
struct Rows<'a, const N: usize> {
    shape: &'a [usize],
    dims: Range<usize>,
    known: Vec<OnceLock<[f64; N]>>,
}

impl<'a, const N: usize> Rows<'a, N> {
    fn new(shape: &'a [usize], dims: Range<usize>) -> Self {
        let count = shape[..dims.start].iter().chain(&shape[dims.end..]).product();
        Self { shape, dims, known: vec![OnceLock::new(); count] }
    }

    fn width(&self) -> f64 {
        self.shape[self.dims.clone()].iter().product::<usize>() as f64
    }

    /// The numbers of the row through `index`.
    fn cached(&self, index: &[usize], find: impl FnOnce() -> [f64; N]) -> [f64; N] {
        let outside = (0..self.shape.len()).filter(|dim| !self.dims.contains(dim));
        *self.known[outside.fold(0, |row, dim| row * self.shape[dim] + index[dim])].get_or_init(find)
    }

    /// `term` at each index of the row through `index`.
    fn terms(&self, index: &[usize], term: impl Fn(&[usize]) -> f64) -> impl Iterator<Item = f64> {
        let mut index = Dims::from_slice(index);
        (0..self.width() as usize).map(move |mut rest| {
            for dim in self.dims.clone() {
                index[dim] = rest % self.shape[dim];
                rest /= self.shape[dim];
            }
            term(&index)
        })
    }

    /// The compensated sum of the terms, and the sum of their magnitudes.
    fn sum(&self, index: &[usize], term: impl Fn(&[usize]) -> f64) -> [f64; 2] {
        let mut size = 0.0;
        let sum = compensated_sum(self.terms(index, term).inspect(|term| size += term.abs()));
        [sum, size]
    }

    /// As [`Self::sum`], over the width.
    fn mean(&self, index: &[usize], term: impl Fn(&[usize]) -> f64) -> [f64; 2] {
        self.sum(index, term).map(|sum| sum / self.width())
    }
}
