//! A simulated GPU. It compiles the very sources that real GPUs run with the system's C++ compiler, runs each
//! thread as a fiber, and checks every memory access, barrier and shuffle. Its streams defer their work, and run it in
//! the worst order that they may, on the thread that waits.
//!
//! It says nothing of speed, of memory ordering between blocks, or of a vendor's own instructions.

mod access;
mod block;
mod compiler;
mod graphs;
mod heap;
mod module;
mod native;
mod queue;
mod simulator;
mod state;
mod streams;
mod work;

pub use native::{Chip, ChipTensor};
pub use simulator::Simulator;
