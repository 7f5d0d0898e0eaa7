//! The family as a formula for each half.

use gemcut_runtime::{Planner, Result, TensorRef};

use super::call::Formula;
use crate::common::compose::expanded;
use crate::common::formula::map;

pub(super) fn compose(planner: &mut Planner<'_>, formula: Formula) -> Result<()> {
    let ([a, b, c], out) = (formula.operands(planner.args).map(|arg| planner.input(arg.position)), planner.output(0));
    let shape = formula.split(planner.args).layout.shape();
    let (last, half) = (shape.len() - 1, shape[shape.len() - 1] / 2);
    let halves = |whole: &TensorRef| -> Result<[TensorRef; 2]> {
        let whole = expanded(whole, shape)?;
        Ok([whole.narrow(last, 0..half)?, whole.narrow(last, half..2 * half)?])
    };
    // SAFETY: they read arguments, and write the whole output or both of its halves.
    unsafe {
        match formula {
            Formula::SiluAndMul => {
                let [gate, up] = halves(&a)?;
                map!(planner, "gate * sigmoid(gate) * up", gate, up => &out)
            }
            Formula::SiluAndMulBackward => {
                let ([gate, up], [low, high]) = (halves(&b)?, halves(&out)?);
                map!(planner, "a * up * silu_slope(gate)", a, gate, up => &low)?;
                map!(planner, "a * gate * sigmoid(gate)", a, gate => &high)
            }
            Formula::Rotary | Formula::RotaryBackward => {
                let (x, cos, sin, out) = (halves(&a)?, halves(&b)?, halves(&c)?, halves(&out)?);
                let [low, high] = match formula {
                    Formula::Rotary => [("x * cos - y * sin", &sin[0]), ("x * cos + y * sin", &sin[1])],
                    _ => [("x * cos + y * sin", &sin[1]), ("x * cos - y * sin", &sin[0])],
                };
                map!(planner, low.0, x = x[0], y = x[1], cos = cos[0], sin = low.1 => &out[0])?;
                map!(planner, high.0, x = x[1], y = x[0], cos = cos[1], sin = high.1 => &out[1])
            }
        }
        .map(drop)
    }
}
