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

pub(super) fn cases() -> Vec<Case> {
    let f32 = |rows| grid(DType::F32, rows, 4);
    let mut cases = vec![case("one-block", f32(5), f32(70), 3, 2.0).effort(Effort::Quick)];
    cases.extend(
        DType::FLOATS.iter().map(|&dtype| in_blocks(case("blocks", grid(dtype, 19, 4), grid(dtype, 165, 4), 7, 2.0))),
    );
    cases.extend([1.0, f64::INFINITY].map(|p| in_blocks(case("blocks", f32(19), f32(165), 7, p))));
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
