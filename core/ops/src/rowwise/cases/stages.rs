//! The shapes and pinned heuristics that take an op through each stage of the kernel.

use gemcut_runtime::{Case, DType, Effort, Input};

pub(super) fn renamed(mut case: Case, prefix: &str) -> Case {
    case.name = format!("{prefix}/{}", case.name);
    case
}

/// Makes chunks so short that a small case is streamed, in `splits` parts.
pub(super) fn streamed(mut case: Case, splits: i64) -> Case {
    case.name += &format!("/splits={splits}");
    let pins = |case: Case, kernel| case.pin(kernel, "LANES", 16).pin(kernel, "ITEMS", 2).pin(kernel, "SPLITS", splits);
    ["rowwise", "rowwise_transposed", "rowwise_across"].into_iter().fold(case, pins)
}

/// Takes the rows through shared memory, however few they are.
pub(super) fn short(case: Case) -> Case {
    renamed(case, "short").pin("rowwise_short", "USE", 1)
}

/// Each dtype held in registers, and f32 with short rows and in the streamed stages. Rows are the last dimension.
pub(super) fn stages(case: impl Fn(Input) -> Case) -> Vec<Case> {
    let f32 = |shape: &[usize]| case(Input::new(DType::F32, shape));
    let held = DType::FLOATS.iter().map(|&dtype| case(Input::new(dtype, &[3, 3, 200])).effort(Effort::Quick));
    held.chain([f32(&[300, 7]), f32(&[0, 8]), f32(&[2, 0]), streamed(f32(&[5, 701]), 1), streamed(f32(&[5, 701]), 4)])
        .collect()
}
