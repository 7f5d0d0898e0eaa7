//! The operator library, a folder for each family. This crate is internal: depend on `gemcut`.
//!
//! What is public here is the analysis of a call that the portable planner and the CPU backend share, and the
//! mapping from PyTorch's overloads.

pub mod aten;
pub mod copy;
pub mod distance;
pub mod fused;
pub mod indexing;
pub mod matmul;
pub mod pointwise;
pub mod random;
pub mod reduction;
pub mod rowwise;
pub mod scan;
pub mod sort;
mod staging;
mod strides;

use gemcut_runtime::{BuiltinOps, DType, Error, Operator, Result};

struct Family {
    ops: fn() -> Vec<Box<dyn Operator>>,
    forms: fn() -> Vec<aten::Forms>,
}

const FAMILIES: &[Family] = &[
    copy::FAMILY,
    distance::FAMILY,
    fused::FAMILY,
    indexing::FAMILY,
    matmul::FAMILY,
    pointwise::FAMILY,
    random::FAMILY,
    reduction::FAMILY,
    rowwise::FAMILY,
    scan::FAMILY,
    sort::FAMILY,
];

/// `reduce_lanes`, for kernels whose threads combine their values.
const LANES_SOURCE: &str = include_str!("lanes.cuh");

/// `Scaled`, for kernels that sum powers.
const SCALED_SOURCE: &str = include_str!("scaled.cuh");

inventory::submit!(BuiltinOps(|| FAMILIES.iter().flat_map(|family| (family.ops)()).collect()));

fn require_float(name: &str, dtype: DType) -> Result<()> {
    match dtype.is_float() {
        true => Ok(()),
        false => Err(Error::invalid(name, format!("must be f64, f32, f16 or bf16, got {dtype}"))),
    }
}

/// For references: exact enough to judge a sum in f64.
fn compensated_sum(values: impl Iterator<Item = f64>) -> f64 {
    let (total, lost) = values.fold((0.0_f64, 0.0), |(total, lost), x| {
        let (next, taken) = (total + x, total + x - total);
        (next, lost + (total - (next - taken)) + (x - taken))
    });
    if total.is_finite() { total + lost } else { total }
}
