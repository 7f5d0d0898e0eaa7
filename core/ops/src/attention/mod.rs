//! Scaled dot-product attention, forward.

mod call;
mod cases;
mod plan;
mod reference;
mod schema;

pub use call::Attention;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || vec![Box::new(schema::AttentionOp)] };
