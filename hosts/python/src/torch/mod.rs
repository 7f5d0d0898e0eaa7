//! The Rust half of the PyTorch host. `shim.cpp` describes each call to it; Python tells it which to serve.

mod recording;
mod serve;
mod table;
mod wire;

use std::collections::{BTreeMap, HashSet};

use pyo3::prelude::*;

pub(crate) use self::recording::record;
use self::table::ENTRIES;

fn aten_entries() -> impl Iterator<Item = &'static table::Entry> {
    ENTRIES.iter().filter(|entry| entry.overload.is_aten)
}

/// Each ATen overload's name, the `torch` function that reaches it, and its ops.
#[pyfunction]
pub(crate) fn overloads() -> Vec<(&'static str, &'static str, Vec<&'static str>)> {
    let aten = gemcut_aten::overloads().iter().filter(|overload| overload.is_aten);
    aten.map(|overload| (&*overload.name, &*overload.function, overload.ops.clone())).collect()
}

/// The address of the function that serves a call, and each entry's qualified name and address.
#[pyfunction]
pub(crate) fn entry_points(is_rocm: bool) -> (usize, Vec<(String, usize)>) {
    table::set_rocm(is_rocm);
    let entries = ENTRIES.iter().map(|entry| (entry.qualified_name(), std::ptr::from_ref(entry).expose_provenance()));
    (serve::serve as *const () as usize, entries.collect())
}

/// Turns on these overloads and no others. Those in `fast_only` serve only the calls that were measured to be fast.
#[pyfunction]
pub(crate) fn configure(
    always: HashSet<String>,
    fast_only: HashSet<String>,
    excluded: HashSet<String>,
    cpu_route: Option<&str>,
) -> PyResult<()> {
    table::set_cpu_route(cpu_route.map(crate::host_device).transpose()?);
    for entry in aten_entries() {
        let listed = |names: &HashSet<String>| names.contains(&entry.overload.name);
        for on_gpu in [false, true] {
            let mode = if listed(&excluded) {
                table::EXCLUDED
            } else if listed(&always) {
                table::ALWAYS
            } else if listed(&fast_only) && entry.overload.is_fast[usize::from(on_gpu)].is_some() {
                table::FAST_ONLY
            } else {
                table::OFF
            };
            entry.set_mode(on_gpu, mode);
        }
    }
    Ok(())
}

/// For each overload, the calls that were served, and those that were declined by their reasons.
#[pyfunction]
pub(crate) fn counts(reset: bool) -> BTreeMap<&'static str, (u64, BTreeMap<&'static str, u64>)> {
    aten_entries().map(|entry| (&*entry.overload.name, entry.counts(reset))).collect()
}
