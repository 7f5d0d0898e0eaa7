//! The conformance cases of `knn`. Coordinates are small integers, so ties are many and exact, and no others are close.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, OutputForm, Value};

fn grid(dtype: DType, rows: usize, features: usize) -> Input {
    Input::new(dtype, &[rows, features]).filled(|draw| (3.0 * draw.uniform()).round())
}

fn case(name: &str, queries: Input, points: Input, k: i64, p: f64) -> Case {
    let case = Case::new(format!("{}/{name}/k={k}/p={p}", queries.dtype));
    case.tensor(queries).tensor(points).value(Value::Int(k)).value(Value::Float(p))
}

fn in_blocks(case: Case) -> Case {
    case.pin("knn", "ROWS", 16).pin("knn", "COLUMNS", 32)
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
    // Many different points are at each distance, which tensor cores round differently.
    let coarse = |rows| Input::new(DType::F32, &[rows, 32]).filled(|draw| 100.25 * (draw.bits % 2) as f64);
    let by_products = |case: Case| case.pin("cdist_by_products", "USE", 1);
    cases.push(by_products(case("equal-distances", coarse(20), coarse(900), 10, 2.0)).effort(Effort::Quick));
    cases.push(
        by_products(case("equal-distances-in-blocks", coarse(20), coarse(900), 70, 2.0)).pin("knn", "COLUMNS", 256),
    );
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
        case("repeated", Input::new(DType::F32, &[9, 40]), repeated, 5, 2.0).pin("knn", "COLUMNS", 256),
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
        case("refused-rank", Input::new(DType::F32, &[4]), f32(3), 1, 2.0).refused("queries"),
    ]);
    cases
}
