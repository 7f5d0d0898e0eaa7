//! The right answers, in f64. Each is a sum over the terms of the convolution that is not transposed.

use gemcut_runtime::{Dims, Expected, Inputs, Reference, TensorArg};

use super::call::{Axis, Convolution, Gradient};
use crate::common::{sum_error, tiny};

/// The three tensors that a term links.
const SOURCE: usize = 0;
const RESULT: usize = 1;
const WEIGHT: usize = 2;

/// Every index of `shape`, in row-major order.
fn indices(shape: &[usize]) -> impl Iterator<Item = Dims> {
    (0..shape.iter().product()).map(move |mut number: usize| {
        let mut index = Dims::from_elem(0, shape.len());
        for (at, &size) in index.iter_mut().zip(shape).rev() {
            (*at, number) = (number % size, number / size);
        }
        index
    })
}

/// The index in each of the three tensors, for every term in which the one called `known` is at `index`.
fn terms(call: &Convolution<'_>, known: usize, index: &[usize]) -> Vec<[Dims; 3]> {
    let (source, result) =
        if call.transposed { (&call.shape[..], call.input.shape()) } else { (call.input.shape(), &call.shape[..]) };
    let (weight, filters) = (call.weight.shape(), call.weight.shape()[0] / call.groups);
    let link = |image: usize, at_weight: Dims, positions: Option<Dims>| {
        let positions = positions.filter(|positions| positions.iter().zip(&result[2..]).all(|(at, size)| at < size))?;
        let mut at_source = Dims::from_slice(&[image, at_weight[0] / filters * weight[1] + at_weight[1]]);
        for (dim, axis) in call.axes.iter().enumerate() {
            let place = (positions[dim] * axis.stride + at_weight[2 + dim] * axis.dilation).checked_sub(axis.padding);
            at_source.push(place.filter(|&place| place < source[2 + dim])?);
        }
        Some([at_source, [image, at_weight[0]].into_iter().chain(positions).collect(), at_weight])
    };
    let joined = |first: [usize; 2], rest: &[usize]| first.iter().chain(rest).copied().collect::<Dims>();
    match known {
        RESULT => indices(&weight[1..])
            .filter_map(|at| link(index[0], joined([index[1], at[0]], &at[1..]), Some(index[2..].into())))
            .collect(),
        WEIGHT => indices(&[&result[..1], &result[2..]].concat())
            .filter_map(|at| link(at[0], index.into(), Some(at[1..].into())))
            .collect(),
        _ => indices(&[&[filters], &weight[2..]].concat())
            .filter_map(|at| {
                let position = |(dim, axis): (usize, &Axis)| {
                    let travel = (index[2 + dim] + axis.padding).checked_sub(at[1 + dim] * axis.dilation)?;
                    travel.is_multiple_of(axis.stride).then_some(travel / axis.stride)
                };
                let filter = [index[1] / weight[1] * filters + at[0], index[1] % weight[1]];
                link(index[0], joined(filter, &at[1..]), call.axes.iter().enumerate().map(position).collect())
            })
            .collect(),
    }
}

fn sum(call: &Convolution<'_>, terms: Vec<f64>) -> Expected {
    let (dtype, size) = (call.input.dtype(), terms.iter().map(|term| term.abs()).sum::<f64>());
    Expected::within(terms.iter().sum(), sum_error(dtype, terms.len()) * size + tiny(dtype))
}

/// The products of two of the tensors, each with its role, that make up the element `index` of the third.
fn products(
    inputs: &Inputs,
    call: &Convolution<'_>,
    factors: [(TensorArg<'_>, usize); 2],
    index: &[usize],
) -> Vec<f64> {
    let product =
        |term: &[Dims; 3]| factors.iter().map(|&(tensor, role)| inputs[tensor].at(&term[role]).to_f64()).product();
    terms(call, SOURCE + RESULT + WEIGHT - factors[0].1 - factors[1].1, index).iter().map(product).collect()
}

/// The roles of the input and of the output.
fn roles(call: &Convolution<'_>) -> [usize; 2] {
    if call.transposed { [RESULT, SOURCE] } else { [SOURCE, RESULT] }
}

pub(super) fn forward(inputs: &Inputs) -> Reference<'_> {
    let call = Convolution::new(&inputs.args).expect("the arguments were checked");
    Box::new(move |_, index| {
        let mut terms = products(inputs, &call, [(call.input, roles(&call)[0]), (call.weight, WEIGHT)], index);
        terms.extend(call.bias.map(|bias| inputs[bias].at(&index[1..2]).to_f64()));
        sum(&call, terms)
    })
}

pub(super) fn backward(inputs: &Inputs) -> Reference<'_> {
    let Gradient { call, grad_output, .. } = Gradient::new(&inputs.args).expect("the arguments were checked");
    Box::new(move |output, index| {
        let [input, grad] = [(call.input, roles(&call)[0]), (grad_output, roles(&call)[1])];
        let of_filter = |at: Dims| inputs[grad_output].at(&[&[at[0], index[0]], &at[1..]].concat()).to_f64();
        let terms = match output {
            0 => products(inputs, &call, [grad, (call.weight, WEIGHT)], index),
            1 => products(inputs, &call, [grad, input], index),
            _ => indices(&[&call.shape[..1], &call.shape[2..]].concat()).map(of_filter).collect(),
        };
        sum(&call, terms)
    })
}
