//! `convolution` and `convolution_backward` as ops.

use gemcut_runtime::{Args, Case, Inputs, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{Convolution, ConvolutionArgs, ConvolutionBackwardArgs, Gradient};
use super::compose::{Composition, PARTS};
use super::plan::Kernels;
use super::{cases, depthwise, reference, window};
use crate::common::tiles::ProductTiles;

pub(super) struct Forward;

impl Operator for Forward {
    fn schema(&self) -> Schema {
        Schema::new("convolution", "convolution", "A convolution in 1 to 3 dimensions, or a transposed one")
            .takes::<ConvolutionArgs>()
            .composed_of(PARTS)
            .kernel(ProductTiles::kernel_spec("convolution", "convolution"))
            .kernel(ProductTiles::kernel_spec("convolution_weight", "convolution").pow2_param("SPLITS", 1, 256))
            .kernel(depthwise::kernel_spec())
            .heuristics("core/ops/src/convolution/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let call = Convolution::new(args)?;
        Ok(vec![call.layout("out", &call.shape)?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        window::forward(planner, &Kernels)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        window::forward(planner, &Composition)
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
        let summary = "The gradients of a convolution's input, weight and bias; one that is not wanted is empty";
        Schema::new("convolution_backward", "convolution", summary)
            .takes::<ConvolutionBackwardArgs>()
            .outputs(&["grad_input", "grad_weight", "grad_bias"])
            .composed_of(PARTS)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let Gradient { call, wanted, .. } = Gradient::new(args)?;
        let outputs = [
            ("grad_input", call.input.shape()),
            ("grad_weight", call.weight.shape()),
            ("grad_bias", &call.shape[1..2]),
        ];
        outputs
            .into_iter()
            .zip(wanted)
            .map(|((name, shape), wanted)| call.layout(name, if wanted { shape } else { &[0] }))
            .collect()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        window::backward(planner, &Kernels)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        window::backward(planner, &Composition)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::backward(inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(true)
    }
}
