//! Batch norm and group norm, whose weights belong to the channels, and their gradients. Instance norm is either.

mod call;
mod cases;
mod compose;
mod plan;
mod reference;
mod schema;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || call::Kind::ALL.iter().map(|&kind| Box::new(kind) as _).collect() };
