//! All that Gemcut knows of PyTorch: its overloads, their rules, and its random stream. This crate is internal.
//!
//! `table/` names each overload's op and adapter. The adapter turns a call into the op's, and `defaults.rs` says
//! whether it is served when the user has not named the op.

mod adapters;
mod call;
mod defaults;
mod inputs;
mod overload;
mod stream;
mod table;
mod variants;

pub use call::{Adapted, AtenCall, Decline, MemoryFormat, PATTERN_ADDRESS, Scratch, Setting};
pub use defaults::{Decision, Defaults, Rule};
pub use overload::Overload;
pub use stream::register_stream_ops;
pub use table::overloads;
