//! Ops that look for values in a list, or for the elements that are not zero.

mod call;
mod cases;
mod compose;
mod plan;
mod reference;
mod schema;

pub use call::{Answer, Search};

use crate::common::Family;

pub(crate) const FAMILY: Family = Family {
    ops: || {
        vec![Box::new(schema::SearchOp("searchsorted")), Box::new(schema::SearchOp("isin")), Box::new(schema::Nonzero)]
    },
};
