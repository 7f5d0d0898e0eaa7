//! Calls as kernels that can be joined. `lower` makes a kernel of a call, `join` one of two, and `emit` a call of that.

mod embed;
mod emit;
mod join;
mod kernel;
mod lower;

pub(crate) use emit::emit;
pub(crate) use join::{inline, merge};
pub(crate) use kernel::Kernel;
pub(crate) use lower::lower;
