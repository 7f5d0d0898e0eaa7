//! Tensor descriptors and values at the C boundary.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use arbitrary::{Result, Unstructured};
use gemcut::Device;
use gemcut::dlpack::{DLDevice, Descriptor, TypeCode};
use gemcut::host::{Buffer, Value};
use gemcut_c::*;

use crate::call::{Call, Reached, Tensor, show};

fn to_c(value: &Value<'_>, tensors: &mut std::slice::Iter<'_, Descriptor>) -> gemcut_value {
    let (kind, r#as) = match *value {
        Value::Tensor(_) => {
            (GEMCUT_VALUE_TENSOR, gemcut_payload { tensor: tensors.next().map_or(null(), |tensor| tensor) })
        }
        Value::Int(integer) => (GEMCUT_VALUE_INT, gemcut_payload { integer }),
        Value::Float(real) => (GEMCUT_VALUE_FLOAT, gemcut_payload { real }),
        Value::Bool(truth) => (GEMCUT_VALUE_BOOL, gemcut_payload { integer: 256 * i64::from(truth) }),
        Value::Ints(items) => {
            (GEMCUT_VALUE_INTS, gemcut_payload { ints: gemcut_ints { items: items.as_ptr(), count: items.len() } })
        }
        Value::DType(dtype) => (GEMCUT_VALUE_DTYPE, gemcut_payload { dtype: TypeCode::of(dtype) }),
        Value::Generator(_) => {
            (GEMCUT_VALUE_GENERATOR, gemcut_payload { generator: gemcut_generator { seed: 1, offset: u64::MAX } })
        }
        _ => (GEMCUT_VALUE_NONE, gemcut_payload { integer: 0 }),
    };
    gemcut_value { kind, r#as }
}

/// Spoils one field. Returns whether the descriptor still claims no memory that it lacks.
fn spoil(tensor: &mut Descriptor, bytes: &mut Unstructured<'_>) -> Result<bool> {
    let field = bytes.int_in_range(0..=7)?;
    match field {
        0 => tensor.data = null_mut(),
        1 => tensor.shape = null(),
        2 => tensor.device = DLDevice(bytes.int_in_range(-1..=16)?, bytes.arbitrary()?),
        // It may not claim more sizes than it has, but by so many that none is read.
        3 => tensor.ndim = *bytes.choose(&[i32::MIN, -1, 65, i32::MAX])?,
        4 => tensor.ndim = bytes.int_in_range(0..=tensor.ndim.clamp(0, 64))?,
        5 => tensor.strides = null(),
        6 => {
            tensor.dtype = TypeCode {
                code: bytes.int_in_range(0..=8)?,
                bits: bytes.arbitrary()?,
                lanes: bytes.int_in_range(0..=2)?,
            }
        }
        _ => tensor.byte_offset = bytes.arbitrary::<u64>()? >> bytes.int_in_range(0..=63)?,
    }
    Ok(field < 4)
}

/// Gives `work` the call in C's types, perhaps spoilt, and whether it is still safe to run.
fn in_c<T>(
    call: &mut Call,
    outputs: &mut [Tensor],
    bytes: &mut Unstructured<'_>,
    work: impl FnOnce(&[gemcut_value], &[Descriptor], bool) -> T,
) -> Result<T> {
    let (cpu, seed) = (Device::cpu().expect("there is a CPU"), bytes.arbitrary::<u8>()?.into());
    let mut is_safe = call.tensors().chain(&mut *outputs).all(|tensor| tensor.fill(seed));
    let (values, count) = (call.values(cpu), outputs.len());
    let inputs = values.iter().filter_map(|value| if let Value::Tensor(view) = value { Some(*view) } else { None });
    let mut tensors: Vec<_> =
        inputs.chain(outputs.iter_mut().map(|output| output.view(cpu))).map(Descriptor::of).collect();
    if !tensors.is_empty() && bytes.ratio(1, 3)? {
        let spoilt = bytes.choose_index(tensors.len())?;
        is_safe &= spoil(&mut tensors[spoilt], bytes)?;
    }
    show(&tensors);
    let mut remaining = tensors.iter();
    let mut args: Vec<_> = values.iter().map(|value| to_c(value, &mut remaining)).collect();
    if let Some(arg) = args.get_mut(bytes.int_in_range(0..=63)?) {
        *arg = gemcut_value {
            kind: bytes.int_in_range(0..=9)?,
            r#as: gemcut_payload { ints: gemcut_ints { items: null(), count: bytes.arbitrary()? } },
        };
    }
    Ok(work(&args, &tensors[tensors.len() - count..], is_safe))
}

fn succeeded(status: gemcut_status) -> bool {
    // SAFETY: it is never null.
    let message = unsafe { CStr::from_ptr(gemcut_last_error()) };
    let is_refusal = [GEMCUT_INVALID_ARGUMENT, GEMCUT_UNSUPPORTED, GEMCUT_OUT_OF_MEMORY].contains(&status);
    assert!(status == GEMCUT_OK || is_refusal && !message.is_empty(), "status {status}: {message:?}");
    status == GEMCUT_OK
}

struct Plan(*mut gemcut_plan);

impl Drop for Plan {
    fn drop(&mut self) {
        // SAFETY: it is null or came from `gemcut_plan_create`.
        unsafe { gemcut_plan_destroy(self.0) }
    }
}

fn plan_then_run_another(bytes: &mut Unstructured<'_>) -> Result<Reached> {
    let (mut call, cpu) = (Call::draw(bytes)?, Device::cpu().expect("there is a CPU"));
    let (mut op, mut device, mut plan) = (null(), null(), Plan(null_mut()));
    let (name, checked) = (CString::new(call.op.name()).unwrap_or_default(), call.op.check(cpu, &call.values(cpu)));
    let mut outputs: Vec<_> = checked.iter().flat_map(|(_, layouts)| layouts).map(Tensor::of).collect();
    show(&call);
    // SAFETY: every pointer is null or valid, and a run happens only if each descriptor has its memory.
    unsafe {
        assert!(
            succeeded(gemcut_find_op(name.as_ptr(), &mut op))
                && succeeded(gemcut_find_device(c"cpu".as_ptr(), &mut device))
        );
        let given = if bytes.arbitrary()? { outputs.len() } else { 0 };
        let create = |args: &[gemcut_value], outputs: &[Descriptor], _| {
            gemcut_plan_create(op, device, args.as_ptr(), args.len(), outputs.as_ptr(), outputs.len(), &mut plan.0)
        };
        if !succeeded(in_c(&mut call, &mut outputs[..given], bytes, create)?) {
            return Ok(Reached::Refused);
        }
        match (bytes.int_in_range(0..=3)?, outputs.first_mut()) {
            (0, _) => call.change(bytes)?,
            (1, Some(output)) => output.change(bytes)?,
            _ => {}
        }
        show(&(&call, &outputs));
        let workspace = Buffer::new(cpu, gemcut_plan_workspace(plan.0.as_ref()).min(1 << 20)).expect("it is small");
        let run = |args: &[gemcut_value], outputs: &[Descriptor], is_safe: bool| {
            let (scratch, size) = (workspace.data().cast(), workspace.size());
            is_safe
                && succeeded(gemcut_plan_run(
                    plan.0,
                    args.as_ptr(),
                    args.len(),
                    outputs.as_ptr(),
                    outputs.len(),
                    scratch,
                    size,
                    null_mut(),
                ))
        };
        Ok(if in_c(&mut call, &mut outputs, bytes, run)? { Reached::Ran } else { Reached::Planned })
    }
}

/// A wrong descriptor is a status and a message; and a run with other arguments than its plan's stays within their memory.
pub fn descriptors(bytes: &[u8]) {
    how_far_descriptors_get(bytes);
}

/// [`descriptors`], and what came of it.
pub fn how_far_descriptors_get(bytes: &[u8]) -> Reached {
    plan_then_run_another(&mut Unstructured::new(bytes)).unwrap_or(Reached::Refused)
}
