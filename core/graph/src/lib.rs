//! Graphs of ops, for a host's compiler. This crate is internal, and knows no host.
//!
//! A host fills a [`Graph`] with calls of ops, and with external steps that it will run itself. The `passes` rewrite it,
//! `schedule.rs` cuts it into stages, and each run of calls becomes a [`Segment`], whose memory is planned once.

mod arena;
mod call;
mod fusion;
mod graph;
mod passes;
mod replay;
mod schedule;
mod segment;

pub use call::{Argument, Call, Tensor};
pub use graph::{Buffer, Graph};
pub use schedule::{Program, Stage, Work};
pub use segment::{PLANNER_THREAD, Planned, Segment};
