//! The negative log-likelihood loss and its gradient. To overrides and heuristics, they are of the indexing family.

mod call;
mod cases;
mod plan;
mod reference;
mod schema;

pub use call::{BackwardArgs, ForwardArgs, Loss, Reduction};

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || vec![Box::new(schema::Forward), Box::new(schema::Backward)] };
