//! The negative log-likelihood loss and its gradient, which to overrides and heuristics are of the indexing family; and cross entropy.

mod call;
mod cases;
mod compose;
mod cross_entropy;
mod plan;
mod reference;
mod schema;

pub use call::{BackwardArgs, ForwardArgs, Loss, Reduction};

use crate::common::Family;

pub(crate) const FAMILY: Family = Family {
    ops: || vec![Box::new(schema::Forward), Box::new(schema::Backward), Box::new(cross_entropy::CrossEntropy)],
};
