//! The YAML format that holds Gemcut's speed choices, its expression language, and layering.
//!
//! This crate knows no op and no device: its caller describes them in a [`Catalog`].
//! It is internal to Gemcut; the stable interface is the file format, described in `docs/heuristics.md`.

mod catalog;
mod choose;
mod error;
mod expr;
mod layer;
mod parse;
mod search;
mod section;
mod selector;
mod serve;
mod tuned;
mod yaml;

pub use catalog::{Catalog, KernelSpec, ParamSpec, ServeSpec};
pub use choose::{Chosen, Origin, Situation, choose};
pub use error::{Error, Location, did_you_mean};
pub use layer::Layer;
pub use search::{Search, search};
pub use selector::Selector;
pub use serve::{ServeClause, ServeSection};
pub use tuned::Winner;
pub use yaml::MAX_FILE_BYTES;
