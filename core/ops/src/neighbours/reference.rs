//! The neighbours, found by sorting all of a query's distances.

use std::sync::OnceLock;

use gemcut_runtime::{Expected, Inputs, Reference, Scalar};

use super::call::Search;
use crate::distance::{reference_distance, relative_tolerance};

pub(super) fn knn(inputs: &Inputs) -> Reference<'_> {
    let Search { queries, points, m, n, k, p, .. } = Search::new(&inputs.args).expect("the arguments were checked");
    let dtype = queries.dtype();
    let [queries, points] = [queries, points].map(|arg| &inputs[arg]);
    let rankings = vec![OnceLock::new(); m];
    Box::new(move |output, index| {
        let ranking: &Vec<_> = rankings[index[0]].get_or_init(|| {
            let distance = |point| (reference_distance(queries, points, &[index[0], point], p).abs(), point);
            let mut all: Vec<_> = (0..n).map(distance).collect();
            all.sort_by_cached_key(|(distance, _)| {
                dtype.accumulator().round((*distance).into()).to_f64().abs().to_bits()
            });
            all[..k].to_vec()
        });
        match (output, ranking[index[1]]) {
            (0, (distance, _)) => Expected::within(distance, relative_tolerance(dtype) * distance),
            (_, (_, point)) => Expected::exactly(Scalar::Int(point as i64)),
        }
    })
}
