//! Planning a call, and running it.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use gemcut::dlpack::Descriptor;
use gemcut::host::{Op, Plan, Stream, Value, View, run_staged};
use gemcut::{Error, Result};
use smallvec::SmallVec;

use crate::devices::{gemcut_device, stream_of};
use crate::ops::gemcut_op;
use crate::pointers::{given, lasting_text, slot};
use crate::status::{answer, gemcut_status};
use crate::values::{Placement, Purpose, gemcut_value, with_call};

const ALIGNMENT: usize = 16;

/// How one call runs. It holds no data pointer and never changes, so threads may share it.
pub struct gemcut_plan {
    target: (Op, Placement),
    plan: Arc<Plan>,
}

/// Checks a call and compiles what it needs, reading no tensor's data. Plans are cached, so a repeat is cheap.
///
/// `args` are in the op's order, and those left off the end take their defaults. With no `outputs`, the plan lays them
/// out itself. Else they are all of the op's outputs, with the right shapes and dtypes and any strides.
/// The addresses say how aligned each run's tensors will be, and whether it may work in place. A tensor whose `data` is
/// NULL stands for memory of its own that is aligned to 16 bytes.
///
/// On a device whose memory DLPack has no type for, the tensors may all be in host memory instead. Each run then copies
/// them there and back, and waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_plan_create(
    op: *const gemcut_op,
    device: *const gemcut_device,
    args: *const gemcut_value,
    arg_count: usize,
    outputs: *const Descriptor,
    output_count: usize,
    plan: *mut *mut gemcut_plan,
) -> gemcut_status {
    // SAFETY: the header's rules.
    answer(|| unsafe {
        let (op, device, made) = (given("op", op)?.0, given("device", device)?.0, slot("plan", plan)?);
        let (args, outputs) = ((args, arg_count), (outputs, output_count));
        let target = (op, Placement::of(device, args, outputs));
        let plan =
            with_call(Purpose::Planning, target, args, outputs, |args, outputs| op.plan_into(device, args, outputs))?;
        made.write(Box::into_raw(Box::new(gemcut_plan { target, plan })));
        Ok(())
    })
}

/// Frees a plan, which may be NULL. Work that it has queued goes on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_plan_destroy(plan: *mut gemcut_plan) {
    if !plan.is_null() {
        answer(|| {
            // SAFETY: it came from `gemcut_plan_create`.
            drop(unsafe { Box::from_raw(plan) });
            Ok(())
        });
    }
}

/// Describes the output at `position`. Its shape and strides are read-only, and last as long as the plan. Its `data` is
/// NULL: set it to memory of the size that `bytes` receives, aligned to 16 bytes. `bytes` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_plan_output(
    plan: *const gemcut_plan,
    position: usize,
    output: *mut Descriptor,
    bytes: *mut usize,
) -> gemcut_status {
    // SAFETY: the header's rules.
    answer(|| unsafe {
        let gemcut_plan { target: (_, placement), plan } = given("plan", plan)?;
        let past = || Error::invalid("position", format!("must be below {}, got {position}", plan.outputs().len()));
        let layout = plan.outputs().get(position).ok_or_else(past)?;
        let view = View::new(placement.device, null_mut(), layout.dtype(), layout.shape(), layout.strides());
        // A negative stride reaches back from the first element.
        let before = layout.extent().start.unsigned_abs().next_multiple_of(ALIGNMENT);
        slot("output", output)?.write(Descriptor {
            byte_offset: before as u64,
            device: placement.memory(),
            ..Descriptor::of(view)
        });
        if let Ok(bytes) = slot("bytes", bytes) {
            bytes.write(before + layout.extent().end.unsigned_abs());
        }
        Ok(())
    })
}

/// The bytes of scratch memory that a run needs on the device, aligned to 16 bytes and apart from every tensor.
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_plan_workspace(plan: Option<&gemcut_plan>) -> usize {
    plan.map_or(0, |plan| plan.plan.workspace())
}

/// How far a generator's offset must advance after each run.
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_plan_counters(plan: Option<&gemcut_plan>) -> u64 {
    plan.map_or(0, |plan| plan.plan.counters())
}

/// The name of the override that took the call, or "portable".
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_plan_implementation(plan: Option<&gemcut_plan>) -> *const c_char {
    plan.map_or(null(), |plan| lasting_text(plan.plan.implementation()))
}

type Run = unsafe fn(&Plan, &[Value<'_>], &[*mut u8], *mut u8, Stream) -> Result<()>;

/// # Safety
/// The header's rules.
unsafe fn checked(
    run: Run,
    plan: *const gemcut_plan,
    args: (*const gemcut_value, usize),
    outputs: (*const Descriptor, usize),
    (workspace, bytes): (*mut c_void, usize),
    stream: *mut c_void,
) -> gemcut_status {
    // SAFETY: the caller vouches for the memory and the stream, and the rest is checked against the plan.
    answer(|| unsafe {
        let gemcut_plan { target, plan } = given("plan", plan)?;
        if bytes < plan.workspace() {
            return Err(Error::invalid("workspace", format!("must have {} bytes, got {bytes}", plan.workspace())));
        }
        let stream = stream_of(target.1.device, stream)?;
        with_call(Purpose::Running, *target, args, outputs, |args, outputs| {
            plan.check(args, outputs)?;
            if target.1.is_staged {
                return run_staged(plan, args, outputs);
            }
            let addresses: SmallVec<[_; 4]> = outputs.iter().map(|output| output.data).collect();
            run(plan, args, &addresses, workspace.cast(), stream)
        })
    })
}

/// Queues the call on `stream`. It allocates no device memory and does not wait, so a graph can capture it.
///
/// It is an error for `args` and `outputs` to differ from the planned ones in more than addresses, generator states and
/// run-time scalars, or to be less aligned. Their data and the workspace must be valid until the work is done.
/// `stream` is a CUstream, a hipStream_t or a plugin's own, or NULL for the default, as it must be on "cpu".
/// An index that is out of range touches no memory. On a GPU it traps, and so fails the stream; on a device that cannot
/// trap it fails the next gemcut_synchronize or gemcut_download, and the first run that checks indices allocates and waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_plan_run(
    plan: *const gemcut_plan,
    args: *const gemcut_value,
    arg_count: usize,
    outputs: *const Descriptor,
    output_count: usize,
    workspace: *mut c_void,
    workspace_bytes: usize,
    stream: *mut c_void,
) -> gemcut_status {
    // SAFETY: the header's rules.
    unsafe {
        checked(Plan::run, plan, (args, arg_count), (outputs, output_count), (workspace, workspace_bytes), stream)
    }
}

/// Like gemcut_plan_run, but it waits. An index that is out of range is an error, and leaves the device usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_plan_run_and_wait(
    plan: *const gemcut_plan,
    args: *const gemcut_value,
    arg_count: usize,
    outputs: *const Descriptor,
    output_count: usize,
    workspace: *mut c_void,
    workspace_bytes: usize,
    stream: *mut c_void,
) -> gemcut_status {
    let (args, outputs) = ((args, arg_count), (outputs, output_count));
    // SAFETY: the header's rules.
    unsafe { checked(Plan::run_and_wait, plan, args, outputs, (workspace, workspace_bytes), stream) }
}
