//! Pairwise p-norm distances and their gradients.

mod call;
mod cases;
mod compose;
mod norm;
mod plan;
mod reference;
mod schema;

pub(crate) use call::distances_shape;
pub use call::{Backward, Gradient, Matrices, Pairs};
pub use norm::{Norm, Power};
pub use plan::Recompute;
pub(crate) use reference::{distance as reference_distance, relative_tolerance};

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || vec![Box::new(schema::Cdist), Box::new(schema::CdistBackward)] };
