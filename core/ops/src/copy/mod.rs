//! Ops that move elements without arithmetic, and `arange`. Most are a [`Window`], and an entry of `table.rs`.

mod call;
mod cases;
mod compose;
mod plan;
mod reference;
mod schema;
mod table;

pub use call::args::{ArangeArgs, CatArgs, SelectScatterArgs};
pub use call::cat::Part;
pub use call::select_scatter::Scatter;
pub use call::window::{Axis, Background, Window};
pub use table::window_ops;

use crate::common::Family;

pub(crate) const FAMILY: Family = Family {
    ops: || {
        let others = [Box::new(schema::Arange) as _, Box::new(schema::Cat) as _, Box::new(schema::SelectScatter) as _];
        others.into_iter().chain(table::ENTRIES.iter().map(|entry| Box::new(entry) as _)).collect()
    },
};
