//! Nearest-neighbour search, composed of `cdist` and `topk`.

mod call;
mod cases;
mod plan;
mod reference;
mod schema;

pub(crate) const FAMILY: crate::Family = crate::Family { ops: || vec![Box::new(schema::Knn)] };
