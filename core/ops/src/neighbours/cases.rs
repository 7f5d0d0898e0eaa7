//! The conformance cases of `knn`. On a grid, ties are many and exact, and no other distances are close.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, OutputForm, Value};

use super::call::Metric;

fn grid(dtype: DType, rows: usize, features: usize) -> Input {
    Input::new(dtype, &[rows, features]).filled(|draw| (3.0 * draw.uniform()).round())
}

fn case(name: &str, queries: Input, points: Input, k: i64, p: f64) -> Case {
    let case = Case::new(format!("{}/{name}/k={k}/p={p}", queries.dtype));
    case.tensor(queries).tensor(points).value(Value::Int(k)).value(Value::Float(p))
}

fn in_blocks(case: Case) -> Case {
    in_columns(case, 32).pin("knn", "ROWS", 16).pin("knn_scan", "ROWS", 16)
}

fn in_columns(case: Case, columns: i64) -> Case {
    case.pin("knn", "COLUMNS", columns).pin("knn_scan", "COLUMNS", columns)
}

fn filtered(case: Case, every: i64, group: i64) -> Case {
    case.pin("knn_scan", "PREFILTER", 1).pin("knn_scan", "EVERY", every).pin("knn_scan", "GROUP", group).pin(
        "cpu_cdist_by_products",
        "USE",
        1,
    )
}

fn by_metric(metric: usize, name: &str, queries: Input, points: Input, k: i64) -> Case {
    case(&format!("{}/{name}", Metric::NAMES[metric]), queries, points, k, 2.0).value(Value::Int(metric as i64))
}

type Fill = fn(usize, usize, f64) -> f64;

fn wave(row: usize, feature: usize) -> f64 {
    ((row * 131 + feature * feature * 71 + row * feature * 7) as f64).sin()
}

/// From a row, a feature and noise. Scores tie only where rows are equal or zero.
const FILLS: [(&str, Fill); 7] = [
    ("plain", |_, _, noise| noise),
    ("repeated", |row, feature, _| wave(row % 10, feature)),
    ("all-equal", |_, feature, _| wave(1, feature)),
    ("zeros", |row, _, noise| if row % 3 == 0 { 0.0 } else { noise }),
    ("not-finite", |row, feature, noise| if row % 4 == 1 && feature == 2 { f64::NAN } else { noise }),
    ("tiny", |row, _, noise| noise * if row % 2 == 0 { 1e-15 } else { 1e-11 }),
    ("huge", |row, _, noise| noise * if row % 2 == 0 { 1e15 } else { 1e11 }),
];

fn rows(dtype: DType, shape: &[usize], fill: Fill) -> Input {
    Input::new(dtype, shape).filled(move |draw| {
        let (feature, row) = draw.index.split_last().map_or((0, 0), |(feature, rest)| (*feature, rest.iter().sum()));
        fill(row, feature, draw.uniform())
    })
}

/// Each metric, with and without the filter.
fn metrics() -> Vec<Case> {
    let (mut cases, plain) = (Vec::new(), |shape: &[usize]| rows(DType::F32, shape, FILLS[0].1));
    for metric in [Metric::Minkowski, Metric::Cosine, Metric::InnerProduct].map(|metric| metric as usize) {
        for (name, fill) in FILLS {
            let [queries, points] = [7, 600].map(|count| rows(DType::F32, &[count, 12], fill));
            cases.push(by_metric(metric, name, queries.clone(), points.clone(), 4));
            cases.push(filtered(by_metric(metric, &format!("{name}/filtered"), queries, points, 4), 2, 32));
        }
        let mut both = |name: &str, queries: Input, points: Input, k| {
            let case = |name: &str| by_metric(metric, name, queries.clone(), points.clone(), k);
            let strided = case(&format!("{name}/filtered")).outputs(OutputForm::Given(Arrangement::Sliced));
            cases.extend([case(name), filtered(in_blocks(strided), 1, 1)]);
        };
        both("vector", plain(&[12]), plain(&[70, 12]), 3);
        both("vector-in-batches", plain(&[12]), plain(&[2, 70, 12]), 3);
        both("batches", plain(&[2, 1, 3, 12]), plain(&[3, 40, 12]), 3);
        both("shared-points", plain(&[3, 7, 12]).arranged(Arrangement::Sliced), plain(&[1, 70, 12]), 40);
        both("no-features", plain(&[2, 0]), plain(&[9, 0]), 2);
        both("bf16-points", plain(&[5, 75]), rows(DType::BF16, &[70, 75], FILLS[0].1), 3);
        for dtype in [DType::F16, DType::F64] {
            cases.push(by_metric(
                metric,
                "plain",
                rows(dtype, &[5, 12], FILLS[0].1),
                rows(dtype, &[70, 12], FILLS[0].1),
                3,
            ));
        }
        let large = by_metric(metric, "many", plain(&[300, 136]), plain(&[3000, 136]), 3);
        cases.push(large.effort(Effort::Large));
    }
    let sampled = by_metric(1, "sampled", plain(&[7, 12]), plain(&[300, 12]), 2);
    cases.push(filtered(sampled, 2, 32).effort(Effort::Quick).sweep_heuristics());
    // The points differ by less than f16 can tell, so the bounds must hold for the filter to keep the right ones.
    let close = |count| rows(DType::F32, &[count, 12], |row, feature, noise| wave(row % 2, feature) + 1e-3 * noise);
    cases.push(filtered(by_metric(0, "tight-clusters", close(7), close(1500), 4), 1, 32));
    // Many different points are at each distance, by terms that products round differently.
    let tenths = |count| rows(DType::F32, &[count, 24], |_, _, noise| if noise > 0.0 { 0.1 } else { 0.0 });
    cases.push(filtered(case("equal-terms", tenths(7), tenths(2500), 20, 2.0), 2, 32));
    cases.push(filtered(case("tight-clusters", close(7), close(2500), 4, 1.0), 1, 32));
    let refused = |name, queries: &[usize], points: &[usize], metric, p| {
        case(&format!("refused-{name}"), plain(queries), plain(points), 1, p).value(Value::Int(metric))
    };
    cases.extend([
        refused("metric", &[2, 4], &[3, 4], 4, 2.0).refused("metric"),
        refused("euclidean", &[2, 4], &[3, 4], 3, 1.0).refused("p"),
        by_metric(3, "plain", plain(&[2, 4]), plain(&[9, 4]), 2),
        refused("cosine", &[2, 4], &[3, 4], 1, 1.0).refused("p"),
        refused("rank", &[], &[3, 4], 0, 2.0).refused("queries"),
        refused("vector", &[2, 4], &[4], 0, 2.0).refused("points"),
        refused("batches", &[2, 2, 4], &[3, 3, 4], 0, 2.0).refused("points"),
        case("refused-dtype", grid(DType::F16, 2, 4), plain(&[3, 4]), 1, 2.0).refused("points"),
    ]);
    cases
}

pub(super) fn knn() -> Vec<Case> {
    let f32 = |rows| grid(DType::F32, rows, 4);
    let mut cases = vec![case("one-block", f32(5), f32(70), 3, 2.0).effort(Effort::Quick)];
    cases.extend(
        DType::FLOATS.iter().map(|&dtype| in_blocks(case("blocks", grid(dtype, 19, 4), grid(dtype, 165, 4), 7, 2.0))),
    );
    cases.extend([1.0, f64::INFINITY].map(|p| in_blocks(case("blocks", f32(19), f32(165), 7, p))));
    for dtype in [DType::F16, DType::BF16] {
        // The distances differ by less than the dtype can tell, and the nearest points come last.
        let points =
            Input::new(dtype, &[200, 2]).filled(|draw| [8.0, (207 - draw.index[0]) as f64 / 256.0][draw.index[1]]);
        let origin = Input::new(dtype, &[3, 2]).filled(|_| 0.0);
        for p in [1.0, 2.0] {
            let close = |name| case(name, origin.clone(), points.clone(), 1, p);
            cases.extend([close("close").effort(Effort::Quick), in_blocks(close("close-in-blocks"))]);
        }
    }
    // Many different points are at each distance, which matrix units round differently.
    let coarse = |rows| Input::new(DType::F32, &[rows, 32]).filled(|draw| 100.25 * (draw.bits % 2) as f64);
    let by_products = |case: Case| filtered(case, 1, 1);
    cases.push(by_products(case("equal-distances", coarse(20), coarse(900), 10, 2.0)).effort(Effort::Quick));
    cases.push(in_columns(by_products(case("equal-distances-in-blocks", coarse(20), coarse(900), 70, 2.0)), 256));
    cases.push(case("sweep", coarse(3), coarse(300), 5, 2.0).sweep_heuristics());
    let far = Input::new(DType::F16, &[70, 4]).filled(|draw| 6e4 - 32.0 * (draw.bits % 50) as f64);
    cases.push(case("distances-overflow", grid(DType::F16, 3, 4), far, 4, 2.0));
    cases.extend([0, 1, 33, 67].map(|k| in_blocks(case("edges", f32(3), f32(67), k, 2.0))));
    let not_finite = f32(70).filled(|draw| [f64::NAN, f64::INFINITY, 1.0, 2.0][draw.index[0] % 4]);
    // Far from any grid, each of ten points comes back again and again.
    let repeated =
        Input::new(DType::F32, &[700, 40]).filled(|draw| ((draw.index[0] % 10 * 40 + draw.index[1]) as f64).sin());
    let (transposed, sliced) = (f32(19).arranged(Arrangement::Transposed), f32(70).arranged(Arrangement::Sliced));
    cases.extend([
        in_blocks(case("not-finite", f32(3), not_finite, 60, 2.0)),
        in_columns(case("repeated", Input::new(DType::F32, &[9, 40]), repeated, 5, 2.0), 256),
        in_blocks(case("strided", transposed, sliced, 4, 2.0)).outputs(OutputForm::Given(Arrangement::Transposed)),
        case("no-queries", f32(0), f32(9), 2, 2.0),
        case("no-features", grid(DType::F32, 2, 0), grid(DType::F32, 9, 0), 2, 2.0),
        case("many", grid(DType::F32, 3000, 64), grid(DType::F32, 9000, 64), 10, 2.0)
            .pin("knn", "COLUMNS", 4096)
            .effort(Effort::Large),
        case("refused", f32(2), f32(3), 4, 2.0).refused("k"),
        case("refused", f32(2), f32(3), -1, 2.0).refused("k"),
        case("refused", f32(2), f32(3), 1, -1.0).refused("p"),
        case("refused-features", f32(2), grid(DType::F32, 3, 5), 1, 2.0).refused("points"),
    ]);
    [cases, metrics()].concat()
}
