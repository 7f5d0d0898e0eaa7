//! The right answers, in f64, with bounds on their rounding. Weights are rounded to the tensors' dtype to be multiplied.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use gemcut_runtime::{DType, Expected, Inputs, Reference, TensorArg};

use super::call::{Attention, Gradient};
use crate::common::{sum_error, tiny};

/// A batch, a head and a query.
type Row = [usize; 3];

/// A key that a query sees.
struct Seen {
    key: usize,
    score: f64,
    /// How far the score may be off.
    error: f64,
    /// What dropout multiplies its weight by.
    kept: f64,
}

/// How far `value` moves when it is rounded to `dtype` to be a factor.
fn rounding(dtype: DType, value: f64) -> f64 {
    value.abs() * dtype.epsilon() / 2.0 + dtype.smallest_subnormal()
}

/// Two rows' dot product, and how far it may be off.
fn dot(inputs: &Inputs, rows: [(TensorArg<'_>, Row); 2]) -> (f64, f64) {
    let (dtype, size) = (rows[0].0.dtype(), rows[0].0.shape()[3]);
    let term = |column| {
        rows.iter().map(|&(tensor, [a, b, c])| inputs[tensor].at(&[a, b, c, column]).to_f64()).product::<f64>()
    };
    ((0..size).map(term).sum(), sum_error(dtype, size) * (0..size).map(term).map(f64::abs).sum::<f64>())
}

fn seen_by(inputs: &Inputs, call: &Attention<'_>, row @ [batch, head, query]: Row) -> Vec<Seen> {
    let see = |key: usize| {
        let bias = match call.mask.map(|mask| (mask.dtype(), inputs[mask].broadcast_at(&[batch, head, query, key]))) {
            Some((DType::Bool, 0.0) | (_, f64::NEG_INFINITY)) => return None,
            None | Some((DType::Bool, _)) => 0.0,
            Some((_, bias)) => bias,
        };
        let (product, error) = dot(inputs, [(call.query, row), (call.key, [batch, head / call.group, key])]);
        let kept = call.dropout.map_or(1.0, |dropout| {
            let seed = [0, 1].map(|word| inputs[dropout.seed].at(&[word]).to_f64() as i32 as u32);
            dropout.factor(seed, (batch * call.heads + head) * call.queries + query, key)
        });
        let error = call.scale.abs() * error + bias.abs() * call.query.dtype().accumulator().epsilon();
        Some(Seen { key, score: call.scale * product + bias, error, kept })
    };
    (0..call.keys).filter(|&key| !call.is_causal || key <= query).filter_map(see).collect()
}

/// Computes each row's value once.
fn by_row<'a, T: Send + Sync + 'a>(compute: impl Fn(Row) -> T + Sync + 'a) -> impl Fn(Row) -> Arc<T> + Sync + 'a {
    let rows = Mutex::new(HashMap::new());
    move |row| {
        let mut known = rows.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(known.entry(row).or_insert_with(|| Arc::new(compute(row))))
    }
}

/// `e^(score - largest) / total`, and how far it may be off.
fn weight(seen: &Seen, [largest, total]: [f64; 2], dtype: DType) -> (f64, f64) {
    let weight = (seen.score - largest).exp() / total;
    let error = seen.error + (2.0 * (largest - seen.score).abs() + 8.0) * dtype.accumulator().epsilon();
    (weight, if weight > 0.0 { weight * error } else { 0.0 })
}

pub(super) fn forward(inputs: &Inputs) -> Reference<'_> {
    let call = Attention::new(&inputs.args).expect("the arguments were checked");
    let dtype = call.query.dtype();
    let rows = by_row(move |row| {
        let seen = seen_by(inputs, &call, row);
        let largest = seen.iter().map(|seen| seen.score).reduce(f64::max).unwrap_or(0.0);
        let total = seen.iter().fold(0.0, |total, seen| total + (seen.score - largest).exp());
        (seen, [if total.is_nan() { total } else { largest }, total])
    });
    Box::new(move |output, index| {
        let (seen, stats) = &*rows([index[0], index[1], index[2]]);
        let weights = || seen.iter().map(|seen| (seen, weight(seen, *stats, dtype)));
        let total_error = weights().map(|(_, (_, error))| error).sum::<f64>() + sum_error(dtype, call.keys);
        if output == 1 {
            let largest_error =
                weights().filter(|(_, (weight, _))| *weight > 0.0).fold(0.0, |most, (seen, _)| seen.error.max(most));
            let errors = [largest_error, stats[1] * (total_error + largest_error)];
            return Expected::within(stats[index[3]], errors[index[3]] + tiny(dtype));
        }
        let (mut sum, mut error) = (0.0, tiny(dtype));
        for (seen, (weight, weight_error)) in weights() {
            let value = inputs[call.value].at(&[index[0], index[1] / call.group, seen.key, index[3]]).to_f64();
            sum += weight * seen.kept * value;
            let relative = weight_error + weight * (total_error + sum_error(dtype, call.keys));
            error += (relative * seen.kept + rounding(dtype, weight * seen.kept)) * value.abs();
        }
        Expected::within(sum, error)
    })
}

pub(super) fn backward(inputs: &Inputs) -> Reference<'_> {
    let Gradient { call, grad_out, out, stats } = Gradient::new(&inputs.args).expect("the arguments were checked");
    let dtype = call.query.dtype();
    // For each key that a row sees, the gradient of its score and its weight after dropout, each with its error.
    let rows = by_row(move |row @ [batch, head, query]: Row| {
        let stats = [0, 1].map(|column| inputs[stats].at(&[batch, head, query, column]).to_f64());
        let (row_dot, row_error) = dot(inputs, [(out, row), (grad_out, row)]);
        // The two statistics may be folded into one exponent.
        let folding = 2.0 * (stats[0].abs() + stats[1].ln().abs()) * dtype.accumulator().epsilon();
        let factors = |seen: Seen| {
            let (weight, weight_error) = weight(&seen, stats, dtype);
            let weight_error = weight_error + weight * folding;
            let (product, error) = dot(inputs, [(grad_out, row), (call.value, [batch, head / call.group, seen.key])]);
            let (difference, error) = (seen.kept * product - row_dot, seen.kept * error + row_error);
            let slope = (weight * difference, weight * error + weight_error * difference.abs());
            (seen.key, [slope, (weight * seen.kept, weight_error * seen.kept)])
        };
        seen_by(inputs, &call, row).into_iter().map(factors).collect::<HashMap<_, _>>()
    });
    Box::new(move |output, index| {
        let [batch, head, line, column] = [0, 1, 2, 3].map(|dim| index[dim]);
        let pairs: Vec<(Row, usize)> = match output {
            0 => (0..call.keys).map(|key| ([batch, head, line], key)).collect(),
            _ => (0..call.group * call.queries)
                .map(|row| ([batch, head * call.group + row % call.group, row / call.group], line))
                .collect(),
        };
        let (mut sum, mut error) = (0.0, 0.0);
        for &(row @ [_, head, query], key) in &pairs {
            let Some((factor, factor_error)) = rows(row).get(&key).map(|factors| factors[output / 2]) else { continue };
            let (tensor, [head, line]) =
                [(call.key, [head / call.group, key]), (call.query, [head, query]), (grad_out, [head, query])][output];
            let other = inputs[tensor].at(&[batch, head, line, column]).to_f64();
            sum += factor * other;
            error +=
                (factor_error + rounding(dtype, factor) + factor.abs() * sum_error(dtype, pairs.len())) * other.abs();
        }
        let scale = if output == 2 { 1.0 } else { call.scale };
        Expected::within(scale * sum, scale.abs() * error + tiny(dtype))
    })
}
