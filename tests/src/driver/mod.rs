//! Checks of a driver's memory, copies, streams, events, graphs and tile primitives, which no op's cases single out.

mod launches;
mod memory;
mod rig;
mod streams;
mod tiles;

use gemcut_runtime::Device;

pub(crate) use self::rig::FAMILY;
use self::rig::{Checked, Rig, Stop};
use crate::protocol::{Outcome, Phase, Verdict};

type Check = fn(&Rig) -> Checked;

const CHECKS: [(&str, Check); 21] = [
    ("alignment", memory::alignment),
    ("out_of_memory", memory::out_of_memory),
    ("max_allocation", memory::max_allocation),
    ("free_memory", memory::free_memory),
    ("copy", memory::copy),
    ("copy_async", memory::copy_async),
    ("copy_peer", memory::copy_peer),
    ("memset", memory::memset),
    ("allocator", memory::allocator),
    ("synchronize", streams::synchronize),
    ("query_stream", streams::query_stream),
    ("wait_event", streams::wait_event),
    ("synchronize_event", streams::synchronize_event),
    ("query_event", streams::query_event),
    ("timing", streams::timing),
    ("launch", launches::launch),
    ("bad_index", launches::bad_index),
    ("graph", launches::graph),
    ("tile_copies", tiles::copies),
    ("fragment_layout", tiles::fragment_layout),
    ("tile_products", tiles::products),
];

pub(crate) fn ids() -> impl Iterator<Item = String> {
    CHECKS.iter().map(|(name, _)| format!("{FAMILY}/{name}"))
}

/// Runs the check with this id, if there is one.
pub(crate) fn run(id: &str, device: Device, enter: &dyn Fn(Phase)) -> Option<Outcome> {
    let (_, (_, check)) = ids().zip(CHECKS).find(|(known, _)| known == id)?;
    enter(Phase::Running);
    Some(match check(&Rig::new(device)) {
        Ok(()) => Outcome::new(Verdict::Pass, String::new()),
        Err(Stop::Failed(problem)) => Outcome::new(Verdict::Fail, problem),
        Err(Stop::Lacks(what)) => Outcome::new(Verdict::Unsupported, what.into()),
        Err(Stop::NoRoom) => Outcome::new(Verdict::Skipped, "too little memory is free".into()),
    })
}
