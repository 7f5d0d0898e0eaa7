//! Each target takes any bytes, and panics if Gemcut breaks a promise on them.

mod arguments;
mod call;
mod descriptors;
mod heuristics;

pub use arguments::{arguments, how_far_arguments_get};
pub use call::Reached;
pub use descriptors::{descriptors, how_far_descriptors_get};
pub use heuristics::{expressions, heuristics};
