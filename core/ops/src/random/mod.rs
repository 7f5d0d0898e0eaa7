//! Random tensors from a counter-based stream.

mod call;
mod cases;
mod compose;
mod interval;
mod multinomial;
mod philox;
mod plan;
mod reference;
mod schema;
mod transforms;

pub use call::{BernoulliArgs, Distribution, Draw, DropoutArgs, DropoutRule, dropout_outputs};
pub use interval::Interval;
pub use multinomial::{Multinomial, quantized, ranking_key};
pub use philox::{KEY_STEPS, MULTIPLIERS, ROUNDS, box_muller, philox};
pub use plan::launch_dropout;
pub use reference::dropout_element;
pub use schema::with_kernels;
pub use transforms::{integers_below, standard_exponential};

use crate::common::Family;

pub(crate) const FAMILY: Family = Family {
    ops: || {
        let others = [Box::new(schema::Dropout) as _, Box::new(schema::MultinomialOp) as _];
        schema::DRAWS.iter().map(|op| Box::new(op) as _).chain(others).collect()
    },
};
