//! Random tensors from a counter-based stream.

mod cases;
mod draw;
pub mod dropout;
mod interval;
mod philox;

use draw::Draw;
pub use dropout::Odds;
pub use interval::Interval;
pub use philox::{KEY_STEPS, MULTIPLIERS, ROUNDS, box_muller, philox};

use crate::common::Family;

pub(crate) const FAMILY: Family = Family {
    ops: || {
        let draws = [Draw::Rand, Draw::Randn, Draw::Uniform, Draw::Normal].map(|draw| Box::new(draw) as _);
        draws.into_iter().chain([Box::new(dropout::Dropout) as _]).collect()
    },
};
