//! Adding to the registry, and looking things up in it.

use std::path::Path;

use gemcut_heuristics::{ServeClause, did_you_mean};

use super::layers::Stack;
use super::overrides::Author;
use super::state::{STATE, change};
use super::{plugins, user_files};
use crate::device::driver::DeviceInfo;
use crate::device::handle::Device;
use crate::op::backend::{Backend, Override};
use crate::op::operator::{Op, Operator};
use crate::types::error::{Error, ErrorKind, Result};

/// Adds an op. Every device with a compiler can run its portable kernel at once.
pub fn register_op(operator: impl Operator) -> Result<Op> {
    // Outside the lock, since it may look other ops up.
    let schema = operator.schema();
    change(|state| state.add_op(schema, Box::new(operator), false))
}

/// Adds a backend. If any part of it is wrong, none of it is added.
pub fn register_backend(backend: Backend) -> Result<()> {
    change(|state| state.add_backend(backend, Author::Program).map(drop))
}

/// Loads the plugin in `file`, and gives its backend's name. Loading one file again does nothing.
///
/// # Safety
/// A plugin is trusted code: it runs in this process, and is believed about what it does to memory.
pub unsafe fn load_plugin(file: impl AsRef<Path>) -> Result<&'static str> {
    // SAFETY: passed on from the caller.
    change(|state| unsafe { state.add_plugin(file.as_ref()) })
}

/// Fails if a new backend could not have this name.
pub fn check_backend_name(name: &str) -> Result<()> {
    plugins::load();
    STATE.read().check_backend_name(name)
}

/// Adds an override to the backend called `backend`, ahead of those of its kind that are there.
pub fn register_override(backend: &str, implementation: Override) -> Result<()> {
    plugins::load_for(backend);
    change(|state| state.add_override(backend, implementation))
}

/// The op called `name`.
pub fn op(name: &str) -> Result<Op> {
    let state = STATE.read();
    state.ops.get(name).copied().ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("no op {name:?}{}", did_you_mean(name, state.ops.keys().copied())))
    })
}

/// Every op, by name.
pub fn ops() -> Vec<Op> {
    STATE.read().all_ops()
}

/// Every kernel that heuristics may name.
pub fn kernels() -> Vec<gemcut_heuristics::KernelSpec> {
    STATE.read().kernels.to_vec()
}

/// A device that need not exist, for planning and compiling kernels ahead of the hardware.
pub fn imaginary_device(backend: &str, info: DeviceInfo) -> Result<Device> {
    info.check()?;
    plugins::load_for(backend);
    let state = STATE.read();
    Ok(Device::create(state.backends[state.backend_position(backend)?].entry, 0, info))
}

/// For each of `ops`, the rules for whether a host serves it on `device` by default, in the order in which they are tried.
pub fn serve_rules(device: Device, ops: &[&str]) -> Result<Vec<Vec<ServeClause>>> {
    let layers = stack(device)?.layers;
    let rules = |op: &&str| layers.iter().rev().flat_map(|(_, layer)| layer.serve.clauses(op)).cloned().collect();
    Ok(ops.iter().map(rules).collect())
}

/// The overrides of `op` on `device`, in the order in which they are tried.
pub(crate) fn overrides(op: Op, device: Device) -> Vec<Override> {
    STATE.read().overrides(op, device)
}

pub(crate) fn stack(device: Device) -> Result<Stack> {
    user_files::load_from_environment()?;
    Ok(STATE.read().stack(device))
}
