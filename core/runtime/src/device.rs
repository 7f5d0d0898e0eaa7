//! Devices by name, and memory on them.

use std::fmt;
use std::str::FromStr;

use std::sync::{Arc, OnceLock};

use gemcut_heuristics::{Layer, did_you_mean};

use crate::driver::{DeviceInfo, Direction, Driver, Stream};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel_cache::KernelCache;
use crate::log;
use crate::plan_cache::PlanCache;
use crate::registry::{self, BackendEntry};

/// The backend that stands in when there is no accelerator. Its one device needs no ordinal.
const HOST_BACKEND: &str = "cpu";

pub(crate) struct DeviceEntry {
    pub backend: &'static BackendEntry,
    pub ordinal: usize,
    pub info: DeviceInfo,
    pub plans: PlanCache,
    pub kernels: KernelCache,
    /// Read at the first plan.
    pub tuned: OnceLock<Option<Arc<Layer>>>,
}

/// A backend and an ordinal, such as `nvidia:0`. It is cheap to copy and lives as long as the process.
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static DeviceEntry);

impl Device {
    pub(crate) fn create(backend: &'static BackendEntry, ordinal: usize, info: DeviceInfo) -> Self {
        let (plans, kernels, tuned) = Default::default();
        Self(Box::leak(Box::new(DeviceEntry { backend, ordinal, info, plans, kernels, tuned })))
    }

    /// The device called `name`, such as `cpu` or `nvidia:1`. Without an ordinal it is the backend's first.
    pub fn named(name: &str) -> Result<Self> {
        let not_found = |problem: String| Error::new(ErrorKind::NotFound, format!("no device {name:?}{problem}"));
        let list = |devices: &[Self]| devices.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        let (backend_name, ordinal) = name.split_once(':').unwrap_or((name, "0"));
        registry::plugins::load_for(backend_name);
        let backends = registry::backends();
        let Some(backend) = backends.iter().find(|backend| backend.name == backend_name) else {
            registry::check_named_plugins()?;
            let hint = did_you_mean(backend_name, backends.iter().map(|backend| &*backend.name));
            let (devices, places) = (list(&Self::all()), crate::plugin::searched());
            return Err(not_found(format!(
                "{hint}; the devices here are {devices}; plugins were looked for in {places}"
            )));
        };
        let devices = backend.devices().map_err(|error| not_found(format!(": {error}")))?;
        let found = ordinal.parse().ok().and_then(|ordinal: usize| devices.get(ordinal));
        found.copied().ok_or_else(|| not_found(format!("; that backend has {}", list(devices))))
    }

    /// The host's processor.
    pub fn cpu() -> Result<Self> {
        Self::named(HOST_BACKEND)
    }

    /// `GEMCUT_DEVICE` if it is set, else the first real accelerator, else `cpu`. Never a simulated device unasked.
    pub fn preferred() -> Result<Self> {
        if let Some(name) = std::env::var_os("GEMCUT_DEVICE").filter(|name| !name.is_empty()) {
            return Self::named(&name.to_string_lossy()).map_err(|error| error.context("GEMCUT_DEVICE"));
        }
        let devices = Self::all();
        // The plugin that failed may be the accelerator that was meant.
        registry::check_named_plugins()?;
        let accelerator =
            devices.into_iter().find(|device| device.backend() != HOST_BACKEND && !device.info().simulated);
        accelerator.map_or_else(Self::cpu, Ok)
    }

    /// Every device of every backend.
    pub fn all() -> Vec<Self> {
        registry::plugins::load();
        Self::loaded()
    }

    /// The same, less those of the plugins that nothing has needed yet.
    pub(crate) fn loaded() -> Vec<Self> {
        registry::backends().into_iter().flat_map(|backend| backend.devices().unwrap_or_default()).copied().collect()
    }

    /// Its backend's name.
    pub fn backend(self) -> &'static str {
        &self.0.backend.name
    }

    /// Its position among its backend's devices.
    pub fn ordinal(self) -> usize {
        self.0.ordinal
    }

    /// Its capabilities.
    pub fn info(self) -> &'static DeviceInfo {
        &self.0.info
    }

    #[doc(hidden)]
    pub fn driver(self) -> &'static dyn Driver {
        &*self.0.backend.driver
    }

    /// Waits for the work on its default stream.
    pub fn synchronize(self) -> Result<()> {
        // SAFETY: every device has the default stream.
        unsafe { self.driver().synchronize(self.ordinal(), Stream::DEFAULT) }.map_err(|error| error.context(self))
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.backend() {
            HOST_BACKEND => f.pad(HOST_BACKEND),
            backend => f.pad(&format!("{backend}:{}", self.ordinal())),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::named(name)
    }
}

/// Owned memory on a device.
#[derive(Debug)]
pub struct Buffer {
    device: Device,
    data: *mut u8,
    bytes: usize,
}

// SAFETY: it owns its memory, drivers are thread-safe, and writing takes `&mut self` or `unsafe`.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Uninitialised memory. An empty buffer takes none.
    pub fn new(device: Device, bytes: usize) -> Result<Self> {
        let data = match bytes {
            0 => std::ptr::without_provenance_mut(crate::layout::ALIGNMENT),
            _ => device.driver().alloc(device.ordinal(), bytes).map_err(|error| error.context(device))?,
        };
        Ok(Self { device, data, bytes })
    }

    /// A copy of `bytes`.
    pub fn from_bytes(device: Device, bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::new(device, bytes.len())?;
        buffer.write(bytes)?;
        Ok(buffer)
    }

    /// Where it is.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Its address on the device.
    pub fn data(&self) -> *mut u8 {
        self.data
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.bytes
    }

    /// Overwrites its start with `bytes`.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() > self.bytes {
            return Err(Error::invalid("bytes", format!("must fit in {} bytes, got {}", self.bytes, bytes.len())));
        }
        // SAFETY: both ranges hold that many bytes, and are borrowed apart.
        unsafe { self.copy(Direction::HostToDevice, self.data, bytes.as_ptr(), bytes.len()) }
    }

    /// Its contents, once the default stream's work is done.
    ///
    /// # Safety
    /// All of it has been written.
    pub unsafe fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = crate::host_memory::vec(self.bytes)?;
        // SAFETY: both ranges hold that many bytes, and the vector is new.
        unsafe { self.copy(Direction::DeviceToHost, bytes.as_mut_ptr(), self.data, self.bytes) }?;
        Ok(bytes)
    }

    /// # Safety
    /// As for [`Driver::copy`].
    unsafe fn copy(&self, direction: Direction, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: passed on from the caller.
        unsafe { self.device.driver().copy(self.device.ordinal(), direction, to, from, bytes, Stream::DEFAULT) }
            .map_err(|error| error.context(self.device))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.bytes == 0 {
            return;
        }
        // SAFETY: it came from `alloc`, and whoever queued work on it has waited for that work.
        if let Err(error) = unsafe { self.device.driver().free(self.device.ordinal(), self.data, self.bytes) } {
            log::info(format_args!("{}: could not free {} bytes: {error}", self.device, self.bytes));
        }
    }
}
