//! A typed expression with several results, and with sums and maxima over its rows. A fused kernel is a call of it.

mod call;
mod cases;
mod compose;
mod plan;
mod reference;
mod schema;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || vec![Box::new(schema::MapReduce)] };
