//! The driver, on the CUDA driver API.

use std::ffi::c_uint;
use std::ptr::null_mut;

use gemcut_runtime::{DeviceInfo, Direction, Driver, Event, Graphs, KernelHandle, Launch, Result, Stream, Streams};

use crate::context::{self, enter, outside_capture};
use crate::cuda::{self, Api, check};
use crate::kernel::Loaded;
use crate::nvrtc;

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
        // SAFETY: passed on from the caller.
        let loaded = unsafe { Loaded::new(device, binary, entry) }?;
        Ok(KernelHandle(Box::into_raw(Box::new(loaded)) as u64))
    }

    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: passed on from the caller. The handle is a box that `load` leaked.
        unsafe { (*(launch.kernel.0 as *const Loaded)).launch(device, launch) }
    }
}
