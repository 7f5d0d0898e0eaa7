//! The arguments of each op, and a checked call as every backend sees it.

pub(super) mod args;
pub(super) mod cat;
pub(super) mod select_scatter;
pub(super) mod window;
pub(super) mod window_ops;
