//! Ops that summarise each row and then rewrite it: softmax, the norms, and their gradients.
//!
//! An op turns a call into [`Pass`]es. One kernel runs them all, around the few functions of a formula's `.cuh` file.

mod call;
mod cases;
mod compose;
mod pass;
mod plan;
mod reference;
mod schema;
mod table;

pub use pass::{Formula, Pass, SLOTS, Slot};
pub use table::passes;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || table::OPS.iter().map(|&op| Box::new(op) as _).collect() };
