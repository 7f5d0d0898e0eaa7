//! Ops that move elements without arithmetic.

mod aten;
mod cases;
mod select_scatter;

pub use select_scatter::Scatter;

pub(crate) const FAMILY: crate::Family =
    crate::Family { ops: || vec![Box::new(select_scatter::SelectScatter)], forms: aten::forms };
