//! The conformance cases of the row-wise ops.

pub(super) mod norm;
pub(super) mod softmax;
mod stages;
