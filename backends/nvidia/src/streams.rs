//! Streams and events, on the CUDA driver API.

use std::ffi::{c_int, c_uint};
use std::ptr::null_mut;

use gemcut_runtime::{Event, Result, Stream, Streams};

use crate::context::enter;
use crate::cuda::{self, Handle, check};
use crate::driver::Cuda;

fn is_done(status: c_int) -> Result<bool> {
    if status == cuda::CUDA_ERROR_NOT_READY { Ok(false) } else { check(status).map(|()| true) }
}

// SAFETY: each method is the driver call of the same meaning, made in a context of the device.
unsafe impl Streams for Cuda {
    fn create_stream(&self, device: usize) -> Result<Stream> {
        let (mut stream, flags) = (null_mut(), cuda::CU_STREAM_NON_BLOCKING as c_uint);
        // SAFETY: the pointer is valid.
        enter(device, |api, _| check(unsafe { (api.cuStreamCreate)(&mut stream, flags) }))?;
        Ok(Stream(stream))
    }

    unsafe fn destroy_stream(&self, device: usize, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        enter(device, |api, _| check(unsafe { (api.cuStreamDestroy_v2)(stream.0) }))
    }

    unsafe fn query_stream(&self, device: usize, stream: Stream) -> Result<bool> {
        // SAFETY: passed on from the caller.
        enter(device, |api, _| is_done(unsafe { (api.cuStreamQuery)(stream.0) }))
    }

    fn create_event(&self, device: usize, timed: bool) -> Result<Event> {
        let (mut event, flags) = (null_mut(), if timed { 0 } else { cuda::CU_EVENT_DISABLE_TIMING as c_uint });
        // SAFETY: the pointer is valid.
        enter(device, |api, _| check(unsafe { (api.cuEventCreate)(&mut event, flags) }))?;
        Ok(Event(event as u64))
    }

    unsafe fn destroy_event(&self, device: usize, event: Event) -> Result<()> {
        // SAFETY: passed on from the caller.
        enter(device, |api, _| check(unsafe { (api.cuEventDestroy_v2)(event.0 as Handle) }))
    }

    unsafe fn record_event(&self, device: usize, event: Event, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        enter(device, |api, _| check(unsafe { (api.cuEventRecord)(event.0 as Handle, stream.0) }))
    }

    unsafe fn wait_event(&self, device: usize, stream: Stream, _: usize, event: Event) -> Result<()> {
        // SAFETY: passed on from the caller. CUDA takes an event of any device.
        enter(device, |api, _| check(unsafe { (api.cuStreamWaitEvent)(stream.0, event.0 as Handle, 0) }))
    }

    unsafe fn query_event(&self, device: usize, event: Event) -> Result<bool> {
        // SAFETY: passed on from the caller.
        enter(device, |api, _| is_done(unsafe { (api.cuEventQuery)(event.0 as Handle) }))
    }

    unsafe fn synchronize_event(&self, device: usize, event: Event) -> Result<()> {
        // SAFETY: passed on from the caller.
        enter(device, |api, _| check(unsafe { (api.cuEventSynchronize)(event.0 as Handle) }))
    }

    unsafe fn seconds_between(&self, device: usize, start: Event, end: Event) -> Result<f64> {
        let (start, end, mut milliseconds) = (start.0 as Handle, end.0 as Handle, 0.0);
        // SAFETY: passed on from the caller.
        enter(device, |api, _| check(unsafe { (api.cuEventElapsedTime)(&mut milliseconds, start, end) }))?;
        Ok(f64::from(milliseconds) * 1e-3)
    }
}
