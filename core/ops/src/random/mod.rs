//! Random tensors from a counter-based stream.

mod aten;
mod aten_draw;
mod aten_dropout;
mod cases;
mod draw;
mod dropout;
mod interval;
mod philox;

use aten_draw::AtenDraw;
use draw::Draw;
pub use dropout::Odds;
use gemcut_runtime::Result;
use gemcut_runtime::registry::register_op;
pub use interval::Interval;
pub use philox::{KEY_STEPS, MULTIPLIERS, ROUNDS, box_muller, philox};

pub(crate) const FAMILY: crate::Family = crate::Family {
    ops: || {
        let draws = [Draw::Rand, Draw::Randn, Draw::Uniform, Draw::Normal].map(|draw| Box::new(draw) as _);
        draws.into_iter().chain([Box::new(dropout::Dropout) as _]).collect()
    },
    forms: aten::forms,
};

/// Registers the ops that follow PyTorch's CUDA stream. They are for its host, and no part of any stable interface.
pub fn register_aten_ops() -> Result<()> {
    register_op(AtenDraw::Normal)?;
    register_op(AtenDraw::Uniform)?;
    register_op(aten_dropout::AtenDropout).map(drop)
}
