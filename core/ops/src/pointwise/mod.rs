//! Ops whose every element depends on one element of each operand. To add one, add a line to `table.rs`.

mod aten;
mod cases;
mod entry;
mod fill_forms;
mod map;
pub mod narrow;
mod op;
mod plan;
mod real;
mod table;
mod whole;
mod wide;

pub(crate) use aten::fits;
pub use entry::{Entry, Formulas};
pub use map::{Map, Operand, Source};
pub use table::visit;
pub use whole::Whole;

pub(crate) const FAMILY: crate::Family = crate::Family {
    ops: || entry::ENTRIES.values().map(|defined| Box::new(op::Pointwise(defined)) as _).collect(),
    forms: || aten::forms().into_iter().chain(fill_forms::forms()).collect(),
};
