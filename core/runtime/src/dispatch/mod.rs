//! From an op, a device and arguments to a plan.

mod parts;
pub(crate) mod plan_cache;
pub(crate) mod recorder;
pub(crate) mod select;
