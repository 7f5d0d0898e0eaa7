//! `knn`.

use std::sync::OnceLock;

use gemcut_runtime::{Args, Case, DType, Error, Expected, Inputs, KernelSpec, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Scalar, Schema, TensorArg, arguments};

use super::forward::{reference_distance, relative_tolerance};
use super::geometry::distances_shape;
use super::knn_plan;
use super::norm::Norm;

arguments! {
    pub(super) struct KnnArgs<'a> {
        queries: TensorArg<'a>,
        points: TensorArg<'a>,
        k: i64,
        p: f64 = 2.0,
    }
}

pub(crate) struct Knn;

impl Operator for Knn {
    fn schema(&self) -> Schema {
        let kernel = KernelSpec::new("knn", "neighbours", &["M", "N", "K"]);
        Schema::new(
            "knn",
            "neighbours",
            "The k points nearest to each query, nearest first; ties go to the lower index",
        )
        .takes::<KnnArgs>()
        .outputs(&["distances", "indices"])
        .composed_of(&["cdist", "topk", "copy_", "add", "gather"])
        .kernel(kernel.pow2_param("ROWS", 16, 1 << 16).pow2_param("COLUMNS", 16, 1 << 22))
        .kernel(KernelSpec::new("knn_rerank", "neighbours", &["M", "N", "K"]).pow2_param("BLOCK", 64, 1024))
        .heuristics("core/ops/src/distance/knn.yaml", include_str!("knn.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let KnnArgs { queries, points, k, p } = args.read();
        if let Some(wrong) = [queries, points].into_iter().find(|side| side.rank() != 2) {
            return Err(Error::invalid(
                wrong.name,
                format!("must have the shape [rows, features], got {:?}", wrong.shape()),
            ));
        }
        let shape = distances_shape([queries, points].map(|side| (side.name, side.layout)))?;
        let Some(k) = usize::try_from(k).ok().filter(|&k| k <= shape[1]) else {
            return Err(Error::invalid("k", format!("must be from 0 to the {} points, got {k}", shape[1])));
        };
        Norm::new(p)?;
        [queries.dtype(), DType::I64].into_iter().map(|dtype| Layout::contiguous("k", dtype, &[shape[0], k])).collect()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        knn_plan::rerank(planner)
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        knn_plan::compose(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let KnnArgs { queries, points, k, p } = inputs.args.read();
        let (queries, points) = (&inputs[queries], &inputs[points]);
        let (dtype, rankings) = (queries.layout().dtype(), vec![OnceLock::new(); queries.layout().shape()[0]]);
        Box::new(move |output, index| {
            let ranking: &Vec<_> = rankings[index[0]].get_or_init(|| {
                let distance = |point| (reference_distance(queries, points, &[index[0], point], p).abs(), point);
                let mut all: Vec<_> = (0..points.layout().shape()[0]).map(distance).collect();
                all.sort_by_cached_key(|(distance, _)| {
                    dtype.accumulator().round((*distance).into()).to_f64().abs().to_bits()
                });
                all[..k as usize].to_vec()
            });
            match (output, ranking[index[1]]) {
                (0, (distance, _)) => Expected::within(distance, relative_tolerance(dtype) * distance),
                (_, (_, point)) => Expected::exactly(Scalar::Int(point as i64)),
            }
        })
    }

    fn cases(&self) -> Vec<Case> {
        super::knn_cases::cases()
    }
}
