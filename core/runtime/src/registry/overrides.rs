//! Which ops an override is for. That is settled when it is registered, so that no later op can reach it.

use gemcut_heuristics::did_you_mean;

use crate::device::handle::Device;
use crate::op::backend::Override;
use crate::op::operator::Op;
use crate::types::error::{Error, Result};

/// Who wrote an override.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Author {
    Program,
    /// It was built apart from the program, so a name that Gemcut also has is Gemcut's.
    Plugin,
}

pub(super) struct Bound {
    implementation: Override,
    ops: Vec<&'static str>,
}

impl Bound {
    pub(super) fn new(implementation: Override, author: Author, ops: &[Op]) -> Result<Self> {
        let target = implementation.target.as_str();
        // The target means the ops of the lowest rank: an op before a family, and built-in members before others.
        let rank = |op: &Op| match (op.name() == target, op.0.is_built_in) {
            (true, is_built_in) if is_built_in || author == Author::Program => Some(0),
            (true, _) => Some(2),
            (false, true) => (op.schema().family == target).then_some(1),
            (false, false) => (op.schema().family == target).then_some(3),
        };
        let Some(best) = ops.iter().filter_map(rank).min() else {
            let hint = did_you_mean(target, targets(ops));
            return Err(Error::registration(format!(
                "an override names {target:?}, which is no op and no family{hint}"
            )));
        };
        let ops = ops.iter().filter(|op| rank(op) == Some(best)).map(|op| op.name()).collect();
        Ok(Self { implementation, ops })
    }
}

/// Every name that an override may have as its target.
pub(super) fn targets(ops: &[Op]) -> Vec<&'static str> {
    ops.iter().flat_map(|op| [op.name(), op.schema().family]).collect()
}

/// Those of a backend's `overrides` that are for `op` on `device`, in the order in which they are tried.
pub(super) fn select(overrides: &[Bound], op: Op, device: Device) -> Vec<Override> {
    let suits = |name: &String| name.eq_ignore_ascii_case(&device.info().architecture);
    let applies =
        |bound: &&Bound| bound.ops.contains(&op.name()) && bound.implementation.architecture.iter().all(suits);
    let mut found: Vec<_> = overrides.iter().rev().filter(applies).map(|bound| bound.implementation.clone()).collect();
    found.sort_by_key(|candidate| (candidate.architecture.is_none(), candidate.target != op.name()));
    found
}
