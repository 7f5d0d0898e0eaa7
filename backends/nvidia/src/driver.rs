//! The CUDA driver API, in each device's primary context, which is the one that PyTorch uses.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use cudarc::driver::DriverError;
use cudarc::driver::result::device;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use gemcut_runtime::{DeviceInfo, Direction, Driver, Error, ErrorKind, Event, KernelHandle, Launch, Result, Stream};

use crate::nvrtc;

/// A kernel that needs more than 48 KiB of shared memory declares an array of this name and that size.
const SHARED_SYMBOL: &CStr = c"gc_dynamic_shared";

#[derive(Clone, Copy)]
struct Loaded {
    function: sys::CUfunction,
    shared_bytes: u32,
}

fn describe(error: DriverError) -> Error {
    let kind = if error.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Device };
    let text = error.error_string().map(CStr::to_string_lossy).unwrap_or_default();
    Error::new(kind, format!("{text} ({:?})", error.0))
}

fn check(status: CUresult) -> Result<()> {
    status.result().map_err(describe)
}

/// The newest CUDA that the driver supports, as in 12040.
pub(crate) fn version() -> Result<i32> {
    // SAFETY: cudarc panics on a missing library, so nothing else is called unless it is there.
    unsafe {
        // cudarc's own test is left out of a build in which another crate, such as candle, has it link CUDA.
        if ["libcuda.so", "libcuda.so.1"].into_iter().all(|name| libloading::Library::new(name).is_err()) {
            return Err(Error::device(
                "libcuda.so.1 was not found; on a machine with an NVIDIA GPU, install its driver",
            ));
        }
        let mut version = 0;
        check(sys::cuDriverGetVersion(&mut version))?;
        Ok(version)
    }
}

pub(crate) struct Cuda;

/// Each is retained on first use, since a context takes hundreds of megabytes.
static CONTEXTS: OnceLock<Vec<OnceLock<usize>>> = OnceLock::new();

fn context(ordinal: usize) -> Result<sys::CUcontext> {
    let slot = CONTEXTS.get().and_then(|contexts| contexts.get(ordinal));
    let slot = slot.ok_or_else(|| Error::device("there is no such NVIDIA device"))?;
    if slot.get().is_none() {
        let mut context = null_mut();
        // SAFETY: the driver is initialised. The context is never released.
        check(unsafe { sys::cuDevicePrimaryCtxRetain(&mut context, device::get(ordinal as i32).map_err(describe)?) })?;
        slot.get_or_init(|| context as usize);
    }
    Ok(*slot.wait() as sys::CUcontext)
}

/// Runs `work` on the device, and leaves the caller's current device as it was.
#[inline]
pub(crate) fn on<T>(ordinal: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (context, mut current) = (context(ordinal)?, null_mut());
    // SAFETY: the context is live, and what is pushed is popped.
    unsafe {
        check(sys::cuCtxGetCurrent(&mut current))?;
        if current == context {
            return work();
        }
        check(sys::cuCtxPushCurrent_v2(context))?;
        let outcome = work();
        let popped = check(sys::cuCtxPopCurrent_v2(&mut current));
        outcome.and_then(|value| popped.map(|()| value))
    }
}

/// Runs `work`, which queues nothing, so that it may allocate even while a stream is being captured in a graph.
pub(crate) fn outside_capture<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the pointer is valid. The second exchange gives this thread its mode back.
    let mut exchange = || check(unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) });
    exchange()?;
    let outcome = work();
    exchange().and(outcome)
}

fn describe_device(ordinal: i32) -> Result<DeviceInfo, DriverError> {
    let handle = device::get(ordinal)?;
    // SAFETY: the handle came from the driver.
    let number = |attribute| unsafe { device::get_attribute(handle, attribute) }.map(|value| value as usize);
    let major = number(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = number(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let mut info = DeviceInfo::new(device::get_name(handle)?, format!("sm_{major}{minor}"));
    // SAFETY: as above.
    info.memory = unsafe { device::total_mem(handle) }?;
    info.units = number(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    info.warp_size = number(Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
    info.max_threads = number(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
    info.max_blocks = number(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?;
    info.shared_memory = number(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
    info.resident_threads = number(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
    info.runs_portable_kernels = true;
    Ok(info)
}

// SAFETY: each method is the driver call of the same meaning, made in the device's context.
unsafe impl Driver for Cuda {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        if version()? < 12_000 {
            return Err(Error::device("the NVIDIA driver is older than CUDA 12; upgrade it to release 525 or later"));
        }
        cudarc::driver::result::init().map_err(|error| describe(error).context("the NVIDIA driver did not start"))?;
        let count = device::get_count().map_err(describe)?;
        CONTEXTS.get_or_init(|| vec![OnceLock::new(); count as usize]);
        (0..count).map(|ordinal| describe_device(ordinal).map_err(describe)).collect()
    }

    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        let mut address = 0;
        // SAFETY: the pointer is valid.
        on(device, || check(unsafe { sys::cuMemAlloc_v2(&mut address, bytes) }))
            .map_err(|error| error.context(format_args!("cannot allocate {bytes} bytes")))?;
        Ok(address as *mut u8)
    }

    unsafe fn free(&self, device: usize, data: *mut u8, _: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        on(device, || check(unsafe { sys::cuMemFree_v2(data as u64) }))
    }

    unsafe fn copy(
        &self,
        device: usize,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: passed on from the caller. With unified addressing, the pointers give the direction.
        on(device, || unsafe {
            check(sys::cuMemcpyAsync(to as u64, from as u64, bytes, stream.0.cast()))?;
            if direction == Direction::WithinDevice { Ok(()) } else { check(sys::cuStreamSynchronize(stream.0.cast())) }
        })
    }

    unsafe fn synchronize(&self, device: usize, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        on(device, || check(unsafe { sys::cuStreamSynchronize(stream.0.cast()) }))
    }

    unsafe fn record(&self, device: usize, stream: Stream) -> Result<Event> {
        let mut event = null_mut();
        // SAFETY: the caller vouches for the stream, and the event is new.
        on(device, || unsafe {
            check(sys::cuEventCreate(&mut event, 0))?;
            check(sys::cuEventRecord(event, stream.0.cast()))
                .inspect_err(|_| drop(check(sys::cuEventDestroy_v2(event))))
        })?;
        Ok(Event(event as u64))
    }

    unsafe fn elapsed(&self, device: usize, start: Event, end: Event) -> Result<f64> {
        let (start, end, mut milliseconds) = (start.0 as sys::CUevent, end.0 as sys::CUevent, 0.0);
        // SAFETY: the caller vouches for the events, and gives them up.
        on(device, || unsafe {
            let timed = check(sys::cuEventSynchronize(end))
                .and_then(|()| check(sys::cuEventElapsedTime(&mut milliseconds, start, end)));
            timed.and(check(sys::cuEventDestroy_v2(start))).and(check(sys::cuEventDestroy_v2(end)))
        })?;
        Ok(f64::from(milliseconds) * 1e-3)
    }

    fn compiler(&self) -> Result<String> {
        nvrtc::identity()
    }

    fn compile(&self, architecture: &str, source: &str) -> Result<Vec<u8>> {
        Ok(nvrtc::compile(architecture, source)?.binary)
    }

    unsafe fn load(&self, device: usize, binary: &[u8], entry: &str) -> Result<KernelHandle> {
        let entry = CString::new(entry).map_err(|_| Error::device("a kernel's name holds a NUL"))?;
        let (mut module, mut function, mut shared_bytes) = (null_mut(), null_mut(), 0);
        // SAFETY: the caller vouches for the binary, and the name outlives the call.
        on(device, || unsafe {
            check(sys::cuModuleLoadData(&mut module, binary.as_ptr().cast()))?;
            check(sys::cuModuleGetFunction(&mut function, module, entry.as_ptr()))?;
            // Asking for a symbol that is not there would be logged as an error by NVIDIA's tools.
            if binary.windows(SHARED_SYMBOL.count_bytes()).any(|window| window == SHARED_SYMBOL.to_bytes()) {
                check(sys::cuModuleGetGlobal_v2(null_mut(), &mut shared_bytes, module, SHARED_SYMBOL.as_ptr()))?;
                let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                check(sys::cuFuncSetAttribute(function, limit, shared_bytes as i32))?;
            }
            Ok(())
        })?;
        Ok(KernelHandle(Box::into_raw(Box::new(Loaded { function, shared_bytes: shared_bytes as u32 })) as u64))
    }

    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the handle is a box that `load` leaked.
        let (Loaded { function, shared_bytes }, stream) =
            (unsafe { *(launch.kernel.0 as *const Loaded) }, launch.stream.0.cast());
        let mut params = launch.params.as_ptr().cast::<c_void>().cast_mut();
        on(device, || {
            // SAFETY: passed on from the caller. The driver copies the parameters before it returns.
            check(unsafe {
                sys::cuLaunchKernel(
                    function,
                    launch.blocks,
                    1,
                    1,
                    launch.threads,
                    1,
                    1,
                    shared_bytes,
                    stream,
                    &mut params,
                    null_mut(),
                )
            })
        })
    }
}
