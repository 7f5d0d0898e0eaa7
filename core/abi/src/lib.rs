//! The plugin ABI, from which `include/gemcut_plugin.h` is generated. Its rules are at the top of that header.
#![no_std]
#![allow(missing_docs)]

mod constants;
mod driver;
mod expression;
mod graphs;
mod planner;
mod plugin;
mod sink;

pub use constants::*;
pub use driver::*;
pub use expression::*;
pub use graphs::*;
pub use planner::*;
pub use plugin::*;
pub use sink::*;
