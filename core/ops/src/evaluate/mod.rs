//! Any pointwise formula, given as a typed expression. On a device with no compiler, every pointwise op is a call of it.

mod call;
mod cases;
mod plan;
mod reference;
mod schema;

pub use call::Evaluation;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || vec![Box::new(schema::Evaluate)] };
