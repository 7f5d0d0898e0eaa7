//! For frameworks: call ops by name, on memory and a stream of your own.
//!
//! ```
//! # fn main() -> gemcut::Result<()> {
//! use gemcut::host::{Stream, Value, View};
//! use gemcut::{DType, Device};
//!
//! let (device, mut points) = (Device::cpu()?, [0f32, 0.0, 3.0, 4.0]);
//! let points = Value::Tensor(View::new(device, points.as_mut_ptr().cast(), DType::F32, &[2, 2], &[2, 1]));
//! let mut distances = [0f32; 4];
//! let out = View::new(device, distances.as_mut_ptr().cast(), DType::F32, &[2, 2], &[2, 1]);
//!
//! let args = [points, points, Value::Float(1.0)];
//! let plan = gemcut::host::op("cdist")?.plan_into(device, &args, &[out])?;
//! let workspace = gemcut::host::Buffer::new(device, plan.workspace())?;
//! // SAFETY: these are the tensors that were planned, and nothing else is using them.
//! unsafe { plan.run(&args, &[out.data], workspace.data(), Stream::DEFAULT) }?;
//! assert_eq!(distances, [0.0, 7.0, 7.0, 0.0]);
//! # Ok(()) }
//! ```

pub use gemcut_cpu::HostThreads;
pub use gemcut_runtime::registry::{op, ops};
pub use gemcut_runtime::{Allocator, AllocatorStats, DeviceEvent, Direction, run_staged};
pub use gemcut_runtime::{
    ArgKind, ArgSpec, Buffer, CallNote, Choice, Explanation, LaunchNote, Layout, Op, Philox, Plan,
};
pub use gemcut_runtime::{Schema, Stream, Value, View};

use crate::tensor::Tensor;
use gemcut_runtime::{Device, Result};

/// Runs `op` into new tensors on the default stream, and waits for it.
///
/// # Safety
/// Each tensor among `args` is valid, as those from [`Tensor::view`] always are.
pub unsafe fn call(op: Op, device: Device, args: &[Value<'_>]) -> Result<Vec<Tensor>> {
    // SAFETY: passed on from the caller.
    unsafe { run_into_new(op, device, args) }.map(|(outputs, _)| outputs)
}

/// Also gives the counters of the random stream that were used.
///
/// # Safety
/// As for [`call`].
pub(crate) unsafe fn run_into_new(op: Op, device: Device, args: &[Value<'_>]) -> Result<(Vec<Tensor>, u64)> {
    let plan = op.plan(device, args)?;
    let outputs = new_outputs(op, &plan, device)?;
    let workspace = Buffer::new(device, plan.workspace())?;
    let addresses: Vec<_> = outputs.iter().map(|output| output.view().data).collect();
    // SAFETY: the caller vouches for the arguments; the rest is new, laid out as planned, and kept until the wait.
    unsafe { plan.run_and_wait(args, &addresses, workspace.data(), Stream::DEFAULT) }?;
    Ok((outputs, plan.counters()))
}

/// As [`call`], but the tensors among `args` and the new ones are in host memory, as for [`run_staged`].
///
/// # Safety
/// Each tensor among `args` is valid on the host, and its view names `device`.
#[doc(hidden)]
pub unsafe fn call_staged(op: Op, device: Device, args: &[Value<'_>]) -> Result<Vec<Tensor>> {
    let plan = op.plan(device, args)?;
    let outputs = new_outputs(op, &plan, Device::cpu()?)?;
    // SAFETY: the caller vouches for the arguments, and the outputs are new and laid out as planned.
    unsafe { run_staged(&plan, args, &outputs.iter().map(Tensor::view).collect::<Vec<_>>()) }?;
    Ok(outputs)
}

fn new_outputs(op: Op, plan: &Plan, device: Device) -> Result<Vec<Tensor>> {
    let allocate = |(position, layout): (usize, &Layout)| {
        Tensor::unwritten(layout, device).map_err(|error| {
            let name = op.schema().output_name(position);
            error.context(format!("{}: `{name}`, {}{:?}", op.name(), layout.dtype(), layout.shape()))
        })
    };
    plan.outputs().iter().enumerate().map(allocate).collect()
}
