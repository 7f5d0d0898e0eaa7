//! Products of matrices and vectors. Every op is one [`Product`]: `beta * addend + alpha * left @ right`, in batches.

mod call;
mod cases;
mod compose;
mod plan;
mod reference;
mod results;
mod schema;
mod split;
mod table;
mod units;

pub use call::{Matrix, Product, pitch};

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || table::ENTRIES.iter().map(|entry| Box::new(entry) as _).collect() };
