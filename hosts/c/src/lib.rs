//! Gemcut's C API. The doc comments here become those of `include/gemcut.h`, whose opening states the rules that make
//! each call safe.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod devices;
mod ops;
mod plans;
mod pointers;
mod status;
mod values;

pub use {devices::*, ops::*, plans::*, status::*, values::*};
