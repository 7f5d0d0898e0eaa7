//! An op's schema, the arguments of a call, and the checks of one against the other.

pub(crate) mod args;
pub(crate) mod check;
pub(crate) mod overlap;
pub(crate) mod schema;
pub(crate) mod tensor_ref;
pub(crate) mod value;
