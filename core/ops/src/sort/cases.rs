//! The conformance cases of the sort family.

use gemcut_runtime::{Arrangement, Case, DType, Draw, Effort, Input, OutputForm, Scalar, Value};

/// A `topk` if it has a `k`, and otherwise a `sort`.
fn case(what: &str, input: Input, k: Option<i64>, dim: i64, descending: bool) -> Case {
    let size: Vec<_> = input.shape.iter().map(usize::to_string).collect();
    let (kept, order) = (k.map(|k| format!("/k={k}")).unwrap_or_default(), if descending { "down" } else { "up" });
    let case = Case::new(format!("{}/{what}{}{kept}/dim={dim}/{order}", input.dtype, size.join("x"))).tensor(input);
    k.into_iter().chain([dim]).map(Value::Int).fold(case, Case::value).value(Value::Bool(descending))
}

fn specials(draw: Draw<'_>) -> f64 {
    let size = [f64::NAN, f64::INFINITY, 0.0, 1e-310, 1e-40, 1e-7, 1.0, 65504.0][draw.bits as usize % 8];
    if draw.bits & 8 == 0 { size } else { -size }
}

/// Mostly ties, with the values whose keys are first and last.
fn extremes(dtype: DType, shape: &[usize]) -> Input {
    let mut input = Input::new(dtype, shape).filled(specials);
    if !dtype.is_float() {
        let lowest = i64::MIN >> (64 - 8 * dtype.size());
        input.fill = std::sync::Arc::new(move |draw| Scalar::Int([lowest, !lowest, -1, 0, 1][draw.bits as usize % 5]));
    }
    input
}

/// What both ops must handle. `k` is at most 4.
fn shared(k: Option<i64>) -> Vec<Case> {
    let mut cases = Vec::new();
    for descending in [false, true] {
        for &dtype in DType::ALL {
            let is_quick = descending && matches!(dtype, DType::F32 | DType::BF16 | DType::I64);
            let effort = if is_quick { Effort::Quick } else { Effort::Normal };
            cases.push(case("", Input::new(dtype, &[3, 300]), k, -1, descending).effort(effort));
            cases.push(case("extremes-", extremes(dtype, &[9, 13]), k, 1, descending));
        }
    }
    for dim in 0..3 {
        for &arrangement in Arrangement::ALL {
            let input = Input::new(DType::F32, &[4, 5, 12]).filled(specials);
            let named = |what: &str, input| case(&format!("{what}-{}-", arrangement.name()), input, k, dim, dim == 1);
            cases.push(named("input", input.clone().arranged(arrangement)));
            let given = named("out", input).outputs(OutputForm::Given(arrangement));
            cases.push(if arrangement == Arrangement::Expanded { given.refused("values") } else { given });
        }
    }
    let plain = |shape: &[usize], k, dim| case("", Input::new(DType::F32, shape), k, dim, true);
    let one = k.map(|_| 1);
    cases.extend([plain(&[], one, 0), plain(&[1; 64], one, 63), plain(&[0, 5], k, 1), plain(&[5, 0], k.map(|_| 0), 1)]);
    cases.extend([plain(&[5, 5], k, 2).refused("dim"), plain(&[], one, i64::MIN).refused("dim")]);
    cases
}

pub(super) fn sort() -> Vec<Case> {
    let plain = |dtype, shape: &[usize]| case("", Input::new(dtype, shape), None, -1, false);
    let mut cases = shared(None);
    cases.extend([1, 2, 8, 9, 33, 256, 257, 2048, 2049, 4096].map(|n| plain(DType::F32, &[(600 / n).max(1), n])));
    cases.extend([
        plain(DType::F32, &[2, 4100]).effort(Effort::Quick),
        plain(DType::F64, &[4500]),
        plain(DType::BF16, &[10_300]),
        case("extremes-", extremes(DType::F32, &[4100, 2]), None, 0, true),
        case("extremes-", extremes(DType::I64, &[2100]), None, 0, false),
        case("rising-", Input::new(DType::F32, &[6200]).filled(|draw| draw.index[0] as f64), None, 0, true),
        plain(DType::F32, &[1100]).sweep_heuristics(),
        plain(DType::U8, &[(1 << 27) + 1, 17]).effort(Effort::Large),
    ]);
    let by_digits = |what: &str, input, descending| {
        case(&format!("radix-{what}"), input, None, 0, descending).pin("radix_sort", "USE", 1)
    };
    cases.extend([
        by_digits("", Input::new(DType::F32, &[1300]), false).pin("radix_sort", "ITEMS", 4).effort(Effort::Quick),
        by_digits("", Input::new(DType::U8, &[4200, 2]), true),
        by_digits("extremes-", extremes(DType::BF16, &[1100]), true).pin("radix_sort", "ITEMS", 4),
        by_digits("extremes-", extremes(DType::I64, &[700]), false).pin("radix_sort", "ITEMS", 4),
    ]);
    cases
}

pub(super) fn topk() -> Vec<Case> {
    let plain = |dtype, shape: &[usize], k| case("", Input::new(dtype, shape), Some(k), -1, true);
    let mut cases = shared(Some(3));
    let sizes =
        [(300, 8, 2), (70, 64, 8), (9, 256, 9), (5, 1000, 10), (2, 5000, 1), (1, 3000, 700), (3, 40, 40), (3, 9, 0)];
    cases.extend(sizes.map(|(lines, length, k)| plain(DType::F32, &[lines, length], k)));
    cases.extend([
        plain(DType::F32, &[2, 6200], 50).pin("sort", "SPLITS", 4),
        plain(DType::F64, &[4100], 64).pin("sort", "SPLITS", 4),
        plain(DType::F32, &[2, 3000], 2100),
        plain(DType::U8, &[3000], 2100).pin("radix_sort", "USE", 1),
        plain(DType::F32, &[8300], 600).pin("sort", "BLOCK", 64),
        // The longest line whose indices fit in 16 bits, and the next. The best are at the end.
        case("rising-", Input::new(DType::BF16, &[1 << 16]).filled(last_are_nan), Some(5), 0, true),
        case("rising-", Input::new(DType::BF16, &[(1 << 16) + 1]).filled(last_are_nan), Some(5), 0, true),
        case("equal-", Input::new(DType::F32, &[6200]).filled(|_| 1.0), Some(20), 0, true).pin("sort", "SPLITS", 4),
        plain(DType::F32, &[2, 1100], 11).sweep_heuristics(),
        plain(DType::U8, &[(1 << 27) + 1, 17], 2).effort(Effort::Large),
        plain(DType::F32, &[5], 6).refused("k"),
        plain(DType::F32, &[5], -1).refused("k"),
        plain(DType::F32, &[], 0).refused("k"),
    ]);
    cases.extend(prefiltered());
    cases
}

/// Odd lengths start each line at another place in a vector.
fn prefiltered() -> Vec<Case> {
    let prefiltered = |what: &str, input: Input, k, descending| {
        case(&format!("prefiltered-{what}"), input, Some(k), -1, descending)
            .pin("sort", "PREFILTER", 1)
            .pin("sort", "LANES", 16)
    };
    let f32 = |shape: &[usize]| Input::new(DType::F32, shape);
    let mut cases = Vec::new();
    for &dtype in DType::ALL {
        cases.push(prefiltered("", Input::new(dtype, &[9, 3001]), 10, true));
        cases.push(prefiltered("extremes-", extremes(dtype, &[9, 77]), 16, false));
    }
    let by_column = |value: fn(f64) -> f64| f32(&[5, 1025]).filled(move |draw| value(draw.index[1] as f64));
    cases.extend([
        prefiltered("rising-", by_column(|column| column), 16, true),
        prefiltered("rising-", by_column(|column| column), 16, false),
        prefiltered("equal-", by_column(|_| f64::NAN), 7, false),
        // Each group's best is at one end of it, and ties with those of other groups.
        prefiltered("waves-", by_column(|column| column % 48.0), 16, true),
        prefiltered("split-", f32(&[3, 2051]), 12, true).pin("sort", "SPLITS", 64),
        prefiltered("misaligned-", f32(&[3, 1024]).arranged(Arrangement::Misaligned), 1, true),
        prefiltered("last-", Input::new(DType::BF16, &[1 << 16]).filled(last_are_nan), 5, true)
            .pin("sort", "SPLITS", 1),
    ]);
    cases
}

fn last_are_nan(draw: Draw<'_>) -> f64 {
    if draw.index[0] >= (1 << 16) - 2 { f64::NAN } else { draw.index[0] as f64 }
}
