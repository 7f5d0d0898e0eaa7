//! Every row-wise op.

use gemcut_runtime::{Args, Case, Error, Planner, Result, Schema};

use super::call::Call;
use super::call::norm::{AddRmsNormArgs, LayerNormArgs, Norm, RmsNormArgs};
use super::call::norm_backward::{AddRmsNormBackwardArgs, LayerNormBackwardArgs, NormBackward, RmsNormBackwardArgs};
use super::call::softmax::{Softmax, SoftmaxArgs, SoftmaxBackward, SoftmaxBackwardArgs};
use super::cases;
use super::pass::{Formula, Pass};

#[derive(Clone, Copy)]
pub(super) struct RowOp {
    pub name: &'static str,
    pub summary: &'static str,
    /// Adds the arguments and outputs.
    pub signature: fn(Schema) -> Schema,
    pub check: fn(&Args) -> Result<Call<'_>>,
    pub cases: fn() -> Vec<Case>,
}

pub(super) const OPS: &[RowOp] = &[
    RowOp {
        name: "softmax",
        summary: "The exponentials of input, scaled to sum to 1 along dim",
        signature: |schema| schema.takes::<SoftmaxArgs>(),
        check: |args| Softmax::new(Formula::Softmax, args.read()).map(Call::Softmax),
        cases: || [cases::softmax::forward(), cases::softmax::layouts()].concat(),
    },
    RowOp {
        name: "safe_softmax",
        summary: "softmax, but a row of nothing but minus infinity gives zeros",
        signature: |schema| schema.takes::<SoftmaxArgs>(),
        check: |args| Softmax::new(Formula::SafeSoftmax, args.read()).map(Call::Softmax),
        cases: cases::softmax::forward,
    },
    RowOp {
        name: "log_softmax",
        summary: "The logarithm of softmax",
        signature: |schema| schema.takes::<SoftmaxArgs>(),
        check: |args| Softmax::new(Formula::LogSoftmax, args.read()).map(Call::Softmax),
        cases: cases::softmax::forward,
    },
    RowOp {
        name: "softmax_backward",
        summary: "The gradient of softmax or safe_softmax, from its output",
        signature: |schema| schema.takes::<SoftmaxBackwardArgs>().outputs(&["grad_input"]),
        check: |args| SoftmaxBackward::new(Formula::SoftmaxBackward, args.read()).map(Call::SoftmaxBackward),
        cases: || cases::softmax::backward(1.0),
    },
    RowOp {
        name: "log_softmax_backward",
        summary: "The gradient of log_softmax, from its output",
        signature: |schema| schema.takes::<SoftmaxBackwardArgs>().outputs(&["grad_input"]),
        check: |args| SoftmaxBackward::new(Formula::LogSoftmaxBackward, args.read()).map(Call::SoftmaxBackward),
        cases: || cases::softmax::backward(-9.0),
    },
    RowOp {
        name: "layer_norm",
        summary: "input at mean 0 and variance 1 over its last dimensions, times weight, plus bias",
        signature: |schema| schema.takes::<LayerNormArgs>().outputs(&["out", "mean", "rstd"]),
        check: |args| Norm::layer(args.read()).map(Call::Norm),
        cases: cases::norm::layer_norm,
    },
    RowOp {
        name: "rms_norm",
        summary: "input over its root mean square along its last dimensions, times weight",
        signature: |schema| schema.takes::<RmsNormArgs>().outputs(&["out", "rstd"]),
        check: |args| Norm::rms(args.read()).map(Call::Norm),
        cases: cases::norm::rms_norm,
    },
    RowOp {
        name: "add_rms_norm",
        summary: "The rms_norm of input plus residual along the last dimension, and that sum",
        signature: |schema| schema.takes::<AddRmsNormArgs>().outputs(&["out", "sum"]),
        check: |args| Norm::add_rms(args.read()).map(Call::Norm),
        cases: cases::norm::add_rms_norm,
    },
    RowOp {
        name: "layer_norm_backward",
        summary: "The gradients of layer_norm for input, weight and bias",
        signature: |schema| {
            schema.takes::<LayerNormBackwardArgs>().outputs(&["grad_input", "grad_weight", "grad_bias"])
        },
        check: |args| NormBackward::layer(args.read()).map(Call::NormBackward),
        cases: || cases::norm::backward(true),
    },
    RowOp {
        name: "rms_norm_backward",
        summary: "The gradients of rms_norm for input and weight",
        signature: |schema| schema.takes::<RmsNormBackwardArgs>().outputs(&["grad_input", "grad_weight"]),
        check: |args| NormBackward::rms(args.read()).map(Call::NormBackward),
        cases: || cases::norm::backward(false),
    },
    RowOp {
        name: "add_rms_norm_backward",
        summary: "The gradients of add_rms_norm for input, which is also residual's, and weight",
        signature: |schema| schema.takes::<AddRmsNormBackwardArgs>().outputs(&["grad_input", "grad_weight"]),
        check: |args| NormBackward::add_rms(args.read()).map(Call::NormBackward),
        cases: cases::norm::add_rms_norm_backward,
    },
];

/// The passes that make up a call, in order. Each has at least one row.
pub fn passes(planner: &mut Planner<'_>) -> Result<Vec<Pass>> {
    let op = OPS.iter().find(|op| op.name == planner.op).ok_or_else(|| Error::unsupported("it is not row-wise"))?;
    let mut passes = (op.check)(planner.args)?.passes(planner)?;
    passes.retain(|pass| pass.rows.count() > 0);
    Ok(passes)
}
