//! Nearest-neighbour search.

mod block;
mod call;
mod cases;
mod compose;
mod filter;
mod plan;
mod reference;
mod schema;

pub use call::{Metric, Search};

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || vec![Box::new(schema::Knn)] };
