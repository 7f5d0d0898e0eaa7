//! Ops that move elements without arithmetic.

mod aten;
mod cases;
mod select_scatter;

pub(crate) use aten::OVERLOADS;
pub use select_scatter::Scatter;
pub(crate) use select_scatter::SelectScatter;
