//! Convolution in one to three dimensions, transposed or not, and its gradients.

mod call;
mod cases;
mod compose;
mod depthwise;
mod plan;
mod reference;
mod schema;
mod window;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || vec![Box::new(schema::Forward), Box::new(schema::Backward)] };
