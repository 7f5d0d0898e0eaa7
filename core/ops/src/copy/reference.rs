//! The right answers, an element at a time. They work from the arguments, and know nothing of windows.

use gemcut_runtime::{Dims, Expected, Inputs, Sample, Scalar};

use super::call::args::{ArangeArgs, CatArgs, FlipArgs, PadArgs, SelectBackwardArgs, SelectScatterArgs, Slice};
use super::call::args::{SliceBackwardArgs, SliceScatterArgs, TriangleArgs};
use super::call::cat::is_shaped;

const ZERO: Scalar = Scalar::Int(0);

fn wrapped(dim: i64, index: &[usize]) -> usize {
    dim.rem_euclid(index.len() as i64) as usize
}

pub(super) fn arange(inputs: &Inputs, index: &[usize]) -> Expected {
    let ArangeArgs { start, step, dtype, .. } = inputs.args.read();
    let distance = step * index[0] as f64;
    // Half an epsilon for the rounding of each of the start, the step, the index and the sum.
    let tolerance = dtype.accumulator().epsilon() * (start.abs() + 1.5 * distance.abs());
    match dtype.is_float() {
        true => Expected::within(start + distance, tolerance),
        false => Expected::exactly(Scalar::Int(start as i64 + step as i64 * index[0] as i64)),
    }
}

pub(super) fn cat(inputs: &Inputs, index: &[usize]) -> Scalar {
    let CatArgs { dim, tensors } = inputs.args.read();
    let dim = wrapped(dim, index);
    let mut own = Dims::from(index);
    for tensor in tensors.iter().filter(is_shaped) {
        match own[dim].checked_sub(tensor.shape()[dim]) {
            Some(rest) => own[dim] = rest,
            None => return inputs[tensor].at(&own),
        }
    }
    unreachable!("the index is within the output")
}

pub(super) fn select_scatter(inputs: &Inputs, at: &[usize]) -> Scalar {
    let SelectScatterArgs { input, src, dim, index } = inputs.args.read();
    let dim = wrapped(dim, at);
    let mut own = Dims::from(at);
    let is_selected = own.remove(dim) as i64 == index.rem_euclid(input.shape()[dim] as i64);
    if is_selected { inputs[src].at(&own) } else { inputs[input].at(at) }
}

pub(super) fn select_backward(inputs: &Inputs, at: &[usize]) -> Scalar {
    let SelectBackwardArgs { grad_output, input_sizes, dim, index } = inputs.args.read();
    let dim = wrapped(dim, at);
    let mut own = Dims::from(at);
    let is_selected = own.remove(dim) as i64 == index.rem_euclid(input_sizes[dim]);
    if is_selected { inputs[grad_output].at(&own) } else { ZERO }
}

pub(super) fn constant_pad_nd(inputs: &Inputs, index: &[usize]) -> Scalar {
    let PadArgs { input, pad, value } = inputs.args.read();
    let mut own = Dims::from(index);
    for (i, pair) in own.iter_mut().rev().zip(pad.chunks(2)) {
        *i = i.wrapping_sub(pair[0] as usize);
    }
    let is_inside = own.iter().zip(input.shape()).all(|(i, size)| i < size);
    if is_inside { inputs[input].at(&own) } else { inputs[value] }
}

pub(super) fn flip(inputs: &Inputs, index: &[usize]) -> Scalar {
    let FlipArgs { input, dims } = inputs.args.read();
    let mut own = Dims::from(index);
    for dim in dims.iter().filter_map(|dim| dim.checked_rem_euclid(index.len() as i64)) {
        own[dim as usize] = input.shape()[dim as usize] - 1 - index[dim as usize];
    }
    inputs[input].at(&own)
}

pub(super) fn slice_backward(inputs: &Inputs, index: &[usize]) -> Scalar {
    let call @ SliceBackwardArgs { grad_output, input_sizes, dim, .. } = inputs.args.read();
    from_slice(&inputs[grad_output], call.slice(), input_sizes[wrapped(dim, index)], index).unwrap_or(ZERO)
}

pub(super) fn slice_scatter(inputs: &Inputs, index: &[usize]) -> Scalar {
    let call @ SliceScatterArgs { input, src, dim, .. } = inputs.args.read();
    let size = input.shape()[wrapped(dim, index)] as i64;
    from_slice(&inputs[src], call.slice(), size, index).unwrap_or_else(|| inputs[input].at(index))
}

/// The element of `source` that lands at `index`, if one does. The dimension that is sliced has `size`.
fn from_slice(source: &Sample, slice: Slice, size: i64, index: &[usize]) -> Option<Scalar> {
    let dim = wrapped(slice.dim, index);
    let step = slice.step as usize;
    let start = slice.start.unwrap_or(0);
    let past = index[dim].checked_sub(if start < 0 { (start + size).max(0) } else { start } as usize)?;
    let mut own = Dims::from(index);
    own[dim] = past / step;
    (past % step == 0 && own[dim] < source.layout().shape()[dim]).then(|| source.at(&own))
}

/// `keeps` compares an element's diagonal with the argument.
pub(super) fn triangle(inputs: &Inputs, index: &[usize], keeps: fn(&i64, &i64) -> bool) -> Scalar {
    let TriangleArgs { input, diagonal } = inputs.args.read();
    let own = index[index.len() - 1] as i64 - index[index.len() - 2] as i64;
    if keeps(&own, &diagonal) { inputs[input].at(index) } else { ZERO }
}
