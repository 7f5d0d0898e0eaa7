//! Ops that reproduce PyTorch's CUDA random stream. They are no part of any stable interface.

mod draw;
mod dropout;

use gemcut_runtime::Result;
use gemcut_runtime::registry::register_op;

/// Registers `aten_normal`, `aten_uniform` and `aten_dropout`.
pub fn register_stream_ops() -> Result<()> {
    register_op(draw::AtenDraw::Normal)?;
    register_op(draw::AtenDraw::Uniform)?;
    register_op(dropout::AtenDropout).map(drop)
}
