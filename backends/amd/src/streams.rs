//! Streams and events, on the HIP runtime.

use std::ffi::{c_int, c_uint};
use std::ptr::null_mut;

use gemcut_runtime::{Event, Result, Stream, Streams};

use crate::driver::Hip;
use crate::hip::{self, Handle};
use crate::runtime::{check, on};

fn is_done(status: c_int) -> Result<bool> {
    if status == hip::NOT_READY { Ok(false) } else { check(status).map(|()| true) }
}

// SAFETY: each method is the HIP call of the same meaning, made with the device current.
unsafe impl Streams for Hip {
    fn create_stream(&self, device: usize) -> Result<Stream> {
        let mut stream = null_mut();
        // SAFETY: the pointer is valid.
        on(device, |hip| check(unsafe { (hip.hipStreamCreateWithFlags)(&mut stream, hip::NON_BLOCKING as c_uint) }))?;
        Ok(Stream(stream))
    }

    unsafe fn destroy_stream(&self, device: usize, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        on(device, |hip| check(unsafe { (hip.hipStreamDestroy)(stream.0) }))
    }

    unsafe fn query_stream(&self, device: usize, stream: Stream) -> Result<bool> {
        // SAFETY: passed on from the caller.
        on(device, |hip| is_done(unsafe { (hip.hipStreamQuery)(stream.0) }))
    }

    fn create_event(&self, device: usize, timed: bool) -> Result<Event> {
        let (mut event, flags) = (null_mut(), if timed { 0 } else { hip::DISABLE_TIMING as c_uint });
        // SAFETY: the pointer is valid.
        on(device, |hip| check(unsafe { (hip.hipEventCreateWithFlags)(&mut event, flags) }))?;
        Ok(Event(event as u64))
    }

    unsafe fn destroy_event(&self, device: usize, event: Event) -> Result<()> {
        // SAFETY: passed on from the caller.
        on(device, |hip| check(unsafe { (hip.hipEventDestroy)(event.0 as Handle) }))
    }

    unsafe fn record_event(&self, device: usize, event: Event, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        on(device, |hip| check(unsafe { (hip.hipEventRecord)(event.0 as Handle, stream.0) }))
    }

    unsafe fn wait_event(&self, device: usize, stream: Stream, _: usize, event: Event) -> Result<()> {
        // SAFETY: passed on from the caller. HIP takes an event of any device.
        on(device, |hip| check(unsafe { (hip.hipStreamWaitEvent)(stream.0, event.0 as Handle, 0) }))
    }

    unsafe fn query_event(&self, device: usize, event: Event) -> Result<bool> {
        // SAFETY: passed on from the caller.
        on(device, |hip| is_done(unsafe { (hip.hipEventQuery)(event.0 as Handle) }))
    }

    unsafe fn synchronize_event(&self, device: usize, event: Event) -> Result<()> {
        // SAFETY: passed on from the caller.
        on(device, |hip| check(unsafe { (hip.hipEventSynchronize)(event.0 as Handle) }))
    }

    unsafe fn seconds_between(&self, device: usize, start: Event, end: Event) -> Result<f64> {
        let (start, end, mut milliseconds) = (start.0 as Handle, end.0 as Handle, 0.0);
        // SAFETY: passed on from the caller.
        on(device, |hip| check(unsafe { (hip.hipEventElapsedTime)(&mut milliseconds, start, end) }))?;
        Ok(f64::from(milliseconds) * 1e-3)
    }
}
