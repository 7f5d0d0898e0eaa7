//! One call from PyTorch: adapt it, plan it, and run it on PyTorch's memory and stream.

use std::borrow::Cow;
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};

use gemcut::host::{Buffer, Layout, Plan, Stream, Value, View};
use gemcut::{DType, Device, Error, ErrorKind};
use gemcut_aten::{Adapted, AtenCall, Decision, Decline, MemoryFormat, PATTERN_ADDRESS, Scratch};
use gemcut_runtime::host_memory::prefer_huge_pages;
use smallvec::SmallVec;

use super::devices::{Place, TorchDevice};
use super::own_device::OwnDevice;
use super::stats::{Kind, Reason};
use super::table::{BY_DEFAULT, Entry};
use super::wire::{Call, DECLINED, FAILED, Failure, Goal, SERVED};
use crate::fork::without_fork;

pub(super) const MEMORY_FORMATS: [MemoryFormat; 4] =
    [MemoryFormat::Contiguous, MemoryFormat::Preserve, MemoryFormat::ChannelsLast, MemoryFormat::ChannelsLast3d];

const NO_OVERRIDE: &str = "the vendor's library did not take it, and PyTorch is faster than the portable kernel";

enum Stop {
    Declined(Reason),
    Failed(Failure, String),
    /// The shim holds PyTorch's own exception.
    Thrown,
}

impl Stop {
    fn declined(kind: Kind, text: impl Into<Cow<'static, str>>) -> Self {
        Self::Declined(Reason { kind, text: text.into() })
    }
}

impl From<Decline> for Stop {
    fn from(decline: Decline) -> Self {
        Self::Declined(decline.into())
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(Failure::of(&error), error.to_string())
    }
}

pub(super) unsafe extern "C" fn serve(entry: *const Entry, call: *mut Call) -> i32 {
    // SAFETY: the shim passes an address from `entry_points`, and a call that it has filled in.
    unsafe {
        let entry = &*entry;
        let panicked = |panic: Box<dyn std::any::Any + Send>| {
            Err(Stop::Failed(Failure::Other, format!("Gemcut panicked: {}", gemcut_runtime::panic_message(&*panic))))
        };
        let outcome = match (*call).refusal() {
            Some(reason) => Err(Stop::declined(Kind::Unsupported, reason)),
            None => catch_unwind(AssertUnwindSafe(|| attempt(entry, call))).unwrap_or_else(panicked),
        };
        let (failure, message) = match outcome {
            Ok(()) => {
                entry.counts.add_served();
                return SERVED;
            }
            Err(Stop::Thrown) => return FAILED,
            Err(Stop::Declined(reason)) if entry.overload.is_aten => {
                (*call).raised = entry.counts.add_declined(reason).map_or(null(), std::ptr::from_ref);
                return DECLINED;
            }
            Err(Stop::Declined(reason)) => (Failure::Other, reason.text),
            Err(Stop::Failed(failure, message)) => (failure, message.into()),
        };
        ((*call).fail)(call, failure, message.as_ptr(), message.len());
        FAILED
    }
}

/// For an error before anything has run. Arguments that the op rejects are declined, so that PyTorch raises its own error. A mistake in
/// the user's heuristics is ours to raise.
fn stop_for(error: Error, entry: &Entry, on: TorchDevice) -> Stop {
    match error.kind() {
        ErrorKind::InvalidArgument => return Stop::declined(Kind::Rejected, error.to_string()),
        ErrorKind::Unsupported => {}
        // Nobody asked for this op by name, and PyTorch's kernel may well work.
        ErrorKind::Device | ErrorKind::DeviceLost | ErrorKind::OutOfMemory if entry.mode(on.place) == BY_DEFAULT => {}
        ErrorKind::NotFound | ErrorKind::Compile if entry.overload.is_aten && on.place != Place::Own => {
            log::warn!(target: "gemcut", "leaving {} on {on} to PyTorch: {error}", entry.overload.name);
            entry.give_up_on(on);
        }
        _ => return error.into(),
    }
    Stop::declined(Kind::Unsupported, error.to_string())
}

/// # Safety
/// The shim filled `call` in, and did not refuse it.
#[inline(never)]
unsafe fn attempt(entry: &Entry, call: *mut Call) -> Result<(), Stop> {
    // SAFETY: passed on from the caller.
    unsafe {
        let Call { on, text, spans_storage, goal, .. } = *call;
        let on_gpu = on.place != Place::Cpu;

        if entry.has_given_up_on(on) {
            return Err(Stop::declined(Kind::Unsupported, "it could not be planned on this device earlier"));
        }
        let stop = |error| stop_for(error, entry, on);
        let device = on.device().map_err(stop)?;
        let defaults = (entry.mode(on.place) == BY_DEFAULT).then(|| on.defaults()).transpose().map_err(stop)?;
        if let Some(reason) = defaults.and_then(|defaults| defaults.never(entry.position)) {
            return Err(Stop::declined(Kind::NotByDefault, reason));
        }
        if goal == Goal::CheckDevice {
            return Ok(());
        }
        // Filled in place, since `collect` would copy each whole buffer.
        let mut args = SmallVec::<[_; 8]>::new();
        let mut list = SmallVec::<[_; 4]>::new();
        let mut written = SmallVec::<[_; 2]>::new();
        let view = |value| if let Value::Tensor(view) = value { Some(view) } else { None };
        (*call).arguments.values(device).for_each(|value| args.push(value));
        (*call).list.values(device).for_each(|value| list.push(value));
        (*call).written.values(device).filter_map(view).for_each(|view| written.push(view));
        let aten = AtenCall {
            args: &args,
            list: &list,
            text: (!text.is_null()).then(|| CStr::from_ptr(text).to_str().unwrap_or_default()),
            memory_format: MEMORY_FORMATS.get((*call).memory_format as usize).copied(),
            written: &written,
            device,
            on_gpu,
            on_own_device: on.place == Place::Own,
            in_graph: false,
            with_gradient: goal == Goal::Plan,
            spans_storage,
            default_dtype: DType::ALL[(*call).default_dtype as usize],
            setting: &move |setting| ((*call).setting)(call, setting),
        };
        let mut scratch = Scratch::default();
        let Adapted { op, mut args, into, undefined } = (entry.overload.adapt)(&aten, &mut scratch)?;
        let into = if into.is_empty() { &written[..] } else { &into };
        (*call).undefined = undefined;
        let decision = match defaults {
            Some(defaults) => defaults.of_overload(entry.position, op).decide(&aten)?,
            None => Decision::Serve,
        };
        if let Decision::Leave(reason) = decision {
            return Err(Stop::declined(Kind::NotByDefault, reason));
        }
        let _copies = if on_gpu || defaults.is_some() { Vec::new() } else { align(&mut args).map_err(stop)? };
        let op = entry.ops[op].clone().map_err(stop)?;
        // An overload may return new tensors and also update its arguments. The new ones are made first, to be planned with.
        let has_both = (*call).returns > 0 && !into.is_empty();
        let inferred = has_both.then(|| without_fork(|| op.plan_into(device, &args, &[]))).transpose().map_err(stop)?;
        let mut results = SmallVec::<[_; 4]>::new();
        for out in inferred.iter().flat_map(|plan| &plan.outputs()[..(*call).returns]) {
            results.push(View::new(
                device,
                allocate(call, out.dtype(), out.shape(), out.strides())?,
                out.dtype(),
                out.shape(),
                out.strides(),
            ));
        }
        results.extend(into.iter().filter(|_| has_both).copied());
        let into = if has_both { &results } else { into };
        let plan = without_fork(|| match decision {
            Decision::ServeByOverride => op.plan_override_into(device, &args, into),
            _ => op.plan_into(device, &args, into).map(Some),
        });
        let plan = plan.map_err(stop)?.ok_or_else(|| Stop::declined(Kind::NotByDefault, NO_OVERRIDE))?;
        super::recording::note(op, &args);
        if goal == Goal::Plan { Ok(()) } else { run(call, &plan, device, &mut args, into) }
    }
}

/// Weights that are mapped from a file may start at any byte. Points each such tensor at an aligned copy.
///
/// # Safety
/// The tensors are valid in host memory, and have no negative stride.
unsafe fn align(args: &mut [Value<'_>]) -> gemcut::Result<Vec<Buffer>> {
    let mut copies = Vec::new();
    for arg in args {
        if let Value::Tensor(view) = arg
            && view.data.addr() & (view.dtype.size() - 1) != 0
        {
            let bytes = Layout::new("a tensor", view.dtype, view.shape, view.strides)?.extent().len();
            // SAFETY: passed on from the caller.
            let copy = Buffer::from_bytes(Device::cpu()?, unsafe { std::slice::from_raw_parts(view.data, bytes) })?;
            view.data = copy.data();
            copies.push(copy);
        }
    }
    Ok(copies)
}

/// Has the shim make its next tensor.
///
/// # Safety
/// As for [`attempt`].
#[inline]
unsafe fn allocate(call: *mut Call, dtype: DType, shape: &[usize], strides: &[isize]) -> Result<*mut u8, Stop> {
    let mut data = null_mut();
    // SAFETY: passed on from the caller.
    let worked =
        unsafe { ((*call).allocate)(call, dtype as i32, shape.len(), shape.as_ptr(), strides.as_ptr(), &mut data) };
    if worked { Ok(data) } else { Err(Stop::Thrown) }
}

/// # Safety
/// As for [`attempt`], and `plan` is for `args` and `into`.
unsafe fn run(
    call: *mut Call,
    plan: &Plan,
    device: Device,
    args: &mut [Value<'_>],
    into: &[View<'_>],
) -> Result<(), Stop> {
    let done = |worked: bool| if worked { Ok(()) } else { Err(Stop::Thrown) };
    // SAFETY: passed on from the caller. The shim keeps each tensor that it makes until the work is queued, after
    // which PyTorch's allocator reuses memory only in stream order.
    unsafe {
        let on = (*call).on;
        let (mut stream, mut host_threads) = (Stream::DEFAULT, MaybeUninit::uninit());
        let threads = if device.backend() == "cpu" { host_threads.as_mut_ptr() } else { null_mut() };
        done(((*call).begin)(call, &mut stream, threads))?;
        if !threads.is_null() {
            stream = Stream(threads.cast());
        } else if on.place == Place::Own {
            stream = OwnDevice::at(on.index.into())?.stream(stream.0.addr())?;
        }
        let is_staged = on.place == Place::Cpu && !device.info().shares_host_memory;
        let mut outputs: SmallVec<[_; 4]> = into.iter().map(|view| view.data).collect();
        for (position, layout) in plan.outputs().iter().enumerate().skip(outputs.len()) {
            let is_wanted = position < (*call).returns || layout.numel() > 0;
            outputs.push(if is_wanted {
                allocate(call, layout.dtype(), layout.shape(), layout.strides())?
            } else {
                null_mut()
            });
        }
        if on.place == Place::Cpu && into.is_empty() {
            outputs
                .iter()
                .zip(plan.outputs())
                .for_each(|(&data, layout)| prefer_huge_pages(data, layout.extent().len()));
        }
        let workspace = if plan.workspace() == 0 || is_staged {
            null_mut()
        } else {
            allocate(call, DType::U8, &[plan.workspace()], &[1])?
        };
        // Last, so that a call which fails leaves the generator as it was.
        for arg in args.iter_mut() {
            if let Value::Generator(state) = arg {
                done(((*call).draw)(call, plan.counters(), state))?;
            }
        }
        let run = || match on.place {
            Place::Own => plan.run_without_trap(args, &outputs, workspace, stream),
            _ if is_staged => run_staged(plan, device, args, &outputs),
            _ => plan.run(args, &outputs, workspace, stream),
        };
        // The simulator and the allocator hold a lock while they work. A real device's launch does not.
        let outcome = if device.info().simulated || is_staged { without_fork(run) } else { run() };
        outcome.map_err(|error| match error.kind() {
            // An index is out of range, for which PyTorch has its own error.
            ErrorKind::InvalidArgument => Stop::declined(Kind::Invalid, error.to_string()),
            _ => error.into(),
        })
    }
}

/// Runs a call whose tensors are in host memory on a device that has its own.
///
/// # Safety
/// As for [`run`], and `outputs` are laid out as planned.
unsafe fn run_staged(plan: &Plan, device: Device, args: &[Value<'_>], outputs: &[*mut u8]) -> gemcut::Result<()> {
    let layouts = outputs.iter().zip(plan.outputs());
    let views: Vec<_> =
        layouts.map(|(&data, out)| View::new(device, data, out.dtype(), out.shape(), out.strides())).collect();
    // Every tensor is copied, so a pattern needs memory.
    let is_pattern = |arg: &Value<'_>| matches!(arg, Value::Tensor(view) if view.data.addr() == PATTERN_ADDRESS);
    let args: Vec<_> = args.iter().map(|arg| if is_pattern(arg) { Value::Tensor(views[0]) } else { *arg }).collect();
    // SAFETY: passed on from the caller.
    unsafe { gemcut::host::run_staged(plan, &args, &views) }
}
