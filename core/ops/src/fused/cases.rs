//! The conformance cases of the ops that pair halves.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, OutputForm};

use super::call::Formula;
use crate::common::name_of;

pub(super) fn cases(formula: Formula) -> Vec<Case> {
    let split = if formula == Formula::RotaryBackward { "grad_out" } else { "input" };
    let case = |prefix: &str, input: Input| {
        let case = Case::new(format!("{prefix}{}", name_of(&input)));
        let (dtype, rank) = (input.dtype, input.shape.len());
        let mut halved = input.shape.clone();
        halved.iter_mut().rev().take(1).for_each(|width| *width /= 2);
        let table = Input::new(dtype, &input.shape[rank.saturating_sub(2)..]);
        match formula {
            Formula::SiluAndMul => case.tensor(input),
            Formula::SiluAndMulBackward => case.tensor(Input::new(dtype, &halved)).tensor(input),
            Formula::Rotary | Formula::RotaryBackward => case.tensor(input).tensor(table.clone()).tensor(table),
        }
    };
    let f32 = |shape: &[usize]| Input::new(DType::F32, shape);
    let spread = |dtype: &DType| Input::new(*dtype, &[2, 3, 5, 48]).filled(|draw| 9.0 * draw.uniform());
    let mut cases: Vec<_> = DType::FLOATS.iter().map(|dtype| case("", spread(dtype)).effort(Effort::Quick)).collect();
    for &arrangement in Arrangement::ALL {
        cases.push(case("", f32(&[7, 24]).arranged(arrangement)));
        if arrangement != Arrangement::Expanded {
            cases.push(
                case(&format!("out-{}/", arrangement.name()), f32(&[7, 24])).outputs(OutputForm::Given(arrangement)),
            );
        }
    }
    cases.extend([&[2][..], &[8], &[10], &[300, 2], &[3, 1030], &[0, 4], &[3, 0]].map(|shape| case("", f32(shape))));
    let specials = [f64::NAN, f64::INFINITY, -f64::INFINITY, 0.0, -100.0, 100.0, -87.0, 1e-30, 1.0];
    cases.push(case("special/", f32(&[81, 2]).filled(move |draw| specials[draw.index[0] / [1, 9][draw.index[1]] % 9])));
    cases.push(case("", Input::new(DType::BF16, &[(1 << 23) + 1, 1, 256])).effort(Effort::Large));
    cases.extend(
        [f32(&[]), f32(&[2, 3]), Input::new(DType::I32, &[4])].map(|input| case("refused/", input).refused(split)),
    );

    let pair = |name: &str, first: Input, second: Input| Case::new(name).tensor(first).tensor(second);
    let half = Input::new(DType::BF16, &[2, 3, 5, 48]);
    match formula {
        Formula::SiluAndMul => cases.push(case("", f32(&[33, 200])).sweep_heuristics()),
        Formula::SiluAndMulBackward => cases.push(pair("refused/grad", f32(&[4]), f32(&[4])).refused("grad_out")),
        Formula::Rotary | Formula::RotaryBackward => cases.extend([
            pair("f32-tables", half, f32(&[2, 1, 5, 48])).tensor(f32(&[2, 1, 5, 48])),
            pair("one-angle", f32(&[5, 8]), f32(&[5, 1])).tensor(f32(&[])),
            pair("refused/half-width", f32(&[5, 8]), f32(&[5, 4])).tensor(f32(&[5, 8])).refused("cos"),
            pair("refused/larger", f32(&[8]), f32(&[8])).tensor(f32(&[5, 8])).refused("sin"),
            pair("refused/f16-table", f32(&[8]), Input::new(DType::F16, &[8])).tensor(f32(&[8])).refused("cos"),
        ]),
    }
    cases
}
