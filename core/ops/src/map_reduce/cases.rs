//! What fusion makes of models: norms, softmax, products with a vector, and pointwise work with several outputs.

use gemcut_expression::{Builder, Term};
use gemcut_runtime::DType::{self, BF16, Bool, F16, F32, F64, I64};
use gemcut_runtime::{Arrangement, Case, Effort, Input, OutputForm, Value};

use crate::common::name_of;

/// Of the tensors `x` and `y`, a row's width `n`, the last index `i`, and the totals `a`, `b` and so on, in order.
#[derive(Clone, Copy)]
struct Formulas {
    name: &'static str,
    maxima: &'static [&'static str],
    sums: &'static [&'static str],
    /// With no dtype, that of `x`.
    results: &'static [(&'static str, Option<DType>)],
    row_results: &'static [&'static str],
}

const POINTWISE: Formulas = Formulas {
    name: "pointwise",
    maxima: &[],
    sums: &[],
    results: &[("x * y + x", None), ("x < y", Some(Bool)), ("select(x < 0.0, i, i * n)", Some(I64))],
    row_results: &[],
};
const NORM: Formulas = Formulas {
    name: "norm",
    maxima: &[],
    sums: &["x + y", "(x + y - a / n) * (x + y - a / n)"],
    results: &[("(x + y - a / n) / sqrt(b / n + 0.1)", None), ("x + y", None)],
    row_results: &["a / n"],
};
/// An element less the maximum is 0 only if both are rounded alike.
const SOFTMAX: Formulas = Formulas {
    name: "softmax",
    maxima: &["x * y"],
    sums: &["exp(x * y - a)"],
    results: &[("exp(x * y - a) / b * n", None), ("x * y - a == 0.0", Some(Bool))],
    row_results: &[],
};
const DOTS: Formulas =
    Formulas { name: "dots", maxima: &[], sums: &["x * y", "x * x"], results: &[], row_results: &["(a + b) / n"] };

fn case(formulas: Formulas, x: Input, row_rank: usize) -> Case {
    let Formulas { name, maxima, sums, results, row_results } = formulas;
    let (compute, rank) = (x.dtype.accumulator(), x.shape.len());
    let (y, mut builder) = (Input::new(x.dtype, &x.shape[rank.saturating_sub(1)..]), Builder::new(compute));
    let mut names = vec![("x", builder.operand(0, x.dtype)), ("y", builder.operand(1, x.dtype))];
    names.extend([("n", builder.operand(2, I64)), ("i", builder.operand(2 + rank, I64))]);
    let mut totals = Vec::new();
    let numbers = (sums.len()..).take(maxima.len()).chain(0..);
    for ((text, name), number) in maxima.iter().chain(sums).zip(["a", "b"]).zip(numbers) {
        totals.push(builder.formula(&Term::parse(text), &names) as i64);
        names.push((name, builder.operand(3 + rank + number, compute)));
    }
    let mut node = |text, dtype| {
        let value = builder.formula(&Term::parse(text), &names);
        builder.cast(value, dtype) as i64
    };
    let results = Vec::from_iter(results.iter().map(|&(text, dtype)| node(text, dtype.unwrap_or(x.dtype))));
    let row_results = Vec::from_iter(row_results.iter().map(|text| node(text, compute)));
    let size = Vec::from_iter(x.shape.iter().map(|&size| size as i64));
    let case = Case::new(format!("{name}/{}", name_of(&x))).ints(&size).value(Value::Int(row_rank as i64));
    let case = case.ints(&builder.finish_all().encode()).ints(&results).ints(&row_results);
    let case = case.ints(&totals[maxima.len()..]).ints(&totals[..maxima.len()]);
    case.tensor(x).tensor(y).value(Value::Int(size[rank - row_rank..].iter().product()))
}

fn refusals() -> Vec<Case> {
    let load = |operand| [gemcut_expression::Instruction::Operand as i64, F32 as i64, operand, 0, 0];
    let raw = |name: &str, row_rank, expression: &[i64], lists: [&[i64]; 4]| {
        let case = Case::new(name).ints(&[2, 3]).value(Value::Int(row_rank)).ints(expression);
        lists.into_iter().fold(case, Case::ints).tensor(Input::new(F32, &[3]))
    };
    vec![
        raw("too-many-dimensions", 3, &load(0), [&[0], &[], &[], &[]]).refused("row_rank"),
        raw("no-such-node", 1, &load(0), [&[1], &[], &[], &[]]).refused("results"),
        raw("no-result", 1, &load(0), [&[], &[], &[0], &[]]).refused("results"),
        raw("changes-along-a-row", 1, &load(0), [&[], &[0], &[], &[]]).refused("row_results"),
        raw("sum-without-rows", 0, &load(0), [&[0], &[], &[0], &[]]).refused("sums"),
        raw("sum-of-itself", 1, &load(3), [&[0], &[], &[0], &[]]).refused("expression"),
        raw("no-such-operand", 1, &load(3), [&[0], &[], &[], &[]]).refused("expression"),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    let not_finite = Input::new(F32, &[3, 40]).filled(|draw| match draw.index {
        [0, 7] => f64::NAN,
        [1, 9] => f64::INFINITY,
        _ => draw.uniform(),
    });
    let mut cases = vec![
        case(POINTWISE, Input::new(BF16, &[3, 5, 64]), 0).effort(Effort::Quick),
        case(POINTWISE, Input::new(F32, &[7, 33]), 0),
        case(POINTWISE, Input::new(F32, &[]), 0),
        case(POINTWISE, Input::new(F32, &[0, 4]), 0),
        case(NORM, Input::new(BF16, &[2, 5, 768]), 1).effort(Effort::Quick),
        case(NORM, Input::new(F64, &[5, 3, 14]), 2),
        case(NORM, Input::new(F16, &[301, 8]), 1),
        case(SOFTMAX, Input::new(F32, &[9, 100]), 1).effort(Effort::Quick).sweep_heuristics(),
        case(SOFTMAX, Input::new(F32, &[2, 5001]), 1),
        case(Formulas { name: "not-finite", ..SOFTMAX }, not_finite, 1),
        case(DOTS, Input::new(BF16, &[33, 2048]), 1),
        case(DOTS, Input::new(F32, &[2, 20000]), 1),
    ];
    for arrangement in [Arrangement::Transposed, Arrangement::Sliced, Arrangement::Reversed] {
        let input = Input::new(F16, &[6, 48]).arranged(arrangement);
        let pair = [case(POINTWISE, input.clone(), 0), case(NORM, input, 1)];
        cases.extend(pair.map(|case| case.outputs(OutputForm::Given(arrangement))));
    }
    cases.extend(refusals());
    cases
}
