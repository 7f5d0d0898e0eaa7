//! The operator library, a folder for each family. This crate is internal: depend on `gemcut`.
//!
//! What is public here is the analysis of a call that the portable planner shares with backends and hosts.

mod attention;
mod channel_norm;
pub mod common;
mod convolution;
pub mod copy;
pub mod distance;
pub mod evaluate;
pub mod foreach;
pub mod fused;
pub mod indexing;
pub mod loss;
mod map_reduce;
pub mod matmul;
pub mod neighbours;
mod optimizer;
pub mod pointwise;
pub mod random;
pub mod reduction;
pub mod rowwise;
pub mod scan;
pub mod search;
pub mod sort;
pub mod spatial;

use gemcut_runtime::{BuiltinOps, FormerNames};

use crate::common::Family;

const FAMILIES: &[Family] = &[
    attention::FAMILY,
    channel_norm::FAMILY,
    convolution::FAMILY,
    copy::FAMILY,
    distance::FAMILY,
    evaluate::FAMILY,
    foreach::FAMILY,
    fused::FAMILY,
    indexing::FAMILY,
    loss::FAMILY,
    map_reduce::FAMILY,
    matmul::FAMILY,
    neighbours::FAMILY,
    optimizer::FAMILY,
    pointwise::FAMILY,
    random::FAMILY,
    reduction::FAMILY,
    rowwise::FAMILY,
    scan::FAMILY,
    search::FAMILY,
    sort::FAMILY,
    spatial::FAMILY,
];

inventory::submit!(BuiltinOps(|| FAMILIES.iter().flat_map(|family| (family.ops)()).collect()));

inventory::submit!(FormerNames(&[
    ("MEND_TILE", Some("RECOMPUTE_TILE")),
    ("PACK", Some("VEC")),
    ("WIDE", Some("WIDE_TILE")),
    ("WGMMA", Some("WIDE_TILE")),
    ("knn_rerank", None),
    ("SIFT", Some("PREFILTER")),
    ("TURNED", Some("TRANSPOSED")),
    ("pointwise_turned", Some("pointwise_transposed")),
    ("rowwise_turned", Some("rowwise_transposed")),
]));
