//! A pointwise op or a reduction of each item of some lists, with many tensors to a launch.

mod call;
mod cases;
mod plan;
mod reduce;
mod schema;

pub use self::call::POINTWISE;
use self::call::{Foreach, REDUCTIONS};
use crate::common::Family;

pub(crate) const FAMILY: Family =
    Family { ops: || POINTWISE.iter().chain(&REDUCTIONS).map(|&name| Box::new(Foreach::new(name)) as _).collect() };
