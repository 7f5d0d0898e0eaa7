//! Fusions that PyTorch has no one op for. Those here pair each element of the first half of the last dimension with
//! the matching one in the second half; `add_rms_norm` is among the row-wise ops.

mod call;
mod cases;
mod compose;
mod plan;
mod reference;
mod schema;

pub use call::{Formula, Halves};

use crate::common::Family;

pub(crate) const FAMILY: Family =
    Family { ops: || Formula::ALL.into_iter().map(|formula| Box::new(formula) as _).collect() };
