//! The conformance cases of the scan family. The ops share their kernels, so `cumsum` takes most of the layouts.

use gemcut_runtime::{Arrangement, Case, DType, Draw, Effort, Input, OutputForm, Scalar, Value};

use super::table::Scan;

/// Values whose running total neither dies out nor overflows.
fn input(scan: Scan, dtype: DType, shape: &[usize]) -> Input {
    let mut input = Input::new(dtype, shape);
    match scan {
        Scan::Product if dtype.is_float() => {
            input = input.filled(|draw| (draw.uniform() / 16.0).exp() * if draw.bits & 1 == 0 { 1.0 } else { -1.0 })
        }
        Scan::Product if dtype != DType::Bool => {
            input.fill = std::sync::Arc::new(|draw| Scalar::Int(draw.bits as i64 | 1))
        }
        Scan::LogSumExp => input = input.filled(|draw| draw.uniform() * 4.0),
        _ => {}
    }
    input
}

fn case(what: &str, input: Input, dim: i64) -> Case {
    let size: Vec<_> = input.shape.iter().map(usize::to_string).collect();
    Case::new(format!("{}/{what}{}/dim={dim}", input.dtype, size.join("x"))).tensor(input).value(Value::Int(dim))
}

/// Takes the rows through shared memory, however few they are.
fn short(what: &str, input: Input) -> Case {
    case(&format!("short-{what}"), input, -1).pin("scan_short", "USE", 1)
}

fn specials(draw: Draw<'_>) -> f64 {
    [f64::NAN, f64::INFINITY, -f64::INFINITY, -f64::INFINITY, -0.0, 0.0, 1.0, -2.0, 3.0, 200.0][draw.bits as usize % 10]
}

pub(super) fn cases(scan: Scan) -> Vec<Case> {
    let plain = |dtype, shape: &[usize], dim| case("", input(scan, dtype, shape), dim);
    let dtypes = match scan {
        Scan::Sum => DType::ALL,
        Scan::Product => &[DType::F64, DType::F32, DType::BF16, DType::I32, DType::Bool],
        Scan::LogSumExp => &[DType::F64, DType::F32, DType::F16],
    };
    let mut cases = Vec::new();
    for &dtype in dtypes {
        let effort = if matches!(dtype, DType::F32 | DType::BF16) { Effort::Quick } else { Effort::Normal };
        cases.extend([plain(dtype, &[3, 1101], -1).effort(effort), plain(dtype, &[70, 24], 0).effort(effort)]);
        cases.push(short("", input(scan, dtype, &[301, 33])));
    }
    cases.push(short("specials-", Input::new(DType::F32, &[200, 5]).filled(specials)));
    for dim in 0..2 {
        cases.push(case("specials-", Input::new(DType::F32, &[200, 4]).filled(specials), dim));
    }
    cases.extend([
        plain(DType::F32, &[9001], 0).pin("scan_rows", "SPLITS", 4),
        plain(DType::F32, &[1100, 8], 0).pin("scan_columns", "SPLITS", 4),
        plain(DType::F32, &[], -1),
        plain(DType::F32, &[3, 0], 1),
        plain(DType::F32, &[0, 3], 1),
        plain(DType::F32, &[2, 3], 2).refused("dim"),
        plain(DType::F32, &[], i64::MIN).refused("dim"),
    ]);
    let converted = |from: Input, to: DType| case(&format!("to-{to}-"), from, 1).value(Value::DType(to));
    match scan {
        Scan::LogSumExp => cases.push(plain(DType::I32, &[3], 0).refused("input")),
        _ => cases.extend([
            converted(input(scan, DType::I16, &[5, 37]), DType::I8),
            converted(input(scan, DType::BF16, &[5, 37]), DType::F32),
            converted(input(scan, DType::F32, &[5, 37]), DType::BF16),
            converted(Input::new(DType::F32, &[5, 37]).filled(|draw| draw.uniform() * 9.0), DType::I32),
            converted(Input::new(DType::F32, &[5, 37]), DType::Bool).refused("dtype"),
        ]),
    }
    if scan == Scan::Sum {
        cases.extend(layouts());
    }
    cases
}

fn layouts() -> Vec<Case> {
    let plain = |dtype, shape: &[usize], dim| case("", Input::new(dtype, shape), dim);
    let mut cases = Vec::new();
    for dim in 0..3 {
        for &arrangement in Arrangement::ALL {
            let input = Input::new(DType::F32, &[5, 19, 12]);
            let named = |what: &str, input| case(&format!("{what}-{}-", arrangement.name()), input, dim);
            cases.push(named("input", input.clone().arranged(arrangement)));
            let forms = [
                named("out", input.clone()).outputs(OutputForm::Given(arrangement)),
                named("in-place", input.arranged(arrangement)).outputs(OutputForm::InPlace(0)),
            ];
            cases.extend(
                forms.map(|case| if arrangement == Arrangement::Expanded { case.refused("out") } else { case }),
            );
        }
    }
    for width in [1, 2, 3, 15, 16, 17, 33, 255, 1024, 4095, 4096, 4097] {
        cases.extend([DType::F32, DType::BF16].map(|dtype| plain(dtype, &[(600 / width).max(5), width], 1)));
    }
    cases.extend([
        plain(DType::F32, &[2, 2048], 1).effort(Effort::Quick),
        plain(DType::BF16, &[2, 2048], 1).effort(Effort::Quick),
        plain(DType::F32, &[70_001], 0),
        plain(DType::F32, &[9000, 3], 0),
        plain(DType::F32, &[300, 67], 0),
        plain(DType::F32, &[3, 1028], 0),
        plain(DType::F32, &[1; 64], 63),
        plain(DType::I32, &[0], 0),
        plain(DType::Bool, &[2, 9001], 1).pin("scan_rows", "SPLITS", 8),
        plain(DType::F32, &[2, 9003], 1).pin("scan_rows", "SPLITS", 2).outputs(OutputForm::InPlace(0)),
        short("", Input::new(DType::F32, &[3, 501, 3])).sweep_heuristics(),
        short("", Input::new(DType::BF16, &[99, 127])).sweep_heuristics(),
        short("", Input::new(DType::I8, &[999, 9])).value(Value::DType(DType::I8)),
        short("in-place-", Input::new(DType::F32, &[700, 7])).outputs(OutputForm::InPlace(0)),
        short("padded-", Input::new(DType::F32, &[70, 7]).arranged(Arrangement::Padded)),
        short("misaligned-", Input::new(DType::F32, &[70, 7]).arranged(Arrangement::Misaligned)),
        plain(DType::F32, &[3, 4501], 1).sweep_heuristics(),
        plain(DType::F32, &[530, 20], 0).sweep_heuristics(),
    ]);
    // Short lines, because the reference keeps each one that is sampled.
    for (shape, dim) in [([(1 << 27) + 1, 17], 1), ([17, (1 << 27) + 8], 0)] {
        cases.push(plain(DType::U8, &shape, dim).value(Value::DType(DType::U8)).effort(Effort::Large));
    }
    cases
}
