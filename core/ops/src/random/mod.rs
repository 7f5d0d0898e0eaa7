//! Random tensors from a counter-based stream.

mod aten;
mod aten_normal;
mod cases;
mod philox;
mod randn;

pub(crate) use aten::OVERLOADS;
pub use aten_normal::AtenNormal;
pub use philox::{KEY_STEPS, MULTIPLIERS, ROUNDS, box_muller, philox};
pub(crate) use randn::Randn;
