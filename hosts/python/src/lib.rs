//! `gemcut._native`: what the Python package needs from Rust. Nothing here is public to its users.

mod arrays;
mod dlpack;
mod errors;
mod fork;
mod torch;

use std::ffi::OsString;
use std::path::PathBuf;

use gemcut::Device;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

use crate::errors::to_python;

#[pyfunction]
fn command(py: Python<'_>, args: Vec<OsString>) -> u8 {
    py.detach(|| gemcut_cli::main(args))
}

/// The SVG of the chart whose fields `json` holds.
#[pyfunction]
fn chart(json: &str) -> PyResult<String> {
    gemcut_cli::Chart::from_json(json).map(|chart| chart.to_svg()).map_err(PyValueError::new_err)
}

#[pyfunction]
fn cache_dir(name: &str) -> PyResult<PathBuf> {
    gemcut_runtime::cache_dir(name).map_err(|error| PyOSError::new_err(error.to_string()))
}

#[pyfunction]
fn load_plugin(file: PathBuf) -> PyResult<&'static str> {
    // SAFETY: the caller named the file, and Python can load any library as it is.
    unsafe { gemcut::load_plugin(file) }.map_err(to_python)
}

#[pyfunction]
fn load_heuristics(file: PathBuf) -> PyResult<()> {
    gemcut::load_heuristics(file).map_err(to_python)
}

#[pyfunction]
fn devices() -> Vec<String> {
    Device::all().iter().map(Device::to_string).collect()
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::arrays::{call, schemas};
    #[pymodule_export]
    use super::dlpack::Array;
    #[pymodule_export]
    use super::torch::{Graph, Segment, Unavailable, graph_overloads, log_info};
    #[pymodule_export]
    use super::torch::{add_fallback, device_functions, fallback_counter, fallbacks, number_devices};
    #[pymodule_export]
    use super::torch::{configure, counts, entry_points, overloads, record, share_cuda, share_port};
    #[pymodule_export]
    use super::{cache_dir, chart, command, devices, load_heuristics, load_plugin};

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        gemcut::log_to_stderr();
        crate::fork::install(module.py())
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
