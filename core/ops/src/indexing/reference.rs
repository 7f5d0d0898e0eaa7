//! The right answers of a [`Selection`], by coordinates rather than by strides.

use std::collections::HashMap;
use std::sync::OnceLock;

use gemcut_runtime::{Dims, Expected, Inputs, Layout, Reference, Sample, Scalar};

use super::call::selection::{Selection, Write};
use super::scatter::CAPACITY;
use crate::common::unravel;

/// The element of `tensor` that broadcasts to `position`.
fn element(tensor: &Sample, position: &[usize]) -> Scalar {
    let missing = tensor.layout().rank().saturating_sub(position.len());
    tensor.broadcast(&std::iter::repeat_n(0, missing).chain(position.iter().copied()).collect::<Dims>())
}

fn integer(value: Scalar) -> i64 {
    if let Scalar::Int(value) = value { value } else { value.to_f64() as i64 }
}

/// The slot that `position` chooses, and its coordinates in a table of `shape`.
fn locate(inputs: &Inputs, selection: &Selection<'_>, shape: &[usize], position: &[usize]) -> (usize, Dims) {
    let slot = selection.subscripts.iter().fold(0, |slot, subscript| {
        let indices = inputs.tensor(subscript.position).expect("a subscript is a tensor");
        let index = integer(element(indices, &position[..selection.index_end]));
        slot * subscript.size + index.rem_euclid(subscript.size as i64) as usize
    });
    let mut coordinates = Dims::from_elem(0, shape.len());
    let digits = unravel(slot, &selection.chosen.iter().map(|&dim| shape[dim]).collect::<Dims>());
    selection.chosen.iter().zip(digits).for_each(|(&dim, digit)| coordinates[dim] = digit);
    selection.kept.iter().zip(position).for_each(|(kept, &at)| kept.iter().for_each(|&dim| coordinates[dim] = at));
    (slot, coordinates)
}

pub(super) fn read<'a>(inputs: &'a Inputs, selection: Selection<'a>) -> Reference<'a> {
    let table = &inputs[selection.input];
    Box::new(move |_, position| {
        Expected::exactly(table.at(&locate(inputs, &selection, table.layout().shape(), position).1))
    })
}

pub(super) fn written<'a>(inputs: &'a Inputs, selection: Selection<'a>, write: Write, out: &Layout) -> Reference<'a> {
    let (dtype, shape) = (out.dtype(), Dims::from_slice(out.shape()));
    // The kept dimensions that no tensor of indices has, which the search leaves out: each here and in the table.
    let index_ranks = selection.subscripts.iter().map(|subscript| inputs.args.tensor(subscript.position).rank());
    let indexed = selection.index_end.saturating_sub(index_ranks.max().unwrap_or(0))..selection.index_end;
    let columns: Vec<_> = (0..selection.shape.len())
        .filter(|dim| !indexed.contains(dim))
        .filter_map(|dim| Some((dim, selection.kept[dim]?)))
        .collect();
    let mut searched = selection.shape.clone();
    columns.iter().for_each(|&(dim, _)| searched[dim] = 1);
    let list: usize =
        selection.shape.iter().zip(&selection.kept).filter(|dim| dim.1.is_none()).map(|dim| dim.0).product();
    let writers = OnceLock::new();

    Box::new(move |_, coordinates| {
        let writers = writers.get_or_init(|| {
            let mut writers = HashMap::<Dims, Vec<usize>>::new();
            for number in 0..searched.iter().product() {
                let (slot, coordinates) = locate(inputs, &selection, &shape, &unravel(number, &searched));
                writers.entry(coordinates).or_default().extend((Some(slot) != write.skipped).then_some(number));
            }
            writers
        });
        let mut key = Dims::from_slice(coordinates);
        columns.iter().for_each(|&(_, dim)| key[dim] = 0);
        let numbers = writers.get(&key).map_or(&[][..], Vec::as_slice);
        let mut terms = numbers.iter().map(|&number| {
            let mut position = unravel(number, &searched);
            columns.iter().for_each(|&(own, dim)| position[own] = coordinates[dim]);
            let source = selection.source_tensor().map(|source| element(&inputs[source], &position));
            source
                .or(selection.source_number().map(|number| inputs[number]))
                .expect("the source is a tensor or a number")
        });
        let start = if write.from_zeros { Scalar::Int(0) } else { inputs[selection.input].at(coordinates) };
        if !write.adds || numbers.is_empty() {
            return Expected::exactly(dtype.round(terms.next_back().unwrap_or(start)));
        }
        let alpha = dtype.accumulator().round(write.alpha.map_or(Scalar::Int(1), |alpha| inputs[alpha]));
        if !dtype.is_float() {
            let add = |sum: i64, term| sum.wrapping_add(integer(alpha).wrapping_mul(integer(term)));
            return Expected::exactly(Scalar::Int(terms.fold(integer(start), add)));
        }
        let terms = terms.map(|term| alpha.to_f64() * term.to_f64());
        let (sum, size) =
            terms.fold((start.to_f64(), start.to_f64().abs()), |(sum, size), term| (sum + term, size + term.abs()));
        // Half an epsilon for each sum and for the products, here and in this reference; and a long list's sums may
        // be stored in between.
        let stored = (list.div_ceil(CAPACITY).min(numbers.len()) - 1) as f64 * dtype.epsilon() / 2.0;
        let roundings = (numbers.len() + 1) as f64 * (dtype.accumulator().epsilon() + f64::EPSILON) / 2.0;
        Expected::within(sum, (roundings + stored) * size)
    })
}
