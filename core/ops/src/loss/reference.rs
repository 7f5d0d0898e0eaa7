//! The right answers, in f64.

use gemcut_runtime::{Expected, Inputs, Reference, Scalar};

use super::call::{BackwardArgs, ForwardArgs, Loss, Reduction};

/// The class of `row` and its weight, unless it is ignored.
fn class_of(inputs: &Inputs, args: ForwardArgs<'_>, row: usize) -> Option<(usize, f64)> {
    let Scalar::Int(class) = inputs[args.target].broadcast(&[row]) else { unreachable!("targets are integers") };
    let weight = || args.weight.map_or(1.0, |weight| inputs[weight].broadcast_at(&[class as usize]));
    (class != args.ignore_index).then(|| (class as usize, weight()))
}

pub(super) fn forward(inputs: &Inputs) -> Reference<'_> {
    let args: ForwardArgs<'_> = inputs.args.read();
    let loss = Loss::new(args).expect("the arguments were checked");
    let epsilon = loss.dtype.accumulator().epsilon();
    let term = move |row| {
        class_of(inputs, args, row)
            .map(|(class, weight)| [-weight * inputs[args.input].broadcast_at(&[row, class]), weight])
    };
    Box::new(move |output, index| {
        if loss.reduction == Reduction::None {
            let value = index.first().and_then(|&row| term(row)).map_or(0.0, |term| term[0]);
            return Expected::within(value, epsilon / 2.0 * value.abs());
        }
        // Each sum with its bound. Its roundings are of either sign, so they grow as the root of their number.
        let [(sum, sum_error), (total, total_error)] = [0, 1].map(|which| {
            let terms = (0..loss.rows).filter_map(term).map(|term| term[which]);
            let (sum, size) = terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
            (sum, (1.0 + (loss.rows as f64).sqrt() / 2.0) * epsilon * size)
        });
        match (output, loss.reduction) {
            (1, _) => Expected::within(total, total_error),
            (_, Reduction::Mean) => {
                Expected::within(sum / total, (sum_error + (sum / total).abs() * total_error) / total.abs())
            }
            _ => Expected::within(sum, sum_error),
        }
    })
}

pub(super) fn backward(inputs: &Inputs) -> Reference<'_> {
    let args: BackwardArgs<'_> = inputs.args.read();
    let loss = Loss::new(args.forward()).expect("the arguments were checked");
    let total = if loss.reduction == Reduction::Mean { inputs[args.total_weight].broadcast_at(&[]) } else { 1.0 };
    Box::new(move |_, index| {
        let row = if index.len() == 2 { index[0] } else { 0 };
        match class_of(inputs, args.forward(), row).filter(|(class, _)| index.last() == Some(class)) {
            Some((_, weight)) => {
                let value = -inputs[args.grad_output].broadcast_at(&[row]) / total * weight;
                Expected::within(value, loss.dtype.accumulator().epsilon() * value.abs())
            }
            None => Expected::exactly(Scalar::Float(0.0)),
        }
    })
}
