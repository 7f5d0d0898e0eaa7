//! Scaled dot-product attention and its gradients, in memory that is linear in the lengths.

mod call;
mod cases;
mod compose;
mod dropout;
mod plan;
mod reference;
mod schema;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || vec![Box::new(schema::Forward), Box::new(schema::Backward)] };
