//! The right answers, a plane at a time.

use std::sync::OnceLock;

use gemcut_runtime::{Expected, Inputs, Reference, Scalar, TensorArg};

use super::call::Spatial;
use super::table::Rule;
use crate::common::{sum_error, tiny, unravel};

/// For each element of one plane of the outputs, the right value of each.
fn solve(inputs: &Inputs, call: &Spatial<'_>, plane: usize) -> Vec<[Expected; 2]> {
    let ([read, written], dtype) = (call.planes(), call.input.dtype());
    let plane_of = |tensor: TensorArg<'_>| -> Vec<Scalar> {
        (plane * read..(plane + 1) * read).map(|at| inputs[tensor].at(&unravel(at, tensor.shape()))).collect()
    };
    let source = plane_of(call.source());
    let values: Vec<_> = source.iter().map(|value| value.to_f64()).collect();
    if call.grad.is_none() && (call.rule.moves() || call.rule.is_max()) {
        let mut chosen = vec![None; written];
        call.choose(&mut chosen, |new, old| values[new] > values[old] || values[new].is_nan());
        let both = |place: usize| [source[place], Scalar::Int(place as i64)];
        let answer = |place: Option<usize>| {
            place.map_or([f64::NEG_INFINITY.into(), Scalar::Int(-1)], both).map(Expected::exactly)
        };
        return chosen.into_iter().map(answer).collect();
    }
    let indices: Vec<_> = call.indices.into_iter().flat_map(plane_of).map(|index| index.to_f64() as i64).collect();
    let total = |term: &dyn Fn(f64, f64) -> f64| {
        let mut sums = vec![0.0; written];
        call.add_up(&values, &indices, &mut sums, term);
        sums
    };
    // A filter's weight is within a few epsilons of 1, however small it is.
    let is_filter = matches!(call.rule, Rule::Linear | Rule::Cubic | Rule::LinearAntialiased | Rule::CubicAntialiased);
    let sizes = total(&|weight, value| value.abs() * if is_filter { weight.abs().max(0.25) } else { weight.abs() });
    let terms = total(&|_, _| 1.0);
    let error = |at: usize| (sum_error(dtype.accumulator(), terms[at] as usize) * 2.0) * sizes[at] + tiny(dtype);
    total(&|weight, value| weight * value)
        .into_iter()
        .enumerate()
        .map(|(at, sum)| [Expected::within(sum, error(at)); 2])
        .collect()
}

pub(super) fn reference<'a>(inputs: &'a Inputs, call: Spatial<'a>) -> Reference<'a> {
    let planes: Vec<_> = (0..call.leading().iter().product()).map(|_| OnceLock::new()).collect();
    let out = call.outputs().expect("the arguments were checked").swap_remove(0);
    Box::new(move |output, index| {
        let (position, written) =
            (index.iter().zip(out.shape()).fold(0, |outer, (i, size)| outer * size + i), call.planes()[1]);
        planes[position / written].get_or_init(|| solve(inputs, &call, position / written))[position % written][output]
    })
}
