//! The driver that a vendor implements, and the devices and memory that it gives.

pub(crate) mod allocator;
pub(crate) mod buffer;
pub(crate) mod captured;
pub(crate) mod driver;
pub(crate) mod event;
pub(crate) mod faults;
pub(crate) mod graphs;
pub(crate) mod handle;
pub mod host_memory;
pub mod library;
pub(crate) mod per_device;
mod queue;
pub mod rtc;
pub(crate) mod streams;
