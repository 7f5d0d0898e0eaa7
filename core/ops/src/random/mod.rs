//! Random tensors from a counter-based stream.

mod aten;
mod aten_normal;
mod cases;
mod philox;
mod randn;

pub use aten_normal::AtenNormal;
pub use philox::{KEY_STEPS, MULTIPLIERS, ROUNDS, box_muller, philox};
pub(crate) const FAMILY: crate::Family = crate::Family { ops: || vec![Box::new(randn::Randn)], forms: aten::forms };
