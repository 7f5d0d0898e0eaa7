//! Fusions that PyTorch has no one op for. Those here pair each element of the first half of the last dimension with
//! its like in the second half; `add_rms_norm` is among the row-wise ops.

mod cases;
mod halves;
mod op;

pub use halves::{Formula, Halves};

pub(crate) const FAMILY: crate::Family =
    crate::Family { ops: || Formula::ALL.into_iter().map(|formula| Box::new(formula) as _).collect() };
