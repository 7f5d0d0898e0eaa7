//! `nll_loss_forward` and `nll_loss_backward`.

use gemcut_runtime::{Args, Case, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{BackwardArgs, ForwardArgs, Loss};
use super::{cases, compose, plan, reference};
use crate::common::require_like;

/// With every kernel, since `defaults.yaml` names them all.
pub(super) fn schema(name: &'static str, family: &'static str, summary: &'static str) -> Schema {
    let kernel = |name| KernelSpec::new(name, "indexing", &["N"]).pow2_param("BLOCK", 32, 1024);
    Schema::new(name, family, summary)
        .checks("target")
        .kernel(
            KernelSpec::new("cross_entropy", "loss", &["M", "N"])
                .pow2_param("BLOCK", 64, 1024)
                .pow2_param("ITEMS", 1, 8),
        )
        .kernel(kernel("nll_loss_forward").pow2_param("SPLITS", 1, 256))
        .kernel(kernel("nll_loss_backward").pow2_param("ITEMS", 1, 8))
        .heuristics("core/ops/src/loss/defaults.yaml", include_str!("defaults.yaml"))
}

pub(super) struct Forward;

impl Operator for Forward {
    fn schema(&self) -> Schema {
        let summary = "Minus each row's weighted score at its target; reduction is 0 (none), 1 (mean) or 2 (sum)";
        schema("nll_loss_forward", "indexing", summary)
            .composed_of(compose::PARTS)
            .takes::<ForwardArgs>()
            .outputs(&["output", "total_weight"])
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let loss = Loss::new(args.read())?;
        [loss.shape(), &[]].into_iter().map(|shape| Layout::contiguous("output", loss.dtype, shape)).collect()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::forward(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::forward(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::forward(inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(false)
    }
}

pub(super) struct Backward;

impl Operator for Backward {
    fn schema(&self) -> Schema {
        schema("nll_loss_backward", "indexing", "The gradient of nll_loss_forward for its input")
            .composed_of(compose::PARTS)
            .takes::<BackwardArgs>()
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let args: BackwardArgs<'_> = args.read();
        let loss = Loss::new(args.forward())?;
        require_like("grad_output", &args.grad_output, loss.dtype, loss.shape())?;
        require_like("total_weight", &args.total_weight, loss.dtype, &[])?;
        Ok(vec![Layout::contiguous("out", loss.dtype, args.input.shape())?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::backward(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::backward(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::backward(inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(true)
    }
}
