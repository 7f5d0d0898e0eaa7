//! `knn` as an op.

use gemcut_runtime::{Args, Case, DType, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{KnnArgs, Metric, Search};
use super::{cases, compose, filter, plan, reference};
use crate::common::tiles::ProductTiles;

pub(super) struct Knn;

impl Operator for Knn {
    fn schema(&self) -> Schema {
        let blocks = KernelSpec::new("knn", "neighbours", &["M", "N", "K"]);
        let summary = "The k points nearest to each query, nearest first; ties go to the lower index";
        Schema::new("knn", "neighbours", summary)
            .takes::<KnnArgs>()
            .choices("metric", Metric::NAMES)
            .outputs(&["distances", "indices"])
            .composed_of(compose::PARTS)
            .kernel(blocks.pow2_param("ROWS", 16, 1 << 16).pow2_param("COLUMNS", 16, 1 << 22))
            .kernel(plan::kernel_spec())
            .kernel(ProductTiles::kernel_spec(filter::KERNEL, "neighbours"))
            .heuristics("core/ops/src/neighbours/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let Search { queries, mut shape, k, .. } = Search::new(args)?;
        shape.push(k);
        [queries.dtype(), DType::I64].into_iter().map(|dtype| Layout::contiguous("k", dtype, &shape)).collect()
    }

    fn suits_overrides(&self, args: &Args) -> bool {
        let KnnArgs { queries, points, metric, .. } = args.read();
        (queries.rank(), points.rank(), queries.dtype(), metric) == (2, 2, points.dtype(), Metric::Minkowski as i64)
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        compose::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::knn(inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::knn()
    }
}
