//! What the cases of several ops use.

use gemcut_runtime::{Arrangement, Case, DType, Draw, OutputForm};

/// A dtype of each size.
pub(super) const SIZED: [DType; 4] = [DType::U8, DType::BF16, DType::F32, DType::I64];

/// The same call into a given output.
pub(super) fn into(case: Case, arrangement: Arrangement) -> Case {
    let case = case.outputs(OutputForm::Given(arrangement));
    if arrangement == Arrangement::Expanded { case.refused("out") } else { case }
}

pub(super) fn specials(draw: Draw<'_>) -> f64 {
    [f64::NAN, f64::INFINITY, -f64::INFINITY, -0.0, 1e-310, 1e-40, 1e-7, 65520.0][draw.bits as usize % 8]
}
