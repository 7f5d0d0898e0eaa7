//! The arguments of every op.

use std::sync::LazyLock;

use arbitrary::Unstructured;
use gemcut::host::{Buffer, Stream};
use gemcut::{Device, DeviceInfo, ErrorKind, Result};

use crate::call::{Call, Reached, Tensor, show};

static GPUS: LazyLock<[Device; 2]> = LazyLock::new(|| {
    [("nvidia", "sm_90", 32), ("amd", "gfx942", 64)].map(|(backend, architecture, warp_size)| {
        let mut info = DeviceInfo::new("imaginary", architecture);
        (info.warp_size, info.units, info.runs_portable_kernels) = (warp_size, 132, true);
        gemcut_runtime::registry::imaginary_device(backend, info).expect("the backend is built in")
    })
});

/// No call is the fault of the built-in heuristics or of the device.
fn accepted<T>(outcome: Result<T>) -> Option<T> {
    let refusals = [ErrorKind::InvalidArgument, ErrorKind::Unsupported, ErrorKind::OutOfMemory];
    outcome.map_err(|error| assert!(refusals.contains(&error.kind()), "{error}")).ok()
}

/// Any call is planned or refused, for the CPU and for GPUs; and one that is small stays within its memory.
pub fn arguments(bytes: &[u8]) {
    how_far_arguments_get(bytes);
}

/// [`arguments`], and what came of it.
pub fn how_far_arguments_get(bytes: &[u8]) -> Reached {
    let (mut bytes, cpu) = (Unstructured::new(bytes), Device::cpu().expect("there is a CPU"));
    let Ok(mut call) = Call::draw(&mut bytes) else { return Reached::Refused };
    show(&call);
    let (op, seed, gpu) = (call.op, bytes.arbitrary::<u8>().unwrap_or(0).into(), GPUS[bytes.len() % 2]);
    accepted(op.explain(gpu, &call.values(gpu)));

    let has_memory = call.tensors().all(|tensor| tensor.fill(seed));
    let args = call.values(cpu);
    let Some(plan) = accepted(op.plan(cpu, &args)) else { return Reached::Refused };
    let mut outputs: Vec<_> = plan.outputs().iter().map(Tensor::of).collect();
    if bytes
        .choose_index(2 * outputs.len())
        .is_ok_and(|at| outputs.get_mut(at).is_some_and(|out| out.change(&mut bytes).is_err()))
    {
        return Reached::Planned;
    }
    show(&outputs);
    if !has_memory || !outputs.iter_mut().all(|output| output.fill(seed)) {
        return Reached::Planned;
    }
    let views: Vec<_> = outputs.iter_mut().map(|output| output.view(cpu)).collect();
    let Some(plan) = accepted(op.plan_into(cpu, &args, &views)) else { return Reached::Planned };
    plan.check(&args, &views).expect("a call is as its own plan has it");
    let workspace = Buffer::new(cpu, plan.workspace()).expect("a small call needs little");
    let addresses: Vec<_> = views.iter().map(|view| view.data).collect();
    // SAFETY: these are the planned tensors, and each has its memory.
    accepted(unsafe { plan.run(&args, &addresses, workspace.data(), Stream::DEFAULT) })
        .map_or(Reached::Planned, |()| Reached::Ran)
}
