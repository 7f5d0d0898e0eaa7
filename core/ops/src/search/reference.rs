//! The right answers, by reading every entry.

use std::cmp::Ordering;

use gemcut_runtime::{Dims, Expected, Inputs, Reference, Scalar};

use super::call::{Answer, NonzeroArgs, Search};
use crate::common::values::operand_at;

/// Each index of `shape`, in row-major order.
fn indices(shape: &[usize]) -> impl Iterator<Item = Dims> {
    (0..shape.iter().product()).map(move |mut position: usize| {
        let mut index = Dims::from_slice(shape);
        for digit in index.iter_mut().rev() {
            (*digit, position) = (position % *digit, position / *digit);
        }
        index
    })
}

fn compare(a: Scalar, b: Scalar) -> Option<Ordering> {
    if let (Scalar::Int(a), Scalar::Int(b)) = (a, b) { Some(a.cmp(&b)) } else { a.to_f64().partial_cmp(&b.to_f64()) }
}

pub(super) fn search<'a>(inputs: &'a Inputs, search: Search<'a>) -> Reference<'a> {
    let Search { lists, length, values, shape, per_list, promoted, answer, .. } = search;
    let entries: Vec<_> = indices(lists.shape()).map(|index| promoted.round(inputs[lists].at(&index))).collect();
    Box::new(move |_, index| {
        let value = promoted.round(operand_at(inputs, values, index));
        let position = index.iter().zip(shape).fold(0, |flat, (i, size)| flat * size + i);
        let list = &entries[position / per_list * length..][..length];
        let count = |wanted| list.iter().filter(|&&entry| compare(entry, value) == Some(wanted)).count();
        Expected::exactly(Scalar::Int(match answer {
            Answer::Present => (count(Ordering::Equal) > 0).into(),
            Answer::Absent => (count(Ordering::Equal) == 0).into(),
            _ if value.to_f64().is_nan() => length as i64,
            Answer::LowerBound => count(Ordering::Less) as i64,
            Answer::UpperBound => (count(Ordering::Less) + count(Ordering::Equal)) as i64,
        }))
    })
}

pub(super) fn nonzero(inputs: &Inputs) -> Reference<'_> {
    let NonzeroArgs { input, fill_value, .. } = inputs.args.read();
    let found: Vec<_> = indices(input.shape()).filter(|index| inputs[input].at(index).to_f64() != 0.0).collect();
    Box::new(move |_, index| {
        Expected::exactly(Scalar::Int(found.get(index[0]).map_or(fill_value, |found| found[index[1]] as i64)))
    })
}
