//! An event is the latest marker that was recorded for it, if any.

use std::collections::BTreeMap;
use std::ptr::null;

use cl3::command_queue::{enqueue_barrier_with_wait_list, enqueue_marker_with_wait_list, flush, release_command_queue};
use cl3::event::*;
use cl3::types::{cl_command_queue, cl_event, cl_int};
use gemcut_plugin::{Error, Event, Result, Stream, Streams};
use parking_lot::Mutex;

use crate::devices::{self, failure, new_queue, open, queue};

/// An OpenCL event.
struct Marker(cl_event);

// SAFETY: OpenCL lets any thread use an event.
unsafe impl Send for Marker {}

/// The latest command of each queue, by its address. OpenCL has no other way to ask whether a queue is idle.
static LATEST: Mutex<BTreeMap<usize, Marker>> = Mutex::new(BTreeMap::new());

/// Queues a command, and has it start without anything waiting for it.
pub(crate) fn submit(queue: cl_command_queue, enqueue: impl FnOnce() -> Result<cl_event, cl_int>) -> Result<()> {
    let mut latest = LATEST.lock();
    latest.insert(queue.addr(), Marker(enqueue().map_err(failure)?));
    drop(latest);
    flush(queue).map_err(failure)
}

impl Marker {
    fn new(device: usize, stream: Stream) -> Result<Self> {
        let queue = queue(device, stream)?;
        // SAFETY: there is no list.
        let marker = Self(unsafe { enqueue_marker_with_wait_list(queue, 0, null()) }.map_err(failure)?);
        flush(queue).map(|()| marker).map_err(failure)
    }

    /// # Safety
    /// `event` came from `create_event`, and is live.
    unsafe fn slot<'a>(event: Event) -> &'a Mutex<Option<Self>> {
        // SAFETY: passed on from the caller.
        unsafe { &*(event.0 as *const _) }
    }

    /// A reference of its own, since another thread may record the event again.
    ///
    /// # Safety
    /// As for `slot`.
    unsafe fn of(event: Event) -> Result<Option<Self>> {
        // SAFETY: passed on from the caller, and the lock keeps the marker alive meanwhile.
        let shared = unsafe { Self::slot(event).lock().as_ref().map(|own| retain_event(own.0).map(|()| Self(own.0))) };
        shared.transpose().map_err(failure)
    }

    fn is_reached(&self) -> Result<bool> {
        match get_event_info(self.0, CL_EVENT_COMMAND_EXECUTION_STATUS).map_err(failure)?.to_int() {
            code @ ..0 => Err(failure(code)),
            status => Ok(status == CL_COMPLETE),
        }
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        // SAFETY: it holds one reference.
        let _ = unsafe { release_event(self.0) };
    }
}

pub(crate) struct Queues;

// SAFETY: in an in-order queue, a marker completes only after all that came before it.
unsafe impl Streams for Queues {
    fn create_stream(&self, device: usize) -> Result<Stream> {
        new_queue(open(device)?.context, devices::all()?[device].id).map(Stream)
    }

    unsafe fn destroy_stream(&self, _: usize, stream: Stream) -> Result<()> {
        LATEST.lock().remove(&stream.0.addr());
        // SAFETY: passed on from the caller.
        unsafe { release_command_queue(stream.0) }.map_err(failure)
    }

    unsafe fn query_stream(&self, device: usize, stream: Stream) -> Result<bool> {
        LATEST.lock().get(&queue(device, stream)?.addr()).map_or(Ok(true), Marker::is_reached)
    }

    fn create_event(&self, _: usize, _: bool) -> Result<Event> {
        Ok(Event(Box::into_raw(Box::new(Mutex::new(None::<Marker>))) as u64))
    }

    unsafe fn destroy_event(&self, _: usize, event: Event) -> Result<()> {
        // SAFETY: it is the box that `create_event` leaked.
        drop(unsafe { Box::from_raw(event.0 as *mut Mutex<Option<Marker>>) });
        Ok(())
    }

    unsafe fn record_event(&self, device: usize, event: Event, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        *unsafe { Marker::slot(event) }.lock() = Some(Marker::new(device, stream)?);
        Ok(())
    }

    unsafe fn wait_event(&self, device: usize, stream: Stream, owner: usize, event: Event) -> Result<()> {
        if owner != device {
            return Err(Error::unsupported("each device has a context of its own"));
        }
        let queue = queue(device, stream)?;
        // SAFETY: passed on from the caller, and the list is of one live marker.
        unsafe {
            Marker::of(event)?
                .map_or(Ok(()), |marker| submit(queue, || enqueue_barrier_with_wait_list(queue, 1, &marker.0)))
        }
    }

    unsafe fn query_event(&self, _: usize, event: Event) -> Result<bool> {
        // SAFETY: passed on from the caller.
        unsafe { Marker::of(event) }?.map_or(Ok(true), |marker| marker.is_reached())
    }

    unsafe fn synchronize_event(&self, _: usize, event: Event) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { Marker::of(event) }?.map_or(Ok(()), |marker| wait_for_events(&[marker.0]).map_err(failure))
    }

    unsafe fn seconds_between(&self, _: usize, start: Event, end: Event) -> Result<f64> {
        let [start, end] = [start, end].map(|event| {
            // SAFETY: passed on from the caller.
            let marker = unsafe { Marker::of(event) }?.ok_or_else(|| Error::device("the event was not recorded"))?;
            get_event_profiling_info(marker.0, CL_PROFILING_COMMAND_END).map(u64::from).map_err(failure)
        });
        Ok(end?.wrapping_sub(start?) as i64 as f64 * 1e-9)
    }
}
