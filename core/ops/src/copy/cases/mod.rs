//! The conformance cases.

mod arange;
mod cat;
mod select_scatter;
mod shared;
pub(super) mod window;

pub(super) use arange::arange;
pub(super) use cat::cat;
pub(super) use select_scatter::select_scatter;
