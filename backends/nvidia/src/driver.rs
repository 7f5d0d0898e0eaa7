//! The driver, on the CUDA driver API.

use std::ffi::{CString, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use gemcut_runtime::{
    DeviceInfo, Direction, Driver, Error, Event, Graphs, KernelHandle, Launch, Result, Stream, Streams,
};

use crate::context::{self, Context, enter, outside_capture};
use crate::cuda::{self, Api, Handle, api, check};
use crate::nvrtc;

struct Loaded {
    /// It launches in any context.
    kernel: Handle,
    /// The same in the primary context, which spares the driver a look-up at each launch.
    function: Handle,
    /// The dynamic shared memory that the driver has been told to allow it.
    allowed_bytes: AtomicUsize,
}

pub(crate) struct Cuda;

// SAFETY: each method is the driver call of the same meaning, made in a context of the device.
unsafe impl Driver for Cuda {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        crate::devices::all()
    }

    fn memory_kind(&self) -> Option<(&'static str, i32)> {
        Some(crate::devices::MEMORY_KIND)
    }

    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        let mut address = 0;
        // SAFETY: the pointer is valid.
        enter(device, |api, _| check(unsafe { (api.cuMemAlloc_v2)(&mut address, bytes) }))
            .map_err(|error| error.context(format_args!("cannot allocate {bytes} bytes")))?;
        Ok(address as *mut u8)
    }

    unsafe fn free(&self, device: usize, data: *mut u8, _: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        let free = |api: &Api| check(unsafe { (api.cuMemFree_v2)(data as u64) });
        // A garbage collector may drop a result in the middle of someone's graph capture.
        enter(device, |api, _| outside_capture(|| free(api)))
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
        // SAFETY: passed on from the caller. The wait makes any host memory safe to copy.
        unsafe {
            self.copy_async(device, direction, to, from, bytes, stream)?;
            if direction == Direction::WithinDevice { Ok(()) } else { self.synchronize(device, stream) }
        }
    }

    unsafe fn copy_async(
        &self,
        device: usize,
        _: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: passed on from the caller. With unified addressing, the pointers give the direction.
        enter(device, |api, _| check(unsafe { (api.cuMemcpyAsync)(to as u64, from as u64, bytes, stream.0) }))
    }

    unsafe fn copy_peer(
        &self,
        device: usize,
        to: *mut u8,
        source: usize,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        enter(device, |api, _| {
            let (own, other) = context::gpu(device)?.peer_contexts(api, source)?;
            // SAFETY: passed on from the caller.
            check(unsafe { (api.cuMemcpyPeerAsync)(to as u64, own, from as u64, other, bytes, stream.0) })
        })
    }

    unsafe fn memset(&self, device: usize, to: *mut u8, value: u8, bytes: usize, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        enter(device, |api, _| check(unsafe { (api.cuMemsetD8Async)(to as u64, value, bytes, stream.0) }))
    }

    fn alloc_pinned(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        let (mut data, flags) = (null_mut(), cuda::CU_MEMHOSTALLOC_PORTABLE as c_uint);
        // SAFETY: the pointer is valid.
        enter(device, |api, _| check(unsafe { (api.cuMemHostAlloc)(&mut data, bytes, flags) }))?;
        Ok(data.cast())
    }

    unsafe fn free_pinned(&self, device: usize, data: *mut u8, _: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        enter(device, |api, _| outside_capture(|| check(unsafe { (api.cuMemFreeHost)(data.cast()) })))
    }

    fn free_memory(&self, device: usize) -> Result<Option<usize>> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are valid.
        enter(device, |api, _| check(unsafe { (api.cuMemGetInfo_v2)(&mut free, &mut total) }))?;
        Ok(Some(free))
    }

    fn streams(&self) -> Option<&dyn Streams> {
        Some(self)
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        Some(self)
    }

    unsafe fn synchronize(&self, device: usize, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        enter(device, |api, _| check(unsafe { (api.cuStreamSynchronize)(stream.0) }))
    }

    unsafe fn record(&self, device: usize, stream: Stream) -> Result<Event> {
        let event = self.create_event(device, true)?;
        // SAFETY: the caller vouches for the stream, and the event is new.
        unsafe { self.record_event(device, event, stream).inspect_err(|_| _ = self.destroy_event(device, event)) }?;
        Ok(event)
    }

    unsafe fn elapsed(&self, device: usize, start: Event, end: Event) -> Result<f64> {
        // SAFETY: the caller vouches for the events, and gives them up.
        unsafe {
            let seconds = self.synchronize_event(device, end).and_then(|()| self.seconds_between(device, start, end));
            let released = self.destroy_event(device, start).and(self.destroy_event(device, end));
            seconds.and_then(|seconds| released.map(|()| seconds))
        }
    }

    fn compiler(&self) -> Result<String> {
        nvrtc::identity()
    }

    fn compile(&self, architecture: &str, source: &str) -> Result<Vec<u8>> {
        Ok(nvrtc::compile(architecture, source)?.binary)
    }

    unsafe fn load(&self, device: usize, binary: &[u8], entry: &str) -> Result<KernelHandle> {
        let entry = CString::new(entry).map_err(|_| Error::device("a kernel's name holds a NUL"))?;
        let (api, gpu) = (api()?, context::gpu(device)?);
        let (mut library, mut kernel, mut function) = (null_mut(), null_mut(), null_mut());
        // SAFETY: the caller vouches for the binary, which the driver copies, and the name outlives the call.
        let load = || unsafe {
            let code = binary.as_ptr().cast();
            check((api.cuLibraryLoadData)(&mut library, code, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0))?;
            check((api.cuLibraryGetKernel)(&mut kernel, library, entry.as_ptr()))?;
            check((api.cuKernelGetFunction)(&mut function, kernel))
        };
        gpu.in_primary(api, || outside_capture(load))?;
        let loaded = Loaded { kernel, function, allowed_bytes: AtomicUsize::new(0) };
        Ok(KernelHandle(Box::into_raw(Box::new(loaded)) as u64))
    }

    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the handle is a box that `load` leaked.
        let loaded = unsafe { &*(launch.kernel.0 as *const Loaded) };
        let mut params = launch.params.as_ptr().cast::<c_void>().cast_mut();
        enter(device, |api, context| {
            let bytes = launch.dynamic_shared_memory;
            if bytes > loaded.allowed_bytes.load(Acquire) {
                let (limit, gpu) = (cuda::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, context::gpu(device)?);
                // SAFETY: the kernel is loaded.
                check(unsafe { (api.cuKernelSetAttribute)(limit, bytes as c_int, loaded.kernel, gpu.handle) })?;
                loaded.allowed_bytes.store(bytes, Release);
            }
            let function = match context {
                Context::Primary => loaded.function,
                Context::Callers => loaded.kernel,
            };
            // SAFETY: passed on from the caller. The driver copies the parameters before it returns.
            check(unsafe {
                (api.cuLaunchKernel)(
                    function,
                    launch.blocks,
                    1,
                    1,
                    launch.threads,
                    1,
                    1,
                    bytes as c_uint,
                    launch.stream.0,
                    &mut params,
                    null_mut(),
                )
            })
        })
    }
}
