//! Running totals along one dimension.

mod call;
mod cases;
mod plan;
mod reference;
mod schema;
mod table;

pub use call::ScanCall;
pub use table::Scan;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || Scan::ALL.map(|scan| Box::new(scan) as _).into() };
