//! Ops that put the elements of each line in order, and keep all of them or the first few.

mod cases;
mod op;
mod plan;

pub use op::Selection;

pub(crate) const FAMILY: crate::Family =
    crate::Family { ops: || vec![Box::new(op::Ordered::Sort), Box::new(op::Ordered::TopK)] };
