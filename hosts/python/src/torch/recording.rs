//! Counts the distinct calls that are served, in the format that `gemcut tune --from` reads.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use gemcut::host::{ArgKind, Op, Value};
use pyo3::prelude::*;
use serde_json::json;

use crate::fork::without_fork;

/// Decoding makes new shapes without end.
const MAX_CALLS: usize = 10_000;

static IS_ON: AtomicBool = AtomicBool::new(false);
static CALLS: Mutex<Option<HashMap<String, u64>>> = Mutex::new(None);

/// Starts or stops, and gives each call that was noted, as JSON, with its count.
#[pyfunction]
pub(crate) fn record(on: bool) -> HashMap<String, u64> {
    IS_ON.store(on, Relaxed);
    let swap = || std::mem::replace(&mut *CALLS.lock().unwrap_or_else(PoisonError::into_inner), on.then(HashMap::new));
    without_fork(swap).unwrap_or_default()
}

#[inline]
pub(super) fn note(op: Op, args: &[Value<'_>]) {
    // The command does not have the ops that follow PyTorch's random stream.
    if IS_ON.load(Relaxed) && !op.name().starts_with("aten_") {
        without_fork(|| add(op, args));
    }
}

#[cold]
fn add(op: Op, args: &[Value<'_>]) {
    let describe = |(position, arg): (usize, &Value<'_>)| {
        let at_run_time = op
            .schema()
            .arg_at(position)
            .is_some_and(|spec| matches!(spec.kind.item(), ArgKind::Scalar | ArgKind::Operand));
        match *arg {
            Value::Tensor(view) => json!({
                "dtype": view.dtype.name(), "shape": view.shape, "strides": view.strides, "misaligned": view.data.addr() % 16 != 0,
            }),
            // A step size that changes at every call is still one call.
            Value::Float(_) if at_run_time => json!(0.5),
            Value::Float(value) if value.is_finite() => json!(value),
            Value::Float(value) => json!(value.to_string()),
            Value::Int(value) => json!(value),
            Value::Bool(value) => json!(value),
            Value::Ints(values) => json!(values),
            Value::DType(dtype) => json!(dtype.name()),
            Value::Generator(_) => json!("generator"),
            _ => json!(null),
        }
    };
    let call = json!({"op": op.name(), "args": args.iter().enumerate().map(describe).collect::<Vec<_>>()}).to_string();
    if let Some(calls) = &mut *CALLS.lock().unwrap_or_else(PoisonError::into_inner)
        && (calls.len() < MAX_CALLS || calls.contains_key(&call))
    {
        *calls.entry(call).or_default() += 1;
    }
}
