//! The Rust half of the PyTorch host. `shim.cpp` describes each call to it; Python tells it which to serve.

mod devices;
mod recording;
mod serve;
mod stats;
mod table;
mod wire;

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use pyo3::prelude::*;

pub(crate) use self::recording::record;
use self::table::ENTRIES;
use crate::errors::{host_device, to_python};

fn aten_entries() -> impl Iterator<Item = &'static table::Entry> {
    ENTRIES.iter().filter(|entry| entry.overload.overrides_aten())
}

/// Each ATen overload's name, the `torch` function that reaches it, and its ops.
#[pyfunction]
pub(crate) fn overloads() -> Vec<(&'static str, &'static str, Vec<&'static str>)> {
    let aten = gemcut_aten::overloads().iter().filter(|overload| overload.overrides_aten());
    aten.map(|overload| (&*overload.name, overload.function, overload.overriding_ops().to_vec())).collect()
}

/// The address of the function that serves a call, and each entry's qualified name and address.
#[pyfunction]
pub(crate) fn entry_points(is_rocm: bool) -> (usize, Vec<(String, usize)>) {
    devices::set_rocm(is_rocm);
    let entries = ENTRIES.iter().filter(|entry| !entry.overload.own_device_only);
    let entries = entries.map(|entry| (entry.qualified_name(), std::ptr::from_ref(entry).expose_provenance()));
    (serve::serve as *const () as usize, entries.collect())
}

/// Turns on these overloads and no others. Those in `by_default` serve only the calls that the device's rules allow.
#[pyfunction]
pub(crate) fn configure(
    always: HashSet<String>,
    by_default: HashSet<String>,
    excluded: HashSet<String>,
    cpu_route: Option<&str>,
) -> PyResult<()> {
    let route = cpu_route.map(host_device).transpose()?;
    // The heuristics may name the ops that this registers.
    LazyLock::force(&ENTRIES);
    // The shim passes an overload that is off straight through. Reading a GPU's rules here would wake its driver.
    let follows_rules = route.is_none() && !by_default.is_empty();
    let cpu_rules = follows_rules.then(|| devices::defaults(devices::CPU)).transpose().map_err(to_python)?;
    devices::set_cpu_route(route);
    for entry in aten_entries() {
        let modes = [(&excluded, table::EXCLUDED), (&always, table::ALWAYS), (&by_default, table::BY_DEFAULT)];
        let listed = modes.into_iter().find(|(names, _)| names.contains(&entry.overload.name));
        let mode = listed.map_or(table::OFF, |(_, mode)| mode);
        let cpu_mode = match (mode, cpu_rules) {
            // A route is there to exercise a backend, whatever its speed.
            (table::BY_DEFAULT, None) => table::ALWAYS,
            (table::BY_DEFAULT, Some(rules)) if rules.never(entry.position).is_some() => table::OFF,
            _ => mode,
        };
        entry.set_mode(false, cpu_mode);
        entry.set_mode(true, mode);
    }
    Ok(())
}

/// For each overload, the calls that were served, and those that were declined by their reasons.
#[pyfunction]
pub(crate) fn counts(reset: bool) -> BTreeMap<&'static str, (u64, BTreeMap<String, u64>)> {
    aten_entries().map(|entry| (&*entry.overload.name, entry.counts.read(reset))).collect()
}
