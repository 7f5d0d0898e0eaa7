//! Pairwise p-norm distances and their gradients.

mod call;
mod cases;
mod norm;
mod plan;
mod reference;
mod schema;

pub use call::{Backward, Gradient, Matrices, Pairs};
pub use norm::{Norm, Power};
pub use plan::Recompute;
pub(crate) use {
    call::distances_shape,
    reference::{distance as reference_distance, relative_tolerance},
};

pub(crate) const FAMILY: crate::Family =
    crate::Family { ops: || vec![Box::new(schema::Cdist), Box::new(schema::CdistBackward)] };
