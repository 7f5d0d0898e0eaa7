//! Pooling, resampling and padding in 1 to 3 dimensions. Each is a gather with a rule for its window, and so is its gradient.

mod call;
mod cases;
mod compose;
mod plan;
mod reference;
mod schema;
mod table;
mod taps;
mod window;

pub use call::Spatial;
pub use table::Rule;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || table::entries().map(|entry| Box::new(entry) as _).collect() };
