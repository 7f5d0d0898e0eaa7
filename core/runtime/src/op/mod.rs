//! How an op and a backend are declared.

pub(crate) mod backend;
pub(crate) mod case;
pub(crate) mod operator;
pub(crate) mod reference;
pub(crate) mod typed_args;
