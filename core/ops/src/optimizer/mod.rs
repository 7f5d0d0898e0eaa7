//! A whole step of Adam or SGD in one pass over the parameters, with many tensors to a launch.

mod call;
mod cases;
mod compose;
mod plan;
mod reference;
mod schema;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || call::ENTRIES.iter().map(|&entry| Box::new(entry) as _).collect() };
