//! `libgemcut.so`. It is a crate apart because a Rust library of this name would clash with the crate `gemcut`.

pub use gemcut_c::*;
