//! Describing a kernel launch, and compiling its source.

pub(crate) mod builder;
pub(crate) mod cache;
pub(crate) mod disk_cache;
