//! Ops that merge the elements along some dimensions. To add one, add a line to `table.rs`.

mod call;
mod cases;
mod compose;
mod geometry;

mod plan;
mod reference;
mod schema;
mod table;

pub use call::Reduction;
pub use geometry::Geometry;
pub use table::{Combine, Finish, Method, Transform};

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || table::ENTRIES.iter().map(|entry| Box::new(entry) as _).collect() };
