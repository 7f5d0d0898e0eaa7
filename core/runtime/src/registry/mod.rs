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
pub use entries::{check_backend_name, imaginary_device, kernels, load_plugin, op, ops, serve_rules};
pub(crate) use entries::{overrides, stack};
pub use entries::{register_backend, register_op, register_override};
pub(crate) use layers::Stack;
pub use layers::{FormerNames, ServedOps, facts};
pub use plugins::check_named_plugins;
pub use state::generation;
pub use user_files::{FileNote, heuristics_files, load_heuristics};
