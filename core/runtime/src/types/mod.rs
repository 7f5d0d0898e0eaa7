//! Errors, dtypes and layouts.

pub(crate) mod dtype;
pub(crate) mod error;
pub(crate) mod layout;
pub(crate) mod walk;
