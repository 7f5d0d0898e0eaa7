//! All that Gemcut knows of PyTorch: its overloads, their rules, and its random stream. This crate is internal.

mod adapters;
mod overload;
mod stream;

pub use overload::{Adapted, AtenCall, Decline, MemoryFormat, Overload, Scratch, Setting, overloads};
pub use stream::register_stream_ops;
