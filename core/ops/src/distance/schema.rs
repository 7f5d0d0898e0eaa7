//! `cdist` and `cdist_backward` as ops.

use gemcut_runtime::{Args, Case, Error, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{Backward, CdistArgs, CdistBackwardArgs, Pairs, distances_shape};
use super::norm::Norm;
use super::{cases, compose, plan, products, reference};

fn begin(name: &'static str, summary: &'static str) -> Schema {
    let forward = KernelSpec::new("cdist", "distance", &["BATCH", "M", "N", "K", "POWERS"])
        .param("TILED", &[0, 1])
        .pow2_param("SPLITS", 1, 256)
        .pow2_param("TILE", 16, 128)
        .pow2_param("UNROLL", 1, 16)
        .param("RESIDENT", &[1, 2, 3, 4])
        .pow2_param("LANES", 1, 256);
    let backward = KernelSpec::new("cdist_backward", "distance", &["BATCH", "M", "N", "K"])
        .param("FEATURES", &[4, 16, 64, 256])
        .pow2_param("SPLITS", 1, 256);
    Schema::new(name, "distance", summary)
        .kernel(forward)
        .kernel(backward)
        .kernel(
            products::kernel_spec(products::FORWARD)
                .param("RECOMPUTE_TILE", &[64, 128])
                .param("SAMPLE", &[0, 64, 256])
                .pow2_param("SPLITS", 1, 8),
        )
        .kernel(products::kernel_spec(products::BACKWARD))
        .heuristics("core/ops/src/distance/defaults.yaml", include_str!("defaults.yaml"))
}

pub(super) struct Cdist;

impl Operator for Cdist {
    fn schema(&self) -> Schema {
        begin("cdist", "The p-norm distance between each row of x1 and each row of x2")
            .takes::<CdistArgs>()
            .composed_of(compose::FORWARD_PARTS)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let CdistArgs { x1, x2, p } = args.read();
        let shape = distances_shape(x1, x2)?;
        Norm::new(p)?;
        Ok(vec![Layout::contiguous("out", x1.dtype(), &shape)?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let pairs = Pairs::of_cdist(planner)?.folded(planner)?;
        match products::takes_forward(planner, &pairs)? {
            true => products::forward(planner, &pairs),
            false => plan::forward(planner, &pairs),
        }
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

pub(super) struct CdistBackward;

impl Operator for CdistBackward {
    fn schema(&self) -> Schema {
        begin("cdist_backward", "The gradients of cdist for x1 and x2, each in its input's shape")
            .takes::<CdistBackwardArgs>()
            .composed_of(compose::BACKWARD_PARTS)
            .outputs(&["grad_x1", "grad_x2"])
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let CdistBackwardArgs { grad, x1, x2, p, cdist, output_mask } = args.read();
        let shape = distances_shape(x1, x2)?;
        let dtype = x1.dtype();
        Norm::new(p)?;
        for given in [grad, cdist] {
            if given.dtype() != dtype || given.shape() != &shape[..] {
                let problem =
                    format!("must be {dtype}{shape:?} like the distances, got {}{:?}", given.dtype(), given.shape());
                return Err(Error::invalid(given.name, problem));
            }
        }
        let &[wants_x1 @ (0 | 1), wants_x2 @ (0 | 1)] = output_mask else {
            return Err(Error::invalid("output_mask", format!("must be two of 0 or 1, got {output_mask:?}")));
        };
        let gradient = |name, wanted, points: &Layout| {
            Layout::contiguous(name, dtype, if wanted == 1 { points.shape() } else { &[0] })
        };
        Ok(vec![gradient("grad_x1", wants_x1, &x1)?, gradient("grad_x2", wants_x2, &x2)?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let call = Backward::new(planner)?;
        match products::takes_backward(planner, &call)? {
            true => products::backward(planner, &call),
            false => plan::backward(planner, call),
        }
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
