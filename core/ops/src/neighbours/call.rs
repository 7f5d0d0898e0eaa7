//! A checked call of `knn`.

use gemcut_runtime::{Args, DType, Dims, Error, Layout, Result, TensorArg, Walk, arguments, broadcast_shapes};

use crate::common::require_float;
use crate::distance::Norm;

arguments! {
    pub(super) struct KnnArgs<'a> {
        queries: TensorArg<'a>,
        points: TensorArg<'a>,
        k: i64,
        p: f64 = 2.0,
        metric: i64 = 0,
    }
}

/// What ranks the points, numbered as the argument is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Metric {
    Minkowski,
    Cosine,
    InnerProduct,
}

impl Metric {
    pub(super) const NAMES: &[&str] = &["minkowski", "cosine", "inner_product", "euclidean"];
    const ALL: [Self; 4] = [Self::Minkowski, Self::Cosine, Self::InnerProduct, Self::Minkowski];
}

/// The `k` nearest of `n` points to each query.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Search<'a> {
    pub queries: TensorArg<'a>,
    pub points: TensorArg<'a>,
    /// That of the outputs, less their last dimension.
    pub shape: Dims,
    pub n: usize,
    pub features: usize,
    pub k: usize,
    pub p: f64,
    pub metric: Metric,
}

impl<'a> Search<'a> {
    /// Checks the arguments.
    pub fn new(args: &'a Args) -> Result<Self> {
        let KnnArgs { queries, points, k, p, metric } = args.read();
        let dtype = queries.dtype();
        require_float("queries", dtype)?;
        if points.dtype() != dtype && !(dtype == DType::F32 && matches!(points.dtype(), DType::F16 | DType::BF16)) {
            let halves = if dtype == DType::F32 { ", or f16 or bf16" } else { "" };
            return Err(Error::invalid(
                "points",
                format!("must be {dtype} like `queries`{halves}, got {}", points.dtype()),
            ));
        }
        let [own @ .., features] = queries.layout.shape() else {
            return Err(Error::invalid("queries", "must have the shape [..., rows, features] or [features], got []"));
        };
        let &[ref batch @ .., n, other_features] = points.shape() else {
            let problem = format!("must have the shape [..., rows, features], got {:?}", points.shape());
            return Err(Error::invalid("points", problem));
        };
        if other_features != *features {
            let problem = format!("must have {features} features like `queries`, got {other_features}");
            return Err(Error::invalid("points", problem));
        }
        let (own_batch, rows) = own.split_at(own.len().saturating_sub(1));
        let mismatch = || format!("must have batch dimensions that broadcast with {own_batch:?}, got {batch:?}");
        let mut shape = broadcast_shapes(own_batch, batch).ok_or_else(|| Error::invalid("points", mismatch()))?;
        shape.extend_from_slice(rows);
        let Some(k) = usize::try_from(k).ok().filter(|&k| k <= n) else {
            return Err(Error::invalid("k", format!("must be from 0 to the {n} points, got {k}")));
        };
        let takes_p = metric == 0;
        let Some(&metric) = usize::try_from(metric).ok().and_then(|at| Metric::ALL.get(at)) else {
            let problem = format!("must be from 0 to 3, for {}, got {metric}", Metric::NAMES.join(", "));
            return Err(Error::invalid("metric", problem));
        };
        Norm::new(p)?;
        if !takes_p && p != 2.0 {
            return Err(Error::invalid("p", format!("is for the metric minkowski alone, got {p}")));
        }
        Ok(Self { queries, points, shape, n, features: *features, k, p, metric })
    }

    /// How many of the dimensions of `shape` are batch dimensions.
    pub(super) fn batch_rank(&self) -> usize {
        self.shape.len() - usize::from(self.queries.rank() > 1)
    }

    /// The batches that have points of their own, and the queries that share those. Both walk the queries, the points
    /// and the two `outputs`.
    pub fn walks(&self, outputs: &[Layout]) -> [Walk<4>; 2] {
        let rank = self.shape.len();
        let queries = self.queries.broadcast_strides(self.queries.rank() - 1, rank);
        let mut points = self.points.broadcast_strides(self.points.rank() - 2, self.batch_rank());
        points.push(0);
        let strides = |dim: usize| [queries[dim], points[dim], outputs[0].strides()[dim], outputs[1].strides()[dim]];
        [false, true].map(|shares_points| {
            let dims = (0..rank).rev().filter(|&dim| (points[dim] == 0) == shares_points);
            Walk::new(dims.map(|dim| (self.shape[dim], strides(dim))))
        })
    }
}
