//! Calls any op on DLPack arrays, converting each argument as its schema says.

use std::collections::BTreeMap;

use gemcut::Device;
use gemcut::dlpack::DLDevice;
use gemcut::host::{ArgKind, ArgSpec, Philox, Value};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::dlpack::{Array, Borrowed};
use crate::errors::to_python;

enum Held<'py> {
    Array(Borrowed<'py>),
    Ints(Vec<i64>),
    Plain(Value<'static>),
}

fn hold<'py>(spec: &ArgSpec, arg: &Bound<'py, PyAny>) -> PyResult<Held<'py>> {
    let is_array = || arg.hasattr("__dlpack__").unwrap_or(false);
    let (held, expected) = match spec.kind.item() {
        _ if arg.is_none() => return Ok(Held::Plain(Value::None)),
        ArgKind::Operand if is_array() => return Borrowed::new(spec.name, arg).map(Held::Array),
        ArgKind::Bool => (arg.extract().map(|value| Held::Plain(Value::Bool(value))), "True or False"),
        ArgKind::Tensor => return Borrowed::new(spec.name, arg).map(Held::Array),
        ArgKind::DType => return Ok(Held::Plain(Value::DType(arg.extract::<String>()?.parse().map_err(to_python)?))),
        ArgKind::Ints => (arg.extract().map(Held::Ints), "a sequence of 64-bit integers"),
        ArgKind::Int if !spec.choices.is_empty() => match arg.extract::<String>() {
            Ok(name) => return Ok(Held::Plain(Value::Int(spec.choice(&name).map_err(to_python)?))),
            Err(error) => (Err(error), "a name"),
        },
        ArgKind::Int => (arg.extract().map(|value| Held::Plain(Value::Int(value))), "a 64-bit integer"),
        ArgKind::Generator => {
            let state = arg.extract().map(|(seed, offset)| Held::Plain(Value::Generator(Philox::new(seed, offset))));
            (state, "a seed and an offset from 0 to 2^64 - 1")
        }
        _ => {
            let integer = arg.extract().map(Value::Bool).or_else(|_| arg.extract().map(Value::Int));
            (integer.or_else(|_| arg.extract().map(Value::Float)).map(Held::Plain), "a number")
        }
    };
    held.map_err(|_| PyTypeError::new_err(format!("`{}` must be {expected}, got {arg:.100?}", spec.name)))
}

/// An argument's name and kind, and whether it is required.
type Parameter = (&'static str, String, bool);

/// Each op's summary and arguments.
#[pyfunction]
pub(crate) fn schemas() -> BTreeMap<&'static str, (&'static str, Vec<Parameter>)> {
    let parameter = |spec: &ArgSpec| (spec.name, format!("{:?}", spec.kind), spec.required);
    let public = gemcut::host::ops().into_iter().filter(|op| !op.name().starts_with("aten_")).map(|op| op.schema());
    public.map(|schema| (schema.name, (schema.summary, schema.args.iter().map(parameter).collect()))).collect()
}

/// It runs where the arrays are, unless `device` names another. Host arrays are copied to a device with memory of its
/// own, and the results back.
#[pyfunction]
pub(crate) fn call(
    py: Python<'_>,
    op: &str,
    args: Vec<Bound<'_, PyAny>>,
    device: Option<&str>,
) -> PyResult<Vec<Array>> {
    let op = gemcut::host::op(op).map_err(to_python)?;
    let specs = (0..).map_while(|position| op.schema().arg_at(position));
    let held = specs.zip(&args).map(|(spec, arg)| hold(spec, arg)).collect::<PyResult<Vec<_>>>()?;
    let places = || held.iter().filter_map(|held| if let Held::Array(array) = held { Some(array.gpu) } else { None });
    let first = places().next();
    let device =
        device.map_or_else(|| first.flatten().map_or_else(Device::cpu, Ok), Device::named).map_err(to_python)?;
    // With no input to follow, a result stays on the device only if another library could take it from there.
    let stays_on_host =
        if first.is_some() { places().all(|gpu| gpu.is_none()) } else { !DLDevice::of(device).is_named() };
    let is_staged = stays_on_host && !device.info().shares_host_memory;
    // The dispatcher refuses an array that is not on `device`.
    let host = if is_staged || device.info().shares_host_memory { device } else { Device::cpu().map_err(to_python)? };
    let values: Vec<_> = (held.iter())
        .map(|held| match held {
            Held::Array(array) => Value::Tensor(array.view(array.gpu.unwrap_or(host))),
            Held::Ints(values) => Value::Ints(values),
            Held::Plain(value) => *value,
        })
        .collect();
    // SAFETY: each tensor's capsule is held until the call has finished.
    let run = || unsafe {
        if is_staged { gemcut::host::call_staged(op, device, &values) } else { gemcut::host::call(op, device, &values) }
    };
    let outputs = py.detach(|| crate::fork::without_fork(run)).map_err(to_python)?;
    Ok(outputs.into_iter().map(Array).collect())
}
