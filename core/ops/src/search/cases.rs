//! The conformance cases of the search family.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, OutputForm, Value};

use crate::common::name_of;

const SPECIALS: [f64; 7] = [f64::NEG_INFINITY, -1.0, -0.0, 0.0, 1.0, f64::INFINITY, f64::NAN];

/// Integers from 0 to 119, so that many are equal.
fn small(dtype: DType, shape: &[usize]) -> Input {
    Input::new(dtype, shape).filled(|draw| (draw.bits % 120) as f64)
}

/// Rows that rise in steps of 3 up to 100, each from its own start.
fn rising(dtype: DType, shape: &[usize]) -> Input {
    let length = shape.last().copied().unwrap_or(1);
    Input::new(dtype, shape).filled(move |draw| match draw.index {
        [batch @ .., at] => (at * 30 / length * 3 + batch.iter().sum::<usize>()) as f64,
        [] => 0.0,
    })
}

fn specials(count: usize) -> Input {
    Input::new(DType::F32, &[count]).filled(|draw| SPECIALS[draw.index[0] % SPECIALS.len()])
}

/// Neighbours that f64 cannot tell apart.
fn huge(count: usize, step: i64) -> Input {
    let mut input = Input::new(DType::I64, &[count]);
    input.fill = std::sync::Arc::new(move |draw| gemcut_runtime::Scalar::Int((1 << 60) + step * draw.index[0] as i64));
    input
}

fn case(name: &str, first: Input, second: Input, flag: bool) -> Case {
    let case = Case::new(format!("{}/{}/{name}{flag}", name_of(&first), name_of(&second)));
    case.tensor(first).tensor(second).value(Value::Bool(flag))
}

pub(super) fn searchsorted() -> Vec<Case> {
    let f32 = DType::F32;
    let mut cases = Vec::new();
    for right in [false, true] {
        let case = |lists, values| case("right=", lists, values, right);
        cases.push(case(rising(f32, &[2, 3, 70]), small(f32, &[2, 3, 50])).effort(Effort::Quick));
        cases.extend([0, 1, 2, 1000].map(|length| case(rising(f32, &[length]), small(f32, &[3, 99]))));
        cases.extend([case(specials(7), specials(14)), case(huge(50, 2), huge(101, 1))]);
    }
    let case = |lists, values| case("right=", lists, values, false);
    let others = [DType::F64, DType::BF16, DType::I32, DType::U8, DType::Bool];
    cases.extend(others.map(|dtype| case(rising(dtype, &[41]), small(dtype, &[300]))));
    for arrangement in [Arrangement::Transposed, Arrangement::Sliced, Arrangement::Reversed] {
        let strided = case(rising(f32, &[4, 33]).arranged(arrangement), small(f32, &[4, 9]).arranged(arrangement));
        cases.push(strided.outputs(OutputForm::Given(arrangement)));
    }
    let halves = Input::new(f32, &[200]).filled(|draw| draw.index[0] as f64 / 2.0);
    cases.extend([
        case(rising(DType::I32, &[40]), halves),
        case(rising(f32, &[40]), small(f32, &[])).value(Value::DType(DType::I32)),
        case(rising(f32, &[40]), small(f32, &[0])),
        case(rising(f32, &[40]), small(f32, &[2100])).sweep_heuristics(),
        Case::new("number").tensor(rising(DType::I32, &[40])).value(Value::Float(30.5)),
        case(rising(f32, &[]), small(f32, &[3])).refused("sorted_sequence"),
        case(rising(f32, &[2, 5]), small(f32, &[3, 5])).refused("values"),
        case(rising(f32, &[5]), small(f32, &[3])).value(Value::DType(f32)).refused("dtype"),
    ]);
    cases
}

pub(super) fn isin() -> Vec<Case> {
    let f32 = DType::F32;
    let mut cases = Vec::new();
    for invert in [false, true] {
        let case = |elements, tests| case("invert=", elements, tests, invert);
        cases.extend([3, 100].map(|count| case(small(f32, &[5, 60]), small(f32, &[count])).effort(Effort::Quick)));
        cases.extend([3, 7, 70].map(|count| case(specials(14), specials(count))));
        cases.push(case(small(f32, &[9]), small(f32, &[0])));
    }
    let case = |elements, tests| case("invert=", elements, tests, false);
    let transposed = |shape| small(f32, shape).arranged(Arrangement::Transposed);
    let sparse = Input::new(DType::I32, &[9000]).filled(|draw| (draw.bits % 20_000) as f64);
    cases.extend([
        case(huge(200, 1), huge(5, 3)),
        case(huge(200, 1), huge(70, 3)),
        case(small(DType::F16, &[300]), small(DType::I8, &[80])),
        case(small(f32, &[300]), small(DType::I32, &[])),
        case(transposed(&[7, 30]), transposed(&[9, 10])).outputs(OutputForm::Given(Arrangement::Sliced)),
        case(sparse.clone(), sparse),
        case(small(f32, &[1100]), small(f32, &[40])).sweep_heuristics(),
    ]);
    cases.extend([30, 31].map(|number| {
        Case::new(format!("number={number}")).value(Value::Int(number)).tensor(rising(DType::I32, &[40]))
    }));
    cases
}

pub(super) fn nonzero() -> Vec<Case> {
    let case = |input: Input, size: i64| {
        Case::new(format!("{}/size={size}", name_of(&input)))
            .tensor(input)
            .value(Value::Int(size))
            .value(Value::Int(-7))
    };
    let mask = |shape: &[usize]| Input::new(DType::Bool, shape);
    vec![
        case(mask(&[3, 5, 20]), 200).effort(Effort::Quick),
        case(mask(&[3, 5, 20]), 20),
        case(mask(&[3, 5, 20]), 0),
        case(mask(&[30_000]), 15_500),
        case(mask(&[9, 1, 7]).arranged(Arrangement::Transposed), 40)
            .outputs(OutputForm::Given(Arrangement::Transposed)),
        case(mask(&[2, 0]), 3),
        case(mask(&[]), 2),
        case(specials(14), 12),
        case(small(DType::I32, &[500]), 500),
        case(mask(&[4]), -1).refused("size"),
    ]
}
