//! In a plugin: what its tables point to, which is leaked, as the ABI asks.

use std::ffi::c_char;
use std::sync::OnceLock;

use super::wire::{c_list, c_text};
use crate::device::driver::{DeviceInfo, Driver};
use crate::types::error::{Error, Result};

/// What the driver's slots get as their context.
pub(super) struct Exported {
    pub driver: Box<dyn Driver>,
    pub devices: OnceLock<Result<Vec<DeviceInfo>>>,
}

impl Exported {
    pub(super) fn devices(&self) -> Result<&[DeviceInfo]> {
        self.devices.get_or_init(|| self.driver.devices()).as_deref().map_err(Error::clone)
    }
}

/// Keeps what is handed to the host within reach, so that the host's leak checker stays quiet.
pub(super) fn kept<T>(table: *const T) -> *const T {
    static TABLES: parking_lot::Mutex<Vec<usize>> = parking_lot::Mutex::new(Vec::new());
    TABLES.lock().push(table.addr());
    table
}

pub(super) fn leak_text(text: &str) -> Result<*const c_char> {
    Ok(c_text(text)?.into_raw())
}

pub(super) fn leak_list<T, U>(
    items: impl IntoIterator<Item = T>,
    convert: impl FnMut(T) -> Result<U>,
) -> Result<*const *const U> {
    let items = items.into_iter().map(convert).collect::<Result<Vec<_>>>()?;
    Ok(c_list(items.leak()).leak().as_ptr())
}
