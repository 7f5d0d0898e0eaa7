//! The right answers.

use gemcut_runtime::{Expected, Inputs, Reference, TensorArg};

use super::call::{Method, Step};
use crate::common::values::operand_at;

pub(super) fn reference<'a>(inputs: &'a Inputs, step: Step<'a>) -> Reference<'a> {
    Box::new(move |output, index| {
        let lists = step.items[0].updated.len();
        let item = &step.items[output / lists];
        let dtype = item.updated[0].dtype().accumulator();
        let number = |arg| dtype.round(inputs[arg]).to_f64();
        let single = |tensor: TensorArg<'_>| inputs[tensor].at(&[0; 8][..tensor.rank()]).to_f64();
        let mut values: Vec<_> = item.updated.iter().map(|&tensor| inputs[tensor].at(index).to_f64()).collect();
        if step.found_inf.map(single) == Some(1.0) {
            return Expected::exactly(values[output % lists].into());
        }
        values[1] /= step.grad_scale.map_or(1.0, single);
        let (lr, decay) = (operand_at(inputs, step.lr, &[0; 8]).to_f64(), number(step.weight_decay) * values[0]);
        let grad = if step.maximize { -values[1] } else { values[1] };
        // What the rounding errors of the gradient and of the states scale with, and how they reach the parameter.
        let size = values[1..].iter().map(|value| value.abs()).sum::<f64>() + decay.abs();
        let (direction, gain) = match step.method {
            Method::Adam(adam) => {
                let (beta1, count) = (number(adam.beta1), item.step.map_or(0.0, single));
                let grad = if adam.decoupled_weight_decay { grad } else { grad + decay };
                values[2] = beta1 * values[2] + (1.0 - beta1) * grad;
                values[3] = adam.beta2 * values[3] + (1.0 - adam.beta2) * grad * grad;
                values[lists - 1] = values[lists - 1].max(values[3]);
                let spread = (values[lists - 1] / (1.0 - adam.beta2.powf(count))).sqrt() + number(adam.eps);
                let gain = 1.0 / ((1.0 - beta1.powf(count)) * spread);
                (values[2] * gain + if adam.decoupled_weight_decay { decay } else { 0.0 }, gain + 1.0)
            }
            Method::Sgd(sgd) if lists > 2 => {
                let (grad, momentum) = (grad + decay, number(sgd.momentum));
                values[2] = if sgd.is_first_step { grad } else { momentum * values[2] + (1.0 - sgd.dampening) * grad };
                (if sgd.nesterov { grad + momentum * values[2] } else { values[2] }, 2.0)
            }
            Method::Sgd(_) => (grad + decay, 1.0),
        };
        let size = if output % lists == 0 { values[0].abs() + 4.0 * lr * gain * size } else { size };
        values[0] -= lr * direction;
        Expected::within(values[output % lists], 4.0 * dtype.epsilon() * size)
    })
}
