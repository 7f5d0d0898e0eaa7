//! Random tensors from a counter-based stream.

mod cases;
mod philox;
mod randn;

pub use philox::{KEY_STEPS, MULTIPLIERS, ROUNDS, box_muller, philox};
pub(crate) use randn::Randn;
