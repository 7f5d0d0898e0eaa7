//! Every op, backend and heuristics layer in the process. Entries are added but never removed.

mod layers;
mod overrides;
pub(crate) mod plugins;
mod state;
mod user_files;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, OnceLock};

use gemcut_heuristics::did_you_mean;
use parking_lot::{Mutex, RwLock};

pub use self::layers::FormerNames;
pub(crate) use self::layers::{Stack, facts};
use self::overrides::Author;
pub use self::plugins::check_named_plugins;
use self::state::State;
pub use self::user_files::{FileNote, heuristics_files, load_heuristics};
use crate::backend::{Backend, BuiltinBackend, Override};
use crate::device::Device;
use crate::dispatch::Op;
use crate::driver::{DeviceInfo, Driver, Finding};
use crate::error::{Error, ErrorKind, Result};
use crate::op::{BuiltinOps, Operator};

pub(crate) struct BackendEntry {
    pub name: String,
    pub driver: Box<dyn Driver>,
    pub primitives: String,
    architectures: Vec<&'static str>,
    devices: OnceLock<Result<Vec<Device>>>,
}

impl BackendEntry {
    /// Asks the driver on first use, since waking one is slow and makes `fork` unsafe.
    pub(crate) fn devices(&'static self) -> Result<&'static [Device]> {
        let found = self.devices.get_or_init(|| {
            let infos = self.driver.devices()?;
            if infos.is_empty() {
                return Err(Error::device("the driver found no device"));
            }
            infos.iter().try_for_each(DeviceInfo::check)?;
            Ok(infos.into_iter().enumerate().map(|(ordinal, info)| Device::create(self, ordinal, info)).collect())
        });
        found.as_deref().map_err(Error::clone)
    }
}

static STATE: LazyLock<RwLock<State>> = LazyLock::new(|| {
    let mut state = State::default();
    for operator in inventory::iter::<BuiltinOps>().flat_map(|ops| ops.0()) {
        state.add_op(operator, true).map(drop).unwrap_or_else(keep_warning);
    }
    // `inventory` promises no order.
    let mut backends: Vec<_> = inventory::iter::<BuiltinBackend>().map(|backend| backend.0()).collect();
    backends.sort_by(|a, b| a.name.cmp(&b.name));
    for backend in backends {
        state.add_backend(backend, Author::Program).map(drop).unwrap_or_else(keep_warning);
    }
    RwLock::new(state)
});

static WARNINGS: Mutex<Vec<Error>> = Mutex::new(Vec::new());

/// Part of every plan's key, so that no plan outlives a change that could have altered it.
static GENERATION: AtomicU64 = AtomicU64::new(0);

pub(crate) fn generation() -> u64 {
    GENERATION.load(Ordering::Acquire)
}

fn change<T>(edit: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
    let outcome = edit(&mut STATE.write())?;
    GENERATION.fetch_add(1, Ordering::Release);
    Ok(outcome)
}

/// Logs a problem that stops nothing else, and keeps it for `doctor`.
pub(crate) fn keep_warning(error: Error) {
    crate::log::warn(format_args!("{error}"));
    WARNINGS.lock().push(error);
}

/// Adds an op. Every device with a compiler can run its portable kernel at once.
pub fn register_op(operator: impl Operator) -> Result<Op> {
    change(|state| state.add_op(Box::new(operator), false))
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

/// Those that are loaded.
pub(crate) fn backends() -> Vec<&'static BackendEntry> {
    STATE.read().backends.iter().map(|backend| backend.entry).collect()
}

/// A device that need not exist, for planning and compiling kernels ahead of the hardware.
pub fn imaginary_device(backend: &str, info: DeviceInfo) -> Result<Device> {
    info.check()?;
    plugins::load_for(backend);
    let state = STATE.read();
    Ok(Device::create(state.backends[state.backend_position(backend)?].entry, 0, info))
}

/// The overrides of `op` on `device`, in the order in which they are tried.
pub(crate) fn overrides(op: Op, device: Device) -> Vec<Override> {
    STATE.read().overrides(op, device)
}

pub(crate) fn stack(device: Device) -> Result<Stack> {
    user_files::load_from_environment()?;
    Ok(STATE.read().stack(device))
}

/// What each backend found and did not find, under the backend's name, and then every other problem.
pub fn diagnose() -> Vec<(String, Finding)> {
    plugins::load();
    let mut findings = Vec::new();
    for backend in backends() {
        let mut report = |outcome: Result<String>| findings.push((backend.name.clone(), outcome.into()));
        match backend.devices() {
            Ok(devices) => devices.iter().for_each(|device| report(Ok(format!("{device} is {}", device.info().name)))),
            Err(error) => report(Err(error)),
        }
        match backend.driver.compiler() {
            Err(error) if error.kind() == ErrorKind::Unsupported => {}
            compiler => report(compiler.map(|name| format!("kernels compile with {name}"))),
        }
    }
    let cache = crate::cache_dir("kernels").map(|folder| format!("compiled kernels are kept in {}", folder.display()));
    findings.push(("cache".to_owned(), cache.into()));
    findings.push(("plugins".to_owned(), Ok(format!("looked for in {}", crate::plugin::searched())).into()));
    let files = user_files::findings().unwrap_or_else(|error| vec![Err(error).into()]);
    findings.extend(files.into_iter().map(|finding| ("heuristics".to_owned(), finding)));
    let problems = plugins::named_errors().iter().cloned().chain(WARNINGS.lock().clone());
    findings.extend(problems.map(|error| ("setup".to_owned(), Err(error).into())));
    findings
}
