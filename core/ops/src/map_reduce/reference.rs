//! The right answers, a row at a time. The bound suits formulas such as the cases', whose values are of the order of 1.

use std::sync::OnceLock;

use gemcut_expression::{Strips, from_bits, to_bits};
use gemcut_runtime::{DType, Expected, Inputs, OperandArg, Reference, Scalar};

use super::call::{Call, Source};
use crate::common::values::operand_at;
use crate::common::{compensated_sum, sum_error, unravel};

/// Each result, at each place in a row.
fn row_results(call: &Call<'_>, inputs: &Inputs, row: usize) -> Vec<Vec<Scalar>> {
    let indices = Vec::from_iter((0..call.width()).map(|column| unravel(row * call.width() + column, &call.shape)));
    let values = |totals: &[f64], node: usize| {
        let mut strips = Strips::new(&call.expression);
        strips.evaluate(indices.len(), |number, strip| {
            let value = |index: &[usize]| match call.source(number) {
                Source::Given(position) => operand_at(inputs, call.operands[position], index),
                Source::Index(dim) => Scalar::Int(index[dim] as i64),
                Source::Reduction(number) => Scalar::Float(totals[number]),
            };
            let dtype = match call.operands.get(number) {
                Some(OperandArg::Tensor(tensor)) => tensor.dtype(),
                _ => value(&indices[0]).dtype(),
            };
            strip.iter_mut().zip(&indices).for_each(|(bits, index)| *bits = to_bits(dtype, value(index)));
            dtype
        });
        Vec::from_iter(strips.of(node).iter().map(|&bits| from_bits(call.expression.nodes()[node].dtype, bits)))
    };
    let mut totals = vec![0.0; call.reductions.len()];
    for number in call.in_order() {
        let terms = values(&totals, call.reductions[number].node).into_iter().map(Scalar::to_f64);
        totals[number] = match call.reductions[number].is_sum {
            true => compensated_sum(terms),
            false => terms.fold(f64::NEG_INFINITY, |a, b| if a.is_nan() || a > b { a } else { b }),
        };
    }
    call.results.iter().map(|result| values(&totals, result.0)).collect()
}

pub(super) fn reference(inputs: &Inputs) -> Reference<'_> {
    let call = Call::new(&inputs.args).expect("the arguments were checked");
    let nodes = call.expression.nodes();
    let sums = call.reductions.iter().filter(|reduction| reduction.is_sum);
    let rounded = nodes.iter().filter(|node| node.instruction.rounds(node.dtype));
    let error = sums.map(|sum| sum_error(nodes[sum.node].dtype, call.width())).sum::<f64>()
        + rounded.map(|node| 2.0 * node.dtype.epsilon()).sum::<f64>();
    let rows = Vec::from_iter((0..call.rows()).map(|_| OnceLock::new()));
    Box::new(move |output, index| {
        let position = index.iter().zip(&call.shape).fold(0, |position, (index, size)| position * size + index);
        let (row, column) = (position / call.width(), position % call.width());
        let dtype = call.expression.nodes()[call.results[output].0].dtype;
        match rows[row].get_or_init(|| row_results(&call, inputs, row))[output][column] {
            // It has been rounded already, and an error may tip that the other way.
            Scalar::Float(value) if error > 0.0 => {
                let rounding = if matches!(dtype, DType::F16 | DType::BF16) { dtype.epsilon() / 2.0 } else { 0.0 };
                Expected::within(value, error * value.abs().max(1.0) + rounding * value.abs())
            }
            value => Expected::exactly(value),
        }
    })
}
