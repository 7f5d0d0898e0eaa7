//! The neighbours, found by sorting all of a query's scores.

use std::sync::OnceLock;

use gemcut_runtime::{Dims, Expected, Inputs, Reference, Sample, Scalar};

use super::call::{Metric, Search};
use crate::distance::{reference_norm, relative_tolerance};

fn row(of: &Sample, index: impl Iterator<Item = usize> + Clone, features: usize) -> Vec<f64> {
    (0..features).map(|feature| of.broadcast_at(&index.clone().chain([feature]).collect::<Dims>())).collect()
}

/// What `knn` gives for a pair, and the error that it may have.
fn measure(search: &Search<'_>, query: &[f64], point: &[f64]) -> [f64; 2] {
    let dtype = search.queries.dtype();
    let sum_error = (4.0 + (search.features as f64).sqrt()) * dtype.accumulator().epsilon();
    let pairs = query.iter().zip(point);
    match search.metric {
        Metric::Minkowski => {
            let distance = reference_norm(pairs.map(|(a, b)| a - b), search.p).abs();
            [distance, relative_tolerance(dtype) * distance]
        }
        Metric::InnerProduct => {
            let [sum, magnitude] = pairs.fold([0.0; 2], |[sum, size], (a, b)| [sum + a * b, size + (a * b).abs()]);
            [sum, sum_error * magnitude]
        }
        Metric::Cosine => {
            let [own, other] = [query, point].map(|row| reference_norm(row.iter().copied(), 2.0));
            let unit = |value: f64, length: f64| if length == 0.0 { 0.0 } else { value / length };
            [(1.0 - pairs.map(|(&a, &b)| unit(a, own) * unit(b, other)).sum::<f64>()).clamp(0.0, 2.0), 2.0 * sum_error]
        }
    }
}

pub(super) fn knn(inputs: &Inputs) -> Reference<'_> {
    let search = Search::new(&inputs.args).expect("the arguments were checked");
    let rankings = vec![OnceLock::new(); search.shape.iter().product()];
    Box::new(move |output, index| {
        let (rank, place) = index.split_last().expect("an output has ranks");
        let at = place.iter().zip(&search.shape).fold(0, |at, (index, size)| at * size + index);
        let ranking: &Vec<_> = rankings[at].get_or_init(|| {
            let query = row(&inputs[search.queries], place.iter().copied(), search.features);
            let batch = place[..search.batch_rank()].iter().copied();
            let point = |point| row(&inputs[search.points], batch.clone().chain([point]), search.features);
            let mut all: Vec<_> = (0..search.n).map(|at| (measure(&search, &query, &point(at)), at)).collect();
            let sign = if search.metric == Metric::InnerProduct { -1.0 } else { 1.0 };
            let ranked = |value: f64| search.queries.dtype().accumulator().round((sign * value).into()).to_f64();
            all.sort_by(|a, b| {
                let [a, b] = [a, b].map(|entry| ranked(entry.0[0]));
                a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
            });
            all[..search.k].to_vec()
        });
        match (output, ranking[*rank]) {
            (0, ([value, error], _)) => Expected::within(value, error),
            (_, (_, point)) => Expected::exactly(Scalar::Int(point as i64)),
        }
    })
}
