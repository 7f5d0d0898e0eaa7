//! `attention` and `attention_backward` as ops.

use gemcut_runtime::{Args, Case, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{Attention, AttentionArgs, AttentionBackwardArgs, Gradient};
use super::{cases, compose, plan, reference};
use crate::common::tiles;

fn kernel(name: &'static str) -> KernelSpec {
    tiles::kernel_spec(name, "attention", &["HEADS", "M", "N", "K"]).pow2_param("STEP", 16, 128)
}

pub(super) struct Forward;

impl Operator for Forward {
    fn schema(&self) -> Schema {
        Schema::new("attention", "attention", "softmax(scale * query @ key^T + mask) @ value, for each head")
            .takes::<AttentionArgs>()
            .outputs(&["out", "stats"])
            .composed_of(compose::PARTS)
            .kernel(kernel("attention").pow2_param("SPLITS", 1, 256))
            .kernel(kernel("attention_for_queries"))
            .kernel(kernel("attention_for_keys"))
            .heuristics("core/ops/src/attention/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let call = Attention::new(args)?;
        let dtype = call.query.dtype();
        let stats = Layout::contiguous("stats", dtype.accumulator(), &[call.batch, call.heads, call.queries, 2])?;
        Ok(vec![call.output()?, stats])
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
        cases::forward()
    }
}

pub(super) struct Backward;

impl Operator for Backward {
    fn schema(&self) -> Schema {
        Schema::new("attention_backward", "attention", "The gradients of attention's query, key and value")
            .takes::<AttentionBackwardArgs>()
            .outputs(&["grad_query", "grad_key", "grad_value"])
            .composed_of(compose::PARTS)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let Attention { query, key, value, .. } = Gradient::new(args)?.call;
        [query, key, value].iter().map(|tensor| tensor.densified(tensor.name)).collect()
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
        cases::backward()
    }
}
