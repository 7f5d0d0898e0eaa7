//! The cost of a call without its launch, measured on a device whose driver does nothing.

use std::time::Instant;

use gemcut::extend::{Backend, Driver, KernelHandle, Launch, register_backend};
use gemcut::host::{Stream, Value, View};
use gemcut::{DType, Device, DeviceInfo, Result};

const CALLS: u32 = 100_000;

struct Idle;

// SAFETY: it writes no output, so only this file uses it, on memory that does not exist and is never read.
unsafe impl Driver for Idle {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        let mut info = DeviceInfo::new("Does nothing", "none");
        (info.runs_portable_kernels, info.simulated) = (true, true);
        Ok(vec![info])
    }

    fn compiler(&self) -> Result<String> {
        Ok("none".into())
    }

    fn compile(&self, _: &str, _: &str) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    unsafe fn load(&self, _: usize, _: &[u8], _: &str) -> Result<KernelHandle> {
        Ok(KernelHandle(0))
    }

    unsafe fn launch(&self, _: usize, launch: &Launch<'_>) -> Result<()> {
        std::hint::black_box(launch);
        Ok(())
    }
}

/// From cdist's arguments to the driver: the key, the lookup, and patching the parameters. The best of five rounds.
pub(super) fn seconds() -> Result<f64> {
    let find = || Device::named("bench_idle");
    let device = find().or_else(|_| register_backend(Backend::new("bench_idle", Idle)).and_then(|()| find()))?;
    let (op, nowhere) = (gemcut::host::op("cdist")?, std::ptr::without_provenance_mut(256));
    let points = Value::Tensor(View::new(device, nowhere, DType::F32, &[8, 64], &[64, 1]));
    let args = [points, points, Value::Float(2.0)];
    (0..5).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        for _ in 0..CALLS {
            let args = std::hint::black_box(&args);
            // SAFETY: this driver follows no pointer.
            unsafe { op.plan(device, args)?.run(args, &[nowhere], nowhere, Stream::DEFAULT) }?;
        }
        Ok(best.min((start.elapsed() / CALLS).as_secs_f64()))
    })
}
