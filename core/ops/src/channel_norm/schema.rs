//! The ops.

use gemcut_runtime::{
    ArgKind, Args, Case, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema, Value,
};

use super::call::{BatchArgs, BatchBackwardArgs, GroupArgs, GroupBackwardArgs, Kind, Norm};
use super::{cases, compose, plan, reference};

const FAMILY: &str = "channel_norm";
const GRADIENTS: &[&str] = &["grad_input", "grad_weight", "grad_bias"];

impl Operator for Kind {
    fn schema(&self) -> Schema {
        let batch = |name, summary| {
            Schema::new(name, FAMILY, summary)
                .takes::<BatchArgs>()
                .outputs(&["out", "mean", "rstd", "running_mean", "running_var"])
                .updates("running_mean", "running_mean")
                .updates("running_var", "running_var")
        };
        let schema = match self {
            Self::Batch => batch(
                "batch_norm",
                "Normalises each channel over the batch, and in training moves the running statistics",
            ),
            Self::BatchRelu => batch("batch_norm_relu", "relu(batch_norm + addend), rounded once").optional(
                "addend",
                ArgKind::Tensor,
                Value::None,
            ),
            Self::BatchBackward => Schema::new(
                "batch_norm_backward",
                FAMILY,
                "The gradients of batch_norm; one that is not wanted is empty",
            )
            .takes::<BatchBackwardArgs>()
            .outputs(GRADIENTS),
            Self::Group => Schema::new("group_norm", FAMILY, "Normalises each group of channels of each sample")
                .takes::<GroupArgs>()
                .outputs(&["out", "mean", "rstd"]),
            Self::GroupBackward => Schema::new(
                "group_norm_backward",
                FAMILY,
                "The gradients of group_norm; one that is not wanted is empty",
            )
            .takes::<GroupBackwardArgs>()
            .outputs(GRADIENTS),
        };
        let pass = |name| {
            let spec = KernelSpec::new(name, FAMILY, &["BATCH", "M", "N", "CHANNELS_LAST", "TENSORS"]);
            spec.pow2_param("BLOCK", 64, 512)
                .pow2_param("ITEMS", 1, 8)
                .pow2_param("ACROSS", 1, 64)
                .pow2_param("WAVES", 1, 64)
        };
        let whole = KernelSpec::new("channel_norm", FAMILY, &["M", "N"]).param("USE", &[0, 1]);
        schema
            .composed_of(compose::PARTS)
            .kernel(pass("channel_sums"))
            .kernel(pass("channel_apply"))
            .kernel(whole.pow2_param("BLOCK", 64, 1024).pow2_param("ITEMS", 1, 8))
            .heuristics("core/ops/src/channel_norm/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Norm::new(*self, args)?.outputs(*self)
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner, &Norm::new(*self, planner.args)?)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::compose(planner, &Norm::new(*self, planner.args)?)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::reference(inputs, Norm::new(*self, &inputs.args).expect("the arguments were checked"))
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(*self)
    }
}
