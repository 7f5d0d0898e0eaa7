//! `knn` as an op.

use gemcut_runtime::{Args, Case, DType, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema};

use super::call::{KnnArgs, Search};
use super::{cases, plan, reference};

pub(super) struct Knn;

impl Operator for Knn {
    fn schema(&self) -> Schema {
        let kernel = |name| KernelSpec::new(name, "neighbours", &["M", "N", "K"]);
        let summary = "The k points nearest to each query, nearest first; ties go to the lower index";
        Schema::new("knn", "neighbours", summary)
            .takes::<KnnArgs>()
            .outputs(&["distances", "indices"])
            .composed_of(&["cdist", "topk", "copy_", "add", "gather"])
            .kernel(kernel("knn").pow2_param("ROWS", 16, 1 << 16).pow2_param("COLUMNS", 16, 1 << 22))
            .kernel(kernel("knn_rerank").pow2_param("BLOCK", 64, 1024))
            .heuristics("core/ops/src/neighbours/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let Search { queries, m, k, .. } = Search::new(args)?;
        [queries.dtype(), DType::I64].into_iter().map(|dtype| Layout::contiguous("k", dtype, &[m, k])).collect()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::rerank(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::compose(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        reference::knn(inputs)
    }

    fn cases(&self) -> Vec<Case> {
        cases::knn()
    }
}
