//! Ops that summarise each row and then rewrite it: softmax, the norms, and their gradients.
//!
//! An op turns a call into [`Pass`]es. One kernel runs them all, around the few functions of a formula's `.cuh` file.

mod cases;
mod norm;
mod norm_backward;
mod norm_cases;
mod op;
mod pass;
mod plan;
mod softmax;
mod truth;

pub use op::passes;
pub use pass::{Formula, Pass, SLOTS, Slot};
pub(crate) use {cases::name_of, op::require_like, truth::tiny};

pub(crate) const FAMILY: crate::Family =
    crate::Family { ops: || op::OPS.iter().map(|&op| Box::new(op) as _).collect() };
