//! The user's heuristics files: loading them, and saying which devices they are for.

use std::path::Path;

use gemcut_heuristics::Layer;
use parking_lot::Mutex;

use super::state::{STATE, backends, change};
use super::warnings::keep_warning;
use super::{layers, plugins};
use crate::call::schema::Heuristics;
use crate::device::driver::Finding;
use crate::device::handle::{BackendEntry, Device};
use crate::types::error::{Result, heuristics_error};

/// Adds a heuristics file to the user layer, above `GEMCUT_HEURISTICS` and the files loaded before it.
pub fn load_heuristics(path: impl AsRef<Path>) -> Result<()> {
    load_from_environment()?;
    add(&[layers::read(path.as_ref())?])
}

/// Tried again until it works, because the files may name kernels that are yet to be registered.
pub(super) fn load_from_environment() -> Result<()> {
    static LOADED: Mutex<bool> = Mutex::new(false);
    let mut loaded = LOADED.lock();
    if !*loaded {
        let paths = std::env::var_os("GEMCUT_HEURISTICS").unwrap_or_default();
        let paths = std::env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty());
        let files = paths.map(|path| layers::read(&path)).collect::<Result<Vec<_>>>();
        files.and_then(|files| add(&files)).map_err(|error| error.context("GEMCUT_HEURISTICS"))?;
        *loaded = true;
    }
    Ok(())
}

fn add(files: &[Heuristics]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    for layer in with_plugins(|| change(|state| state.add_user_layers(files)))? {
        layer.obsolete.clone().map(heuristics_error).into_iter().for_each(keep_warning);
        // It may be meant for another machine, or for a plugin that is loaded later.
        with_plugins(|| check_selectors(&layer)).unwrap_or_else(keep_warning);
    }
    Ok(())
}

/// A name that is unknown may be a plugin's, so a failure is tried again with the plugins loaded.
fn with_plugins<T>(attempt: impl Fn() -> Result<T>) -> Result<T> {
    attempt().or_else(|_| {
        plugins::load();
        attempt()
    })
}

fn check_selectors(layer: &Layer) -> Result<()> {
    let mut backends = backends();
    let names: Vec<_> = backends.iter().map(|backend| backend.name.as_str()).collect();
    layer.backend.check("backend", &names).map_err(heuristics_error)?;
    backends.retain(|backend| layer.backend.admits(&backend.name));
    let check = |known: Vec<&str>| layer.arch.check("architecture", &known).map_err(heuristics_error);
    check(architectures(&backends)).or_else(|_| {
        // A backend that lists none has to be asked. The rest are not woken, which would make `fork` unsafe.
        backends.iter().filter(|backend| backend.architectures.is_empty()).for_each(|backend| _ = backend.devices());
        check(architectures(&backends))
    })
}

/// Those that the backends list, and those of the devices that they have found so far.
fn architectures(backends: &[&'static BackendEntry]) -> Vec<&'static str> {
    let mut names = Vec::new();
    for backend in backends {
        let devices = backend.devices.get().into_iter().flatten().flatten();
        for name in backend.architectures.iter().copied().chain(devices.map(|device| &*device.info().architecture)) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
    }
    names
}

/// A heuristics file that may or may not apply to a device.
pub struct FileNote {
    /// Its name.
    pub file: String,
    /// Its level, as in [`Choice::layer`](crate::Choice::layer).
    pub layer: &'static str,
    /// Why it does not apply, if it does not.
    pub mismatch: Option<String>,
}

/// The files that `device` has, lowest first, but for the built-in ones that always apply.
pub fn heuristics_files(device: Device) -> Result<Vec<FileNote>> {
    load_from_environment()?;
    let state = STATE.read();
    let is_notable = |(level, layer): &(&str, &std::sync::Arc<Layer>)| {
        [layers::USER, layers::TUNED].contains(level) || !layer.backend.is_empty() || !layer.arch.is_empty()
    };
    let notes = state.layers(device).filter(is_notable).map(|(level, layer)| {
        let selectors =
            [("backend", &layer.backend, device.backend()), ("arch", &layer.arch, &device.info().architecture)];
        let unmet = selectors.into_iter().find(|(_, selector, name)| !selector.admits(name));
        let mismatch =
            unmet.map(|(key, selector, name)| format!("its `{key}` is {}, not {name}", selector.names().join(" or ")));
        FileNote { file: layer.file.clone(), layer: level, mismatch }
    });
    Ok(notes.collect())
}

/// For each of the user's files and each tuned one, the devices that it applies to.
pub(super) fn findings() -> Result<Vec<Finding>> {
    let mut files: Vec<(String, Vec<String>)> = Vec::new();
    for device in Device::all() {
        for note in
            heuristics_files(device)?.into_iter().filter(|note| [layers::USER, layers::TUNED].contains(&note.layer))
        {
            let position = files.iter().position(|(file, _)| *file == note.file).unwrap_or(files.len());
            if position == files.len() {
                files.push((note.file, Vec::new()));
            }
            files[position].1.extend(note.mismatch.is_none().then(|| device.to_string()));
        }
    }
    let finding = |(file, devices): (String, Vec<String>)| match devices.is_empty() {
        true => {
            Finding { ok: false, message: format!("{file} applies to no device here; see its `backend` and `arch`") }
        }
        false => Finding { ok: true, message: format!("{file} applies to {}", devices.join(", ")) },
    };
    Ok(files.into_iter().map(finding).collect())
}
