//! The overloads of each family of ops.

mod copy;
mod distance;
mod fill;
mod indexing;
mod matmul;
mod pointwise;
mod random;
mod reduction;
mod rowwise;
mod scan;
mod sort;

use crate::overload::Forms;

pub(crate) fn all() -> impl Iterator<Item = Forms> {
    let families = [
        copy::forms,
        distance::forms,
        fused,
        indexing::forms,
        matmul::forms,
        pointwise::forms,
        fill::forms,
        random::forms,
        reduction::forms,
        rowwise::forms,
        scan::forms,
        sort::forms,
    ];
    families.into_iter().flat_map(|family| family())
}

fn fused() -> Vec<Forms> {
    [
        "silu_and_mul",
        "silu_and_mul_backward",
        "rotary_embedding",
        "rotary_embedding_backward",
        "add_rms_norm",
        "add_rms_norm_backward",
    ]
    .map(Forms::own)
    .into()
}
