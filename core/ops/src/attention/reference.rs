//! The right answer, in f64, with a bound on its rounding.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use gemcut_runtime::{DType, Expected, Inputs, Reference};

use super::call::Attention;
use crate::common::tiny;

/// A key that a query sees.
struct Seen {
    key: usize,
    probability: f64,
    /// How far the probability may be off, in epsilons of itself.
    error: f64,
}

fn softmax(inputs: &Inputs, call: &Attention<'_>, [batch, head, row]: [usize; 3]) -> Vec<Seen> {
    let score = |key: usize| {
        let bias = match call.mask.map(|mask| (mask.dtype(), inputs[mask].broadcast_at(&[batch, head, row, key]))) {
            Some((DType::Bool, 0.0) | (_, f64::NEG_INFINITY)) => return None,
            None | Some((DType::Bool, _)) => 0.0,
            Some((_, bias)) => bias,
        };
        let terms = (0..call.key_size).map(|column| {
            let query = inputs[call.query].at(&[batch, head, row, column]).to_f64();
            call.scale * query * inputs[call.key].at(&[batch, head / call.group, key, column]).to_f64()
        });
        let error = (4.0 + (call.key_size as f64).sqrt()) * terms.clone().map(f64::abs).sum::<f64>() + bias.abs();
        Some((key, terms.sum::<f64>() + bias, error))
    };
    let scores: Vec<_> = (0..call.keys).filter(|&key| !call.is_causal || key <= row).filter_map(score).collect();
    let largest = scores.iter().map(|score| score.1).fold(f64::NEG_INFINITY, f64::max);
    let total: f64 = scores.iter().map(|score| (score.1 - largest).exp()).sum();
    let seen = |(key, score, error): (usize, f64, f64)| Seen {
        key,
        probability: (score - largest).exp() / total,
        error: error + 2.0 * (largest - score) + 8.0 + (call.keys as f64).sqrt(),
    };
    scores.into_iter().map(seen).collect()
}

pub(super) fn attention(inputs: &Inputs) -> Reference<'_> {
    let call = Attention::new(&inputs.args).expect("the arguments were checked");
    let dtype = call.query.dtype();
    let rows = Mutex::new(HashMap::new());
    Box::new(move |_, index| {
        let row @ [batch, head, _] = [index[0], index[1], index[2]];
        let mut known = rows.lock().unwrap_or_else(PoisonError::into_inner);
        let seen = Arc::clone(known.entry(row).or_insert_with(|| Arc::new(softmax(inputs, &call, row))));
        drop(known);
        let value = |seen: &Seen| inputs[call.value].at(&[batch, head / call.group, seen.key, index[3]]).to_f64();
        let sum = seen.iter().fold(0.0, |sum, seen| sum + seen.probability * value(seen));
        let weighted = seen.iter().filter(|seen| seen.probability > 0.0);
        let error: f64 = weighted.map(|seen| seen.probability * seen.error * (value(seen).abs() + sum.abs())).sum();
        Expected::within(sum, error * dtype.accumulator().epsilon() + tiny(dtype))
    })
}
