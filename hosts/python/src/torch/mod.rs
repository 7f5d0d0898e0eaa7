//! The Rust half of the PyTorch host. `shim.cpp` describes each call to it; Python tells it which to serve.

mod device_api;
mod devices;
mod graph;
mod on_cpu;
mod own_device;
mod recording;
mod segment;
mod serve;
mod stats;
mod table;
mod wire;

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use gemcut::Device;
use pyo3::prelude::*;

pub(crate) use self::device_api::device_functions;
use self::devices::{Place, TorchDevice};
pub(crate) use self::graph::{Graph, Unavailable, graph_overloads, log_info};
pub(crate) use self::on_cpu::{add_fallback, fallback_counter, fallbacks};
pub(crate) use self::own_device::number_devices;
pub(crate) use self::recording::record;
pub(crate) use self::segment::Segment;
use self::table::ENTRIES;
use crate::errors::to_python;

fn aten_entries() -> impl Iterator<Item = &'static table::Entry> {
    ENTRIES.iter().filter(|entry| entry.overload.overrides_aten())
}

/// Each ATen overload's name, the `torch` function that reaches it, and its ops.
#[pyfunction]
pub(crate) fn overloads() -> Vec<(&'static str, &'static str, Vec<&'static str>)> {
    let aten = gemcut_aten::overloads().iter().filter(|overload| overload.overrides_aten());
    aten.map(|overload| (&*overload.name, overload.function, overload.overriding_ops().to_vec())).collect()
}

/// The address of the function that serves a call. Then each entry's qualified name and address, and whether it is
/// only for Gemcut's own device.
#[pyfunction]
pub(crate) fn entry_points() -> (usize, Vec<(String, usize, bool)>) {
    let describe = |entry: &table::Entry| {
        (entry.qualified_name(), std::ptr::from_ref(entry).expose_provenance(), entry.overload.own_device_only)
    };
    (serve::serve as *const () as usize, ENTRIES.iter().map(describe).collect())
}

/// Says which memory PyTorch's CUDA key stands for, which in a ROCm build is HIP's. It wakes no driver.
#[pyfunction]
pub(crate) fn share_cuda(dlpack_type: i32) {
    devices::set_key(Place::Cuda, "CUDA", Some(dlpack_type));
}

/// Whether a backend shares the memory of the PyTorch port on the dispatch key `key`. If so, it serves that port.
#[pyfunction]
pub(crate) fn share_port(key: &str) -> bool {
    Device::sharing(key, None, 0).map(|_| devices::set_key(Place::Port, key, None)).is_ok()
}

/// Turns on these overloads and no others. Those in `by_default` serve only the calls that the device's rules allow.
#[pyfunction]
pub(crate) fn configure(
    always: HashSet<String>,
    by_default: HashSet<String>,
    excluded: HashSet<String>,
    cpu_route: Option<&str>,
) -> PyResult<()> {
    let route = cpu_route.map(Device::named).transpose().map_err(to_python)?;
    // The heuristics may name the ops that this registers.
    LazyLock::force(&ENTRIES);
    // The shim passes an overload that is off straight through. Reading a GPU's rules here would wake its driver.
    let follows_rules = route.is_none() && !by_default.is_empty();
    let cpu_rules = follows_rules.then(|| TorchDevice::CPU.defaults()).transpose().map_err(to_python)?;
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
        entry.set_mode(Place::Cpu, cpu_mode);
        entry.set_mode(Place::Cuda, mode);
        entry.set_mode(Place::Port, mode);
    }
    Ok(())
}

/// For each overload, the calls that were served, and those that were declined by their reasons.
#[pyfunction]
pub(crate) fn counts(reset: bool) -> BTreeMap<&'static str, (u64, BTreeMap<String, u64>)> {
    aten_entries().map(|entry| (&*entry.overload.name, entry.counts.read(reset))).collect()
}
