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
        let accelerator =
            devices.into_iter().find(|device| device.backend() != HOST_BACKEND && !device.info().simulated);
        accelerator.map_or_else(Self::cpu, Ok)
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
