//! From an op, a device and arguments to a plan.

pub(crate) mod plan_cache;
pub(crate) mod recorder;
pub(crate) mod select;
