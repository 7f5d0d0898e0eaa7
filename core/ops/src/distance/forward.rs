//! `cdist`.

use gemcut_runtime::{ArgKind, Args, Case, DType, Dims, Expected, Inputs, KernelSpec, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Sample, Schema, Value};

use super::geometry::{Pairs, distances_shape, last_two};
use super::norm::Norm;

pub(crate) struct Cdist;

impl Operator for Cdist {
    fn schema(&self) -> Schema {
        let kernel = KernelSpec::new("cdist", "distance", &["BATCH", "M", "N", "K", "POWERS"])
            .param("TILED", &[0, 1])
            .pow2_param("SPLITS", 1, 256)
            .pow2_param("TILE", 16, 128)
            .pow2_param("UNROLL", 1, 16)
            .param("RESIDENT", &[1, 2, 3, 4])
            .pow2_param("LANES", 1, 256);
        Schema::new("cdist", "distance", "The p-norm distance between each row of x1 and each row of x2")
            .arg("x1", ArgKind::Tensor)
            .arg("x2", ArgKind::Tensor)
            .optional("p", ArgKind::Float, Value::Float(2.0))
            .kernel(kernel)
            .heuristics("core/ops/src/distance/cdist.yaml", include_str!("cdist.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let shape = distances_shape([("x1", args.tensor(0)), ("x2", args.tensor(1))])?;
        Norm::new(args.float(2))?;
        Ok(vec![Layout::contiguous("out", args.tensor(0).dtype(), &shape)?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        super::forward_plan::plan(planner, Pairs::forward(planner)?)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let (x1, x2, p) = (&inputs.tensors[0], &inputs.tensors[1], inputs.args.float(2));
        // Below 1, the root magnifies the sum's error by 1/p. A count is exact.
        let relative = if p == 0.0 { 0.0 } else { relative_tolerance(x1.layout().dtype()) / p.min(1.0) };
        Box::new(move |_, index| {
            let distance = reference_distance(x1, x2, index, p);
            Expected::within(distance, relative * distance)
        })
    }

    fn cases(&self) -> Vec<Case> {
        [super::cases::forward(), super::product_cases::forward()].concat()
    }
}

pub(super) fn relative_tolerance(dtype: DType) -> f64 {
    if dtype == DType::F64 { 1e-12 } else { 1e-5 }
}

/// Feature `k` of the difference between the two rows whose distance is at `index`.
pub(super) fn difference(x1: &Sample, x2: &Sample, index: &[usize], k: usize) -> f64 {
    let feature = |points: &Sample, row: usize| {
        points.broadcast_at(&index[..index.len() - 2].iter().copied().chain([row, k]).collect::<Dims>())
    };
    let [i, j] = last_two(index);
    feature(x1, i) - feature(x2, j)
}

pub(super) fn reference_distance(x1: &Sample, x2: &Sample, index: &[usize], p: f64) -> f64 {
    let features = last_two(x1.layout().shape())[1];
    let gaps: Vec<f64> = (0..features).map(|k| difference(x1, x2, index, k).abs()).collect();
    let largest = gaps.iter().copied().fold(0.0, f64::max);
    if gaps.iter().any(|gap| gap.is_nan()) {
        f64::NAN
    } else if p == 0.0 {
        gaps.iter().filter(|&&gap| gap != 0.0).count() as f64
    } else if largest == 0.0 || largest.is_infinite() || p.is_infinite() {
        largest
    } else {
        let sum: f64 = gaps.chunks(1024).map(|part| part.iter().map(|gap| (gap / largest).powf(p)).sum::<f64>()).sum();
        largest * sum.powf(1.0 / p)
    }
}
