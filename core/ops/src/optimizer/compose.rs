//! A step as pointwise ops, on copies of one parameter's tensors at a time.

use gemcut_runtime::{OpArg, OperandArg, Planner, Result, ScalarArg, TensorArg, TensorRef};

use super::call::{Method, SETTINGS, Step};
use crate::common::compose::{copied, copy, op};

pub(super) const PARTS: &[&str] = &[
    "add", "addcdiv", "addcmul", "copy_", "div", "eq", "expm1", "fill", "lerp", "log", "maximum", "mul", "rsub",
    "sqrt", "where",
];

pub(super) fn compose(planner: &mut Planner<'_>, step: &Step<'_>) -> Result<()> {
    let [item] = &step.items[..] else {
        // Inner calls share their workspace.
        return step.items.iter().try_for_each(|item| {
            let own = item.updated.iter().chain(&item.step).map(|tensor| tensor.position);
            let args: Vec<_> = (0..SETTINGS).chain(own).map(OpArg::Forward).collect();
            let outputs: Vec<_> =
                (0..item.updated.len()).map(|list| planner.output(item.first_output + list)).collect();
            // SAFETY: it reads only the call's arguments, and the items cover the outputs.
            unsafe { planner.op(planner.op, &args, &outputs.iter().collect::<Vec<_>>()) }.map(drop)
        });
    };
    let dtype = item.updated[0].dtype().accumulator();
    let (OperandArg::Tensor(TensorArg { position: lr, .. }) | OperandArg::Number(ScalarArg { position: lr }, _)) =
        step.lr;
    // SAFETY: each op reads the arguments or what an earlier one wrote, and the last loop writes every output.
    unsafe {
        let single = |planner: &mut Planner<'_>, position: usize| -> Result<TensorRef> {
            let value = match planner.args.get_tensor(position) {
                Some(_) => OpArg::Tensor(planner.input(position).as_strided(&[], &[], 0)?),
                None => OpArg::Forward(position),
            };
            let to = planner.scratch(dtype, &[])?;
            op!(planner, "fill", &to, value => &to)
        };
        let old: Vec<_> = item.updated.iter().map(|tensor| planner.input(tensor.position)).collect();
        let new = old.iter().map(|tensor| copied(planner, tensor, dtype)).collect::<Result<Vec<_>>>()?;
        let (param, lr, decay) = (&new[0], &single(planner, lr)?, OpArg::Forward(step.weight_decay.position));
        if let Some(scale) = step.grad_scale {
            let scale = single(planner, scale.position)?;
            op!(planner, "div", &new[1], &scale => &new[1])?;
        }
        let grad = &op!(planner, "mul", &new[1], if step.maximize { -1.0 } else { 1.0 })?;
        match step.method {
            Method::Adam(adam) if adam.decoupled_weight_decay => {
                let decayed = op!(planner, "mul", param, decay)?;
                op!(planner, "addcmul", param, &decayed, lr, -1.0 => param)?
            }
            _ => op!(planner, "add", grad, param, decay => grad)?,
        };
        match (step.method, item.step, &new[2..]) {
            (Method::Adam(adam), Some(count), [mean, square, ..]) => {
                let (beta1, count, used) =
                    (single(planner, adam.beta1.position)?, single(planner, count.position)?, &new[new.len() - 1]);
                op!(planner, "lerp", grad, mean, &beta1 => mean)?;
                op!(planner, "mul", square, adam.beta2 => square)?;
                op!(planner, "addcmul", square, grad, grad, 1.0 - adam.beta2 => square)?;
                op!(planner, "maximum", used, square => used)?;
                let logs = [OpArg::Tensor(op!(planner, "log", &beta1)?), adam.beta2.ln().into()];
                let [first, second] = logs.map(|log| {
                    let exponent = op!(planner, "mul", &count, log)?;
                    let negated = op!(planner, "expm1", &exponent)?;
                    op!(planner, "rsub", &negated, 0.0)
                });
                let spread = &op!(planner, "div", used, &second?)?;
                op!(planner, "sqrt", spread => spread)?;
                op!(planner, "add", spread, OpArg::Forward(adam.eps.position) => spread)?;
                let step_size = op!(planner, "div", lr, &first?)?;
                op!(planner, "mul", mean, &step_size => grad)?;
                op!(planner, "addcdiv", param, grad, spread, -1.0 => param)?
            }
            (Method::Sgd(sgd), _, [buffer]) => {
                let momentum = || OpArg::Forward(sgd.momentum.position);
                op!(planner, "mul", buffer, momentum() => buffer)?;
                op!(planner, "add", buffer, grad, 1.0 - sgd.dampening => buffer)?;
                if sgd.is_first_step {
                    copy(planner, grad, buffer)?;
                }
                op!(planner, "add", grad, buffer, momentum() => grad)?;
                op!(planner, "addcmul", param, if sgd.nesterov { grad } else { buffer }, lr, -1.0 => param)?
            }
            _ => op!(planner, "addcmul", param, grad, lr, -1.0 => param)?,
        };
        let found_inf = step.found_inf.map(|found| single(planner, found.position)).transpose()?;
        let skips = found_inf.map(|found| op!(planner, "eq", &found, 1.0)).transpose()?;
        for (position, (old, new)) in old.iter().zip(&new).enumerate() {
            if let Some(skips) = &skips {
                op!(planner, "where", skips, old, new => new)?;
            }
            let out = planner.output(position);
            copy(planner, new, &out)?;
        }
    }
    Ok(())
}
