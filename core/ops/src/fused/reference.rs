//! The right answers, in f64.

use gemcut_runtime::{Dims, Expected, Inputs, Reference, TensorArg};

use super::call::Formula;
use crate::common::tiny;

pub(super) fn reference(formula: Formula, inputs: &Inputs) -> Reference<'_> {
    let [a, b, c] = formula.operands(&inputs.args);
    let split = formula.split(&inputs.args);
    let last = split.rank() - 1;
    let half = split.shape()[last] / 2;
    let epsilon = split.dtype().accumulator().epsilon();
    let tiny = tiny(split.dtype());
    Box::new(move |_, index| {
        let (own, is_low) = (index[last], index[last] < half);
        let (low, other) = (own % half, (own + half) % (2 * half));
        let at = |operand: TensorArg<'_>, column: usize| {
            inputs[operand].broadcast_at(&index[..last].iter().copied().chain([column]).collect::<Dims>())
        };
        if let Formula::Rotary | Formula::RotaryBackward = formula {
            let forward = formula == Formula::Rotary;
            let sin = at(c, if forward { own } else { other }) * if is_low == forward { -1.0 } else { 1.0 };
            let terms = [at(a, own) * at(b, own), at(a, other) * sin];
            return Expected::within(terms[0] + terms[1], epsilon * (terms[0].abs() + terms[1].abs()) * 2.0 + tiny);
        }
        let (gate, up) = (at(split, low), at(split, low + half));
        // A sigmoid that underflows is zero, so that times infinity it is NaN, as in PyTorch.
        let sigmoid = (gate.min(0.0) - (-gate.abs()).exp().ln_1p()).exp();
        let sigmoid = if split.dtype().accumulator().round(sigmoid.into()) == 0.0.into() { 0.0 } else { sigmoid };
        // What the sigmoid is multiplied by, and the size of that before it cancels.
        let (factor, size) = match formula {
            Formula::SiluAndMul => (gate * up, (gate * up).abs()),
            _ if is_low => {
                (at(a, low) * up * (1.0 + gate * (1.0 - sigmoid)), (at(a, low) * up).abs() * (1.0 + gate.abs()))
            }
            _ => (at(a, low) * gate, (at(a, low) * gate).abs()),
        };
        // The rounding of an exponent is a relative error in its exponential.
        let relative = epsilon * (6.0 + (-gate).max(0.0));
        Expected::within(factor * sigmoid, size * (relative * sigmoid + tiny) + tiny)
    })
}
