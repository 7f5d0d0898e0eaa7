//! The operator library, a folder for each family. This crate is internal: depend on `gemcut`.
//!
//! What is public here is the analysis of a call that the portable planner and the CPU backend share, and the
//! mapping from PyTorch's overloads.

pub mod aten;
pub mod copy;
pub mod distance;
pub mod random;

use gemcut_runtime::{BuiltinOps, DType, Error, Operator, Result};

fn all() -> Vec<Box<dyn Operator>> {
    vec![
        Box::new(distance::Cdist),
        Box::new(distance::CdistBackward),
        Box::new(copy::SelectScatter),
        Box::new(random::Randn),
    ]
}

inventory::submit!(BuiltinOps(all));

fn require_float(name: &str, dtype: DType) -> Result<()> {
    match dtype.is_float() {
        true => Ok(()),
        false => Err(Error::invalid(name, format!("must be f64, f32, f16 or bf16, got {dtype}"))),
    }
}
