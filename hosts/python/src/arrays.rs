//! Calls any op on DLPack arrays, converting each argument as its schema says.

use gemcut::Device;
use gemcut::host::{ArgKind, ArgSpec, Philox, Value};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::dlpack::{Array, Borrowed};
use crate::{host_device, to_python};

enum Held<'py> {
    Array(Borrowed<'py>),
    Ints(Vec<i64>),
    Plain(Value<'static>),
}

fn hold<'py>(spec: &ArgSpec, arg: &Bound<'py, PyAny>) -> PyResult<Held<'py>> {
    let (held, expected) = match spec.kind {
        ArgKind::Tensor => return Borrowed::new(spec.name, arg).map(Held::Array),
        ArgKind::DType => return Ok(Held::Plain(Value::DType(arg.extract::<String>()?.parse().map_err(to_python)?))),
        ArgKind::Ints => (arg.extract().map(Held::Ints), "a sequence of 64-bit integers"),
        ArgKind::Int => (arg.extract().map(|value| Held::Plain(Value::Int(value))), "a 64-bit integer"),
        ArgKind::Generator => {
            let state = arg.extract().map(|(seed, offset)| Held::Plain(Value::Generator(Philox::new(seed, offset))));
            (state, "a seed and an offset from 0 to 2^64 - 1")
        }
        _ => (arg.extract().map(Value::Int).or_else(|_| arg.extract().map(Value::Float)).map(Held::Plain), "a number"),
    };
    held.map_err(|_| PyTypeError::new_err(format!("`{}` must be {expected}, got {arg:.100?}", spec.name)))
}

/// It runs where the arrays are, unless `device` names another that can reach them.
#[pyfunction]
pub(crate) fn call(
    py: Python<'_>,
    op: &str,
    args: Vec<Bound<'_, PyAny>>,
    device: Option<&str>,
) -> PyResult<Vec<Array>> {
    let op = gemcut::host::op(op).map_err(to_python)?;
    let held = op.schema().args.iter().zip(&args).map(|(spec, arg)| hold(spec, arg)).collect::<PyResult<Vec<_>>>()?;
    let first = held.iter().find_map(|held| if let Held::Array(array) = held { Some(array.gpu) } else { None });
    let device = match (first, device) {
        (Some(None), Some(name)) => host_device(name)?,
        (_, Some(name)) => Device::named(name).map_err(to_python)?,
        (first, None) => first.flatten().map_or_else(Device::cpu, Ok).map_err(to_python)?,
    };
    // The dispatcher refuses an array that is not on `device`.
    let host = if device.info().shares_host_memory { device } else { Device::cpu().map_err(to_python)? };
    let values: Vec<_> = (held.iter())
        .map(|held| match held {
            Held::Array(array) => Value::Tensor(array.view(array.gpu.unwrap_or(host))),
            Held::Ints(values) => Value::Ints(values),
            Held::Plain(value) => *value,
        })
        .collect();
    // SAFETY: each tensor's capsule is held until the call has finished.
    let run = || unsafe { gemcut::host::call(op, device, &values) };
    let outputs = py.detach(|| crate::fork::without_fork(run)).map_err(to_python)?;
    Ok(outputs.into_iter().map(Array).collect())
}
