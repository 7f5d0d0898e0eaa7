//! Pairwise p-norm distances and their gradients.

mod aten;
mod backward;
mod backward_plan;
mod cases;
mod forward;
mod forward_plan;
mod geometry;
mod norm;

pub(crate) use aten::OVERLOADS;
pub(crate) use backward::CdistBackward;
pub(crate) use forward::Cdist;
pub use geometry::{Gradient, Pairs};
pub use norm::{Norm, Power};
