//! Ops whose every element depends on one element of each operand. To add one, add a line to `table.rs`.

mod cases;
mod entry;
mod map;
pub mod narrow;
mod op;
mod plan;
mod real;
mod table;
mod whole;
mod wide;

pub use entry::{Accuracy, Entry, Formulas, Gives, Role, Rule, Takes, kind};
pub use map::{Map, Operand, Source};
pub use table::visit;
pub use whole::Whole;

use crate::common::Family;

pub(crate) const FAMILY: Family =
    Family { ops: || entry::ENTRIES.values().map(|defined| Box::new(op::Pointwise(defined)) as _).collect() };
