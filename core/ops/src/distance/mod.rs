//! Pairwise p-norm distances and their gradients.

mod call;
mod cases;
mod compose;
mod norm;
mod plan;
mod products;
mod reference;
mod schema;

pub use call::{Backward, Gradient, Matrices, Pairs};
pub use norm::{Norm, Power};
pub(crate) use reference::{norm as reference_norm, relative_tolerance};

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || vec![Box::new(schema::Cdist), Box::new(schema::CdistBackward)] };
