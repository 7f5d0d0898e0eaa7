//! Every op, backend and heuristics layer in the process. Entries are added but never removed.

mod devices;
mod diagnose;
mod entries;
mod layers;
mod overrides;
mod plugins;
mod state;
pub mod tuned;
mod user_files;
mod warnings;

pub use diagnose::diagnose;
pub use entries::{check_backend_name, imaginary_device, kernels, load_plugin, op, ops};
pub(crate) use entries::{overrides, stack};
pub use entries::{register_backend, register_op, register_override};
pub use layers::FormerNames;
pub(crate) use layers::{Stack, facts};
pub use plugins::check_named_plugins;
pub(crate) use state::generation;
pub use user_files::{FileNote, heuristics_files, load_heuristics};
