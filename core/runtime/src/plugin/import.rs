//! In the host: from a plugin's file to a [`Backend`].

use std::path::Path;

use gemcut_abi::*;
use gemcut_heuristics::{KernelSpec, ParamSpec};

use super::import_driver::ForeignDriver;
use super::origin::Origin;
use super::wire::{self, Opaque, read, read_list, text};
use crate::call::schema::Heuristics;
use crate::device::library::Library;
use crate::op::backend::{Backend, Override};
use crate::types::error::{Error, Result};

/// # Safety
/// `file`, an absolute path, is trusted: its code runs, and its tables are believed.
pub(crate) unsafe fn import(file: &Path, ops: &[&str], kernels: &[&str]) -> Result<Backend> {
    super::files::check(file)?;
    // SAFETY: passed on from the caller.
    let open = || unsafe { open(file, ops, kernels) };
    super::trial::survives(|| std::mem::forget(open()))?;
    open()
}

/// # Safety
/// As for [`import`].
unsafe fn open(file: &Path, ops: &[&str], kernels: &[&str]) -> Result<Backend> {
    let texts = |names: &[&str]| names.iter().map(|name| wire::c_text(name)).collect::<Result<Vec<_>>>();
    let texts = [texts(ops)?, texts(kernels)?];
    let lists = texts
        .each_ref()
        .map(|names| names.iter().map(|name| name.as_ptr()).chain([std::ptr::null()]).collect::<Vec<_>>());
    let host = GemcutHost {
        size: size_of::<GemcutHost>(),
        abi_major: GEMCUT_ABI_MAJOR,
        abi_minor: GEMCUT_ABI_MINOR,
        prelude_version: GEMCUT_PRELUDE_VERSION,
        ops: lists[0].as_ptr(),
        kernels: lists[1].as_ptr(),
    };
    // SAFETY: the caller trusts the plugin to follow the ABI, in which every major version starts with these fields.
    unsafe {
        let entry = Library::open(file)?.symbol::<GemcutEntry>("gemcut_plugin");
        let entry =
            entry.map_err(|_| Error::registration("it is not a Gemcut plugin: it has no symbol `gemcut_plugin`"))?;
        let (table, message) = wire::collect(|error| entry(&host, error));
        if table.is_null() {
            return Err(Error::registration(format!(
                "its entry function failed: {}",
                String::from_utf8_lossy(&message)
            )));
        }
        let (major, minor) = ((*table).abi_major, (*table).abi_minor);
        if major != GEMCUT_ABI_MAJOR {
            let ours = format!("{GEMCUT_ABI_MAJOR}.{GEMCUT_ABI_MINOR}");
            return Err(Error::registration(format!(
                "it was built for plugin ABI {major}.{minor}, but this Gemcut has {ours}"
            )));
        }
        backend(&read(table)?, &Origin(file.display().to_string().into()))
    }
}

/// # Safety
/// The table follows the ABI.
unsafe fn backend(table: &GemcutPlugin, origin: &Origin) -> Result<Backend> {
    if table.prelude_version > GEMCUT_PRELUDE_VERSION {
        let needed = table.prelude_version;
        return Err(Error::registration(format!(
            "it needs prelude {needed}, but this Gemcut has {GEMCUT_PRELUDE_VERSION}; upgrade Gemcut"
        )));
    }
    // SAFETY: passed on from the caller.
    unsafe {
        let driver = ForeignDriver::new(read(table.driver)?, Opaque::new(table.context), origin.clone())?;
        let heuristics = |file: GemcutHeuristics| {
            Ok(Heuristics::new(text(file.file, "a YAML file's name")?, text(file.yaml, "a YAML file's text")?))
        };
        Ok(Backend {
            primitives: if table.primitives.is_null() { "" } else { text(table.primitives, "its primitives")? }
                .to_owned(),
            kernels: read_list(table.kernels, |spec| kernel(&spec))?,
            heuristics: read_list(table.heuristics, heuristics)?,
            overrides: read_list(table.overrides, |entry| implementation(&entry, origin.clone()))?,
            disabled_ops: wire::list(table.disabled_ops)
                .map(|name| text(name, "an op's name").map(str::to_owned))
                .collect::<Result<_>>()?,
            ..Backend::new(text(table.name, "its name")?, driver)
        })
    }
}

/// # Safety
/// `spec` follows the ABI, so its text lives for ever.
unsafe fn kernel(spec: &GemcutKernelSpec) -> Result<KernelSpec> {
    // SAFETY: passed on from the caller.
    unsafe {
        let inputs =
            wire::list(spec.inputs).map(|input| text(input, "a kernel's input")).collect::<Result<Vec<_>>>()?;
        let mut kernel =
            KernelSpec::new(text(spec.name, "a kernel's name")?, text(spec.family, "a kernel's family")?, &inputs);
        kernel.params = read_list(spec.params, |param| {
            Ok(ParamSpec {
                name: text(param.name, "a parameter's name")?.into(),
                legal: wire::slice(param.legal, param.legal_count).to_vec(),
            })
        })?;
        Ok(kernel)
    }
}

/// # Safety
/// `entry` follows the ABI.
unsafe fn implementation(entry: &GemcutOverride, origin: Origin) -> Result<Override> {
    // SAFETY: passed on from the caller.
    unsafe {
        let (target, name) = (text(entry.target, "an override's target")?, text(entry.name, "an override's name")?);
        let plan = entry
            .plan
            .ok_or_else(|| Error::registration(format!("the `plan` slot of its override of {target:?} is null")))?;
        let state = Opaque::new(entry.state);
        let implementation = Override::new(target, name, move |planner| {
            super::import_planner::lend(planner, &origin, |table, error| plan(state.get(), table, error))
        });
        Ok(if entry.architecture.is_null() {
            implementation
        } else {
            implementation.only_on(text(entry.architecture, "an architecture")?)
        })
    }
}
