//! Ops that move elements without arithmetic.

mod cases;
mod select_scatter;

pub use select_scatter::Scatter;
pub(crate) use select_scatter::SelectScatter;
