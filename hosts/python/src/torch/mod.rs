//! The Rust half of the PyTorch host. `shim.cpp` hands it boxed calls; Python tells it which to serve.

mod serve;
mod table;
mod wire;

use std::collections::BTreeMap;

use pyo3::prelude::*;

use self::table::ENTRIES;

/// Each ATen overload's name, the `torch` function that reaches it, and its op.
#[pyfunction]
pub(crate) fn overloads() -> Vec<(&'static str, &'static str, &'static str)> {
    gemcut_ops::aten::overloads().map(|overload| (overload.name, overload.function, overload.op)).collect()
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
pub(crate) fn configure(always: Vec<String>, fast_only: Vec<String>, cpu_route: Option<&str>) -> PyResult<()> {
    table::set_cpu_route(cpu_route.map(crate::host_device).transpose()?);
    for entry in ENTRIES.iter().filter(|entry| entry.is_aten) {
        let listed = |names: &[String]| names.iter().any(|name| name == entry.overload.name);
        for on_gpu in [false, true] {
            let by_default = listed(&fast_only) && (on_gpu || entry.overload.on_cpu);
            entry.set_mode(
                on_gpu,
                if listed(&always) {
                    table::ALWAYS
                } else if by_default {
                    table::FAST_ONLY
                } else {
                    table::OFF
                },
            );
        }
    }
    Ok(())
}

/// For each overload, the calls that were served, and those that were declined by their reasons.
#[pyfunction]
pub(crate) fn counts(reset: bool) -> BTreeMap<&'static str, (u64, BTreeMap<&'static str, u64>)> {
    ENTRIES.iter().filter(|entry| entry.is_aten).map(|entry| (entry.overload.name, entry.counts(reset))).collect()
}
