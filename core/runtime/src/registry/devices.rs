//! Finding a device by name.

use std::str::FromStr;

use gemcut_heuristics::did_you_mean;

use super::plugins;
use super::state::backends;
use crate::device::handle::{Device, HOST_BACKEND};
use crate::types::error::{Error, ErrorKind, Result};

impl Device {
    /// The device called `name`, such as `cpu` or `nvidia:1`. Without an ordinal it is the backend's first.
    pub fn named(name: &str) -> Result<Self> {
        let not_found = |problem: String| Error::new(ErrorKind::NotFound, format!("no device {name:?}{problem}"));
        let list = |devices: &[Self]| devices.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        let (backend_name, ordinal) = name.split_once(':').unwrap_or((name, "0"));
        plugins::load_for(backend_name);
        let backends = backends();
        let Some(backend) = backends.iter().find(|backend| backend.name == backend_name) else {
            plugins::check_named_plugins()?;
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
        plugins::check_named_plugins()?;
        let is_accelerator =
            |device: &Self| device.backend() != HOST_BACKEND && !device.info().simulated && !device.info().is_cpu;
        devices.into_iter().find(is_accelerator).map_or_else(Self::cpu, Ok)
    }

    /// The device at `ordinal` that states this [`dispatch_key`](crate::DeviceInfo::dispatch_key), and this
    /// [`dlpack_type`](crate::DeviceInfo::dlpack_type) if one is given.
    pub fn sharing(dispatch_key: &str, dlpack_type: Option<i32>, ordinal: usize) -> Result<Self> {
        let suits =
            |key: Option<&str>, kind| key == Some(dispatch_key) && (dlpack_type.is_none() || kind == dlpack_type);
        Self::with_memory(&format!("{dispatch_key} device {ordinal}"), ordinal, suits)
    }

    /// The device whose memory DLPack calls this.
    #[doc(hidden)]
    pub fn at_dlpack(dlpack_type: i32, ordinal: usize) -> Result<Self> {
        let what = format!("device {ordinal} of DLPack device type {dlpack_type}");
        Self::with_memory(&what, ordinal, |_, kind| kind == Some(dlpack_type))
    }

    /// It wakes no driver that is known not to suit, and loads plugins only if no other backend does.
    fn with_memory(what: &str, ordinal: usize, suits: impl Fn(Option<&str>, Option<i32>) -> bool) -> Result<Self> {
        let mut reason = String::new();
        let mut search = || {
            backends().into_iter().find_map(|backend| {
                let known = backend.driver.memory_kind();
                if known.is_some_and(|(key, kind)| !suits(Some(key), Some(kind))) {
                    return None;
                }
                let devices = backend.devices();
                if let (Some(_), Err(error)) = (known, &devices) {
                    reason = format!(": {error}");
                }
                let device = *devices.ok()?.get(ordinal)?;
                suits(device.info().dispatch_key.as_deref(), device.info().dlpack_type).then_some(device)
            })
        };
        let found = search().or_else(|| {
            plugins::load();
            search()
        });
        found.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("there is no backend for {what}{reason}")))
    }

    /// Every device of every backend.
    pub fn all() -> Vec<Self> {
        plugins::load();
        Self::loaded()
    }

    /// The same, less those of the plugins that nothing has needed yet.
    pub(crate) fn loaded() -> Vec<Self> {
        backends().into_iter().flat_map(|backend| backend.devices().unwrap_or_default()).copied().collect()
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::named(name)
    }
}
