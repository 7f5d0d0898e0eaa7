//! Ops whose every element depends on one element of each operand. To add one, add a line to `table.rs`.

mod call;
mod cases;
mod compose;
mod definitions;
mod entry;
mod plan;
mod reference;
mod schema;
mod table;

pub use call::{Map, Operand, Source};
pub(crate) use definitions::Unary;
pub use entry::{Accuracy, Entry, Formulas, Gives, Role, Rule, Takes, kind};
pub use table::visit;

use crate::common::Family;

pub(crate) const FAMILY: Family =
    Family { ops: || definitions::ENTRIES.values().map(|defined| Box::new(schema::Pointwise(defined)) as _).collect() };
