//! What a planner is given, the steps that it adds, and running them.

pub(crate) mod explain;
pub(crate) mod inner_call;
pub(crate) mod planner;
pub(crate) mod run;
pub(crate) mod staged;
pub(crate) mod step;
