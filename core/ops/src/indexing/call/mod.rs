//! The arguments of each op, and a checked call as every backend sees it.

pub(super) mod args;
pub(super) mod selection;
pub(super) mod walks;
