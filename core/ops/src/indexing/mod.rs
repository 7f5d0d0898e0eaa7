//! Ops that read or write the elements which tensors of indices choose. Each is an entry of `table.rs`.

mod call;
pub(crate) mod cases;
mod compose;
mod plan;
mod reference;
mod scatter;
mod schema;
mod table;

pub use call::selection::{Selection, Subscript, Write};
pub use call::walks::{FIRST_INDEX, Gathering, Joint, PLAIN, Scattering, TABLE, TENSORS};
pub use table::selection_ops;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family { ops: || table::ENTRIES.iter().map(|entry| Box::new(entry) as _).collect() };
