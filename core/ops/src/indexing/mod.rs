//! Ops that read or write at places which tensors of indices choose. Each but the loss is an entry of `table.rs`.

mod cases;
mod loss;
mod loss_cases;
mod loss_plan;
mod plan;
mod reference;
mod selection;
mod table;
mod walks;

pub use loss::{Loss, Reduction};
pub use selection::{Selection, Subscript, Write};
pub use walks::{FIRST_INDEX, Gathering, Joint, PLAIN, Scattering, TABLE, TENSORS};

use crate::common::Family;

pub(crate) const FAMILY: Family = Family {
    ops: || {
        let entries = table::ENTRIES.iter().map(|entry| Box::new(entry) as _);
        entries.chain([Box::new(loss::Forward) as _, Box::new(loss::Backward) as _]).collect()
    },
};
