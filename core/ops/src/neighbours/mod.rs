//! Nearest-neighbour search, composed of `cdist` and `topk`.

mod call;
mod cases;
mod plan;
mod reference;
mod schema;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || vec![Box::new(schema::Knn)] };
