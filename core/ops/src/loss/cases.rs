//! The conformance cases of the loss, in both directions.

use gemcut_runtime::DType::{BF16, F32, F64, I32, I64};
use gemcut_runtime::{Arrangement, Case, CaseArg, DType, Effort, Input, OutputForm, Value};

use crate::indexing::cases::{changed, indices, reshaped};

const IGNORED: i64 = 1;

fn make(backward: bool, dtype: DType, shape: &[usize], reduction: i64, weighted: bool) -> Case {
    let (batch, classes) = (&shape[..shape.len() - 1], shape[shape.len() - 1]);
    let positive = |shape: &[usize]| Input::new(dtype, shape).filled(|draw| 1.5 + draw.uniform());
    let size: Vec<_> = shape.iter().map(usize::to_string).collect();
    let mut case = Case::new(format!("{dtype}/{}/reduction={reduction}/weighted={weighted}", size.join("x")));
    if backward {
        case = case.tensor(Input::new(dtype, if reduction == 0 { batch } else { &[] }));
    }
    case = case.tensor(Input::new(dtype, shape)).tensor(indices(I64, batch, classes, false));
    case = if weighted { case.tensor(positive(&[classes])) } else { case.value(Value::None) };
    case = case.value(Value::Int(reduction)).value(Value::Int(IGNORED));
    if backward { case.tensor(positive(&[])) } else { case }
}

pub(super) fn cases(backward: bool) -> Vec<Case> {
    let make = |dtype, shape: &[usize], reduction, weighted| make(backward, dtype, shape, reduction, weighted);
    let input = usize::from(backward);
    let mut cases = Vec::new();
    for reduction in 0..3 {
        cases.extend(DType::FLOATS.iter().map(|&dtype| make(dtype, &[37, 5], reduction, true).effort(Effort::Quick)));
        let shapes: [&[usize]; 6] = [&[37, 5], &[9], &[0, 4], &[9, 1], &[3, 1031], &[2100, 3]];
        cases.extend(shapes.map(|shape| make(F32, shape, reduction, false)));
        let usual = || make(F32, &[11, 6], reduction, true);
        let target = |name: &str, value: f64| changed(usual(), name, input + 1, |target| target.filled(move |_| value));
        cases.push(target("all-ignored", IGNORED as f64));
        cases.extend([6.0, -1.0, 4294967296.0].map(|bad| target(&format!("holds={bad}"), bad).bad_index("target")));
    }
    let usual = || make(F32, &[11, 6], 0, true);
    for &arrangement in &Arrangement::ALL[1..] {
        let name = arrangement.name();
        for position in (0..input + 3).filter(|&position| matches!(usual().args[position], CaseArg::Tensor(_))) {
            cases.push(changed(usual(), &format!("{position}-{name}"), position, |input| input.arranged(arrangement)));
        }
        if arrangement != Arrangement::Expanded {
            cases.push(
                changed(usual(), &format!("out-{name}"), 0, |input| input).outputs(OutputForm::Given(arrangement)),
            );
        }
    }
    let with = |name, position, dtype, shape: &[usize]| {
        changed(usual(), name, position, |input| reshaped(input, dtype, shape))
    };
    cases.extend([
        with("i32", input + 1, I32, &[11]),
        make(F32, &[4200, 3], 1, true).sweep_heuristics(),
        make(BF16, &[(1 << 21) + 1, 1025], 0, false).effort(Effort::Large),
        with("rank", input, F32, &[11, 6, 1]).refused("input"),
        with("integers", input, I64, &[11, 6]).refused("input"),
        with("short-target", input + 1, I64, &[10]).refused("target"),
        with("short-weight", input + 2, F32, &[5]).refused("weight"),
        with("f64-weight", input + 2, F64, &[6]).refused("weight"),
        make(F32, &[11, 6], 3, true).refused("reduction"),
    ]);
    if backward {
        cases.extend([
            with("one-grad", 0, F32, &[]).refused("grad_output"),
            with("totals", 6, F32, &[2]).refused("total_weight"),
        ]);
    }
    cases
}
