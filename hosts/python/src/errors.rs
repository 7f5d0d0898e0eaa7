//! Gemcut's errors as Python's exceptions.

use gemcut::{Device, Error, ErrorKind};
use pyo3::exceptions::{PyMemoryError, PyNotImplementedError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pub(crate) fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::InvalidArgument | ErrorKind::NotFound | ErrorKind::Heuristics => PyValueError::new_err(message),
        ErrorKind::Unsupported => PyNotImplementedError::new_err(message),
        ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// The device called `name`, if it can work on memory that the host owns.
pub(crate) fn host_device(name: &str) -> PyResult<Device> {
    let device = Device::named(name).map_err(to_python)?;
    match device.info().shares_host_memory {
        true => Ok(device),
        false => Err(PyValueError::new_err(format!("{device} cannot run on data in host memory"))),
    }
}
