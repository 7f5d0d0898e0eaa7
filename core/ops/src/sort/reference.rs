//! Each line, sorted stably by the standard library.

use std::cmp::Ordering;

use gemcut_runtime::{Expected, Inputs, Reference, Scalar};

use super::call::Selection;
use crate::common::lines::by_line;

/// NaN is the largest, and the zeros are equal.
fn compare(a: Scalar, b: Scalar) -> Ordering {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => a.cmp(&b),
        _ => a.to_f64().partial_cmp(&b.to_f64()).unwrap_or(a.to_f64().is_nan().cmp(&b.to_f64().is_nan())),
    }
}

pub(super) fn selection<'a>(op: &str, inputs: &'a Inputs) -> Reference<'a> {
    let Selection { input, dim, kept, descending } =
        Selection::new(op, &inputs.args).expect("the arguments were checked");
    let sorted = by_line(&inputs[input], dim, move |line| {
        let mut pairs: Vec<_> = line.into_iter().zip(0..).map(|(value, i)| [value, Scalar::Int(i)]).collect();
        pairs.sort_by(|a, b| if descending { compare(b[0], a[0]) } else { compare(a[0], b[0]) });
        pairs[..kept].to_vec()
    });
    Box::new(move |output, index| Expected::exactly(sorted(index)[output]))
}
