//! Running totals along one dimension.

mod cases;
mod lines;
mod op;
mod plan;

pub use lines::Lines;
pub(crate) use lines::{by_line, dim_of};
pub use op::Scan;

pub(crate) const FAMILY: crate::Family = crate::Family { ops: || Scan::ALL.map(|scan| Box::new(scan) as _).into() };
