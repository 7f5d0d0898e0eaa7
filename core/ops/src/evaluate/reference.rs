//! The right answers, from the host's functions. Those of the pointwise ops hold each instruction to its own bound.

use gemcut_expression::{Strips, from_bits, to_bits};
use gemcut_runtime::{Expected, Inputs, OperandArg, Reference, Scalar};

use super::call::Evaluation;
use crate::common::values::operand_at;

pub(super) fn reference(inputs: &Inputs) -> Reference<'_> {
    let Evaluation { expression, operands, .. } = Evaluation::new(&inputs.args).expect("the arguments were checked");
    Box::new(move |_, index| {
        let mut strips = Strips::new(&expression);
        strips.evaluate(1, |operand, strip| {
            let value = operand_at(inputs, operands[operand], index);
            let dtype = if let OperandArg::Tensor(tensor) = operands[operand] { tensor.dtype() } else { value.dtype() };
            strip[0] = to_bits(dtype, value);
            dtype
        });
        let value = |node: usize| from_bits(expression.nodes()[node].dtype, strips.of(node)[0]);
        let computed = expression.nodes().iter().enumerate().filter(|(_, node)| node.instruction.rounds(node.dtype));
        let error: f64 = computed.map(|(position, node)| node.dtype.epsilon() * value(position).to_f64().abs()).sum();
        match value(expression.nodes().len() - 1) {
            Scalar::Float(result) if error > 0.0 => Expected::within(result, 4.0 * error),
            result => Expected::exactly(result),
        }
    })
}
