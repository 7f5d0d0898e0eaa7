//! Both sides of the plugin ABI. `export` turns a [`Backend`](crate::Backend) into C tables inside a plugin, and
//! `import` turns C tables into a `Backend` inside the host, so the dispatcher never knows which kind it has.

mod export;
mod export_driver;
mod export_planner;
mod exported;
mod files;
mod import;
mod import_driver;
mod import_planner;
mod inner_call;
mod origin;
mod trial;
mod wire;

pub use export::export;
pub(crate) use files::{discover, searched};
pub use gemcut_abi::{GemcutHost, GemcutPlugin, GemcutSink};
pub(crate) use import::import;
pub use trial::try_in_a_child_first;
