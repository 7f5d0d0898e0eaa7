//! Random tensors from a counter-based stream.

mod call;
mod cases;
mod interval;
mod philox;
mod plan;
mod reference;
mod schema;

pub use call::{Distribution, Draw, DropoutArgs, DropoutRule, dropout_outputs};
pub use interval::Interval;
pub use philox::{KEY_STEPS, MULTIPLIERS, ROUNDS, box_muller, philox};
pub use plan::launch_dropout;
pub use reference::dropout_element;
pub use schema::with_kernels;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family {
    ops: || schema::DRAWS.iter().map(|op| Box::new(op) as _).chain([Box::new(schema::Dropout) as _]).collect(),
};
