//! In a plugin: from a [`Backend`] to the tables that its entry symbol returns. They are leaked, as the ABI asks.

use std::ffi::c_char;
use std::ptr::null;
use std::sync::OnceLock;

use gemcut_abi::*;
use gemcut_heuristics::{KernelSpec, ParamSpec};

use super::wire::{answer, c_list, c_text};
use crate::backend::{Backend, Heuristics, Override};
use crate::driver::{DeviceInfo, Driver};
use crate::error::{Error, Result};

/// What the driver's slots get as their context.
pub(super) struct Exported {
    pub driver: Box<dyn Driver>,
    devices: OnceLock<Result<Vec<DeviceInfo>>>,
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

/// The body of `gemcut_plugin`.
///
/// # Safety
/// `error` is valid.
pub unsafe fn export(backend: fn() -> Backend, error: *const GemcutSink) -> *const GemcutPlugin {
    let mut table = null();
    // SAFETY: passed on from the caller.
    unsafe { answer(error, || tables(backend()).map(|plugin| table = kept(Box::into_raw(Box::new(plugin))))) };
    table
}

fn tables(backend: Backend) -> Result<GemcutPlugin> {
    let exported: &'static Exported =
        Box::leak(Box::new(Exported { driver: backend.driver, devices: OnceLock::new() }));
    let heuristics = |Heuristics { file, yaml }| {
        Ok(GemcutHeuristics { size: size_of::<GemcutHeuristics>(), file: leak_text(&file)?, yaml: leak_text(&yaml)? })
    };
    Ok(GemcutPlugin {
        size: size_of::<GemcutPlugin>(),
        abi_major: GEMCUT_ABI_MAJOR,
        abi_minor: GEMCUT_ABI_MINOR,
        prelude_version: GEMCUT_PRELUDE_VERSION,
        name: leak_text(&backend.name)?,
        context: std::ptr::from_ref(exported).cast_mut().cast(),
        driver: &super::export_driver::TABLE,
        primitives: leak_text(&backend.primitives)?,
        kernels: leak_list(backend.kernels, kernel)?,
        heuristics: leak_list(backend.heuristics, heuristics)?,
        overrides: leak_list(backend.overrides, |entry| implementation(entry, exported))?,
    })
}

fn kernel(spec: KernelSpec) -> Result<GemcutKernelSpec> {
    let inputs = spec.inputs.iter().map(|input| leak_text(input)).chain([Ok(null())]).collect::<Result<Vec<_>>>()?;
    let param = |ParamSpec { name, legal }| {
        Ok(GemcutParam {
            size: size_of::<GemcutParam>(),
            name: leak_text(&name)?,
            legal_count: legal.len(),
            legal: legal.leak().as_ptr(),
        })
    };
    Ok(GemcutKernelSpec {
        size: size_of::<GemcutKernelSpec>(),
        name: leak_text(&spec.name)?,
        family: leak_text(&spec.family)?,
        inputs: inputs.leak().as_ptr(),
        params: leak_list(spec.params, param)?,
    })
}

fn implementation(entry: Override, exported: &'static Exported) -> Result<GemcutOverride> {
    Ok(GemcutOverride {
        size: size_of::<GemcutOverride>(),
        target: leak_text(&entry.target)?,
        name: leak_text(&entry.name)?,
        architecture: entry.architecture.as_deref().map_or(Ok(null()), leak_text)?,
        state: Box::into_raw(Box::<super::export_planner::State>::new((entry, exported))).cast(),
        plan: Some(super::export_planner::plan),
    })
}
