//! Pairwise p-norm distances and their gradients.

mod backward;
mod backward_plan;
mod cases;
mod forward;
mod forward_plan;
mod geometry;
mod knn;
mod knn_cases;
mod knn_plan;
mod norm;
mod product_cases;

pub use forward_plan::Mend;
pub use geometry::{Gradient, Pairs};
pub use norm::{Norm, Power};

pub(crate) const FAMILY: crate::Family =
    crate::Family { ops: || vec![Box::new(forward::Cdist), Box::new(backward::CdistBackward), Box::new(knn::Knn)] };
