//! A device, and the backend that it belongs to.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::device::driver::{DeviceInfo, Driver};
use crate::types::error::{Error, ErrorKind, Result};

/// The backend that stands in when there is no accelerator. Its one device needs no ordinal.
pub(crate) const HOST_BACKEND: &str = "cpu";

pub(crate) struct BackendEntry {
    pub name: String,
    pub driver: Box<dyn Driver>,
    pub primitives: String,
    pub architectures: Vec<&'static str>,
    pub disabled_ops: Vec<String>,
    pub devices: OnceLock<Result<Vec<Device>>>,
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

pub(crate) struct DeviceEntry {
    pub backend: &'static BackendEntry,
    pub ordinal: usize,
    pub info: DeviceInfo,
    /// How many devices this process made before it.
    pub id: usize,
}

/// A backend and an ordinal, such as `nvidia:0`. It is cheap to copy and lives as long as the process.
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static DeviceEntry);

impl Device {
    pub(crate) fn create(backend: &'static BackendEntry, ordinal: usize, info: DeviceInfo) -> Self {
        static CREATED: AtomicUsize = AtomicUsize::new(0);
        let id = CREATED.fetch_add(1, Ordering::Relaxed);
        Self(Box::leak(Box::new(DeviceEntry { backend, ordinal, info, id })))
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

    /// The bytes of its memory that nothing has allocated, if the driver can tell.
    pub fn free_memory(self) -> Result<Option<usize>> {
        self.blame(self.driver().free_memory(self.ordinal()))
    }

    /// Memory straight from the driver. `bytes` is not 0.
    #[doc(hidden)]
    pub fn alloc_segment(self, bytes: usize) -> Result<*mut u8> {
        let DeviceInfo { max_allocation, alignment, .. } = *self.info();
        if bytes > max_allocation {
            let problem = format!("{bytes} bytes is more than the device's largest allocation, {max_allocation}");
            return Err(Error::new(ErrorKind::OutOfMemory, format!("{self}: out of memory: {problem}")));
        }
        let data = self.blame(self.driver().alloc(self.ordinal(), bytes))?;
        if data.addr().is_multiple_of(alignment) {
            return Ok(data);
        }
        // SAFETY: it is new, and nothing has used it.
        let _ = unsafe { self.driver().free(self.ordinal(), data, bytes) };
        Err(Error::device(format!("{self}: `alloc` gave {data:?}, but the device's alignment is {alignment} bytes")))
    }

    pub(crate) fn has_backend_of(self, other: Self) -> bool {
        std::ptr::eq(self.0.backend, other.0.backend)
    }

    /// Names the device in the error of a call to its driver.
    #[inline]
    pub(crate) fn blame<T>(self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| error.context(self))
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
