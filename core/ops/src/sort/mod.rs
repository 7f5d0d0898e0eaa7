//! Ops that put the elements of each line in order, and keep all of them or the first few.

mod call;
mod cases;
mod compose;
mod plan;
mod reference;
mod schema;

pub use call::Selection;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || vec![Box::new(schema::Sort), Box::new(schema::Topk)] };
