//! What `shim/device` calls. The two are built from one version of the package, and must be changed together.
//!
//! Each function trusts the shim for its addresses: they are those of live tensors and events, and of its own variables.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null;

use gemcut::host::{DeviceEvent, Direction, Stream};
use gemcut::{DType, Error, Result};
use pyo3::prelude::*;

use super::own_device::{OPENED, OwnDevice, numbered, opened};
use super::wire::Failure;
use crate::fork::without_fork;

/// The address of the functions that the shim calls.
#[pyfunction]
pub(crate) fn device_functions() -> usize {
    std::ptr::from_ref(&API).expose_provenance()
}

/// A device's index, or -1 for the host, and the id of one of its streams.
#[repr(C)]
#[derive(Clone, Copy)]
struct Queue {
    device: i64,
    stream: usize,
}

impl Queue {
    #[inline]
    fn find(self) -> Result<(&'static OwnDevice, Stream)> {
        let own = OwnDevice::at(self.device)?;
        Ok((own, own.stream(self.stream)?))
    }
}

#[repr(C)]
struct Problem {
    kind: Failure,
    text: *const u8,
    length: usize,
}

/// Null if all went well. Otherwise it lasts until the thread's next problem.
type Outcome = *const Problem;

#[inline]
fn outcome(work: impl FnOnce() -> Result<()>) -> Outcome {
    thread_local! {
        static LAST: RefCell<Option<(Problem, String)>> = const { RefCell::new(None) };
    }
    let panicked = |panic: Box<dyn std::any::Any + Send>| {
        Err(Error::device(format!("Gemcut panicked: {}", gemcut_runtime::panic_message(&*panic))))
    };
    let Err(error) = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked) else { return null() };
    let text = error.to_string();
    let problem = Problem { kind: Failure::of(&error), text: text.as_ptr(), length: text.len() };
    LAST.with_borrow_mut(|last| &raw const last.insert((problem, text)).0)
}

/// Declares the table and its functions at once, so that their order is written once.
macro_rules! api {
    ($(fn $name:ident($($arg:ident: $kind:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {
        #[repr(C)]
        struct Api {
            $($name: unsafe extern "C" fn($($kind),*) $(-> $result)?,)*
        }
        static API: Api = Api { $($name,)* };
        $(
            #[allow(unused_unsafe)]
            unsafe extern "C" fn $name($($arg: $kind),*) $(-> $result)? {
                // SAFETY: see the module's comment. Each stream is one that `Queue::find` gave with its device.
                unsafe { $body }
            }
        )*
    };
}

api! {
    fn count() -> usize {
        numbered().count()
    }

    fn is_open(device: i64) -> bool {
        OPENED.get(device as usize).is_some_and(|slot| slot.get().is_some())
    }

    fn open(device: i64) -> Outcome {
        outcome(|| OwnDevice::at(device).map(drop))
    }

    fn runs(device: i64, dtype: i32) -> bool {
        OwnDevice::at(device).is_ok_and(|own| own.device.info().runs(DType::ALL[dtype as usize]))
    }

    fn allocate(queue: Queue, pinned: bool, bytes: usize, data: *mut *mut u8) -> Outcome {
        outcome(|| {
            let (own, stream) = queue.find()?;
            without_fork(|| own.allocator(pinned).alloc(bytes, stream)).map(|block| *data = block)
        })
    }

    fn free(device: i64, pinned: bool, data: *mut u8) {
        outcome(|| OwnDevice::at(device).map(|own| without_fork(|| own.allocator(pinned).free(data))));
    }

    fn record_stream(queue: Queue, data: *mut u8) -> Outcome {
        outcome(|| queue.find().and_then(|(own, stream)| without_fork(|| own.memory.record_stream(data, stream))))
    }

    fn is_pinned(data: *const u8) -> bool {
        without_fork(|| opened().any(|own| own.pinned.owns(data)))
    }

    fn copy(to_queue: Queue, to: *mut u8, from_queue: Queue, from: *const u8, bytes: usize, non_blocking: bool) -> Outcome {
        outcome(|| copy_between((to_queue, to), (from_queue, from), bytes, non_blocking))
    }

    fn memory_stats(device: i64, out: *mut [u64; 10]) -> Outcome {
        outcome(|| {
            let own = OwnDevice::at(device)?;
            let stats = without_fork(|| own.memory.stats());
            *out = [
                stats.allocated as u64,
                stats.peak_allocated as u64,
                stats.reserved as u64,
                stats.peak_reserved as u64,
                stats.allocations,
                stats.frees,
                stats.device_allocations,
                stats.device_frees,
                stats.retries,
                stats.failures,
            ];
            Ok(())
        })
    }

    fn memory_info(device: i64, free: *mut usize, total: *mut usize) -> Outcome {
        outcome(|| {
            let own = OwnDevice::at(device)?;
            *total = own.device.info().memory;
            let unreserved = || (*total).saturating_sub(own.memory.stats().reserved);
            without_fork(|| own.device.free_memory().map(|stated| *free = stated.unwrap_or_else(unreserved)))
        })
    }

    fn reset_peaks(device: i64) -> Outcome {
        outcome(|| OwnDevice::at(device).map(|own| without_fork(|| own.memory.reset_peaks())))
    }

    fn empty_cache() -> Outcome {
        outcome(|| without_fork(|| opened().try_for_each(|own| own.memory.empty_cache().and(own.pinned.empty_cache()))))
    }

    fn new_stream(device: i64, id: *mut usize) -> Outcome {
        outcome(|| OwnDevice::at(device)?.next_stream().map(|next| *id = next))
    }

    fn stream_handle(queue: Queue, handle: *mut Stream) -> Outcome {
        outcome(|| queue.find().map(|(_, stream)| *handle = stream))
    }

    fn query_stream(queue: Queue, is_done: *mut bool) -> Outcome {
        outcome(|| {
            let (own, stream) = queue.find()?;
            without_fork(|| own.device.query_stream(stream)).map(|answer| *is_done = answer)
        })
    }

    fn synchronize_stream(queue: Queue) -> Outcome {
        outcome(|| queue.find().and_then(|(own, stream)| without_fork(|| own.device.synchronize_stream(stream))))
    }

    fn synchronize_device(device: i64) -> Outcome {
        outcome(|| {
            let own = OwnDevice::at(device)?;
            // One stream's error must not leave the others running.
            let streams = own.streams.iter().filter_map(|slot| slot.get());
            without_fork(|| streams.map(|stream| own.device.synchronize_stream(stream.0)).fold(Ok(()), Result::and))
        })
    }

    fn record_event(event: *mut *mut DeviceEvent, queue: Queue, timed: bool) -> Outcome {
        outcome(|| {
            let (own, stream) = queue.find()?;
            without_fork(|| {
                if (*event).is_null() {
                    *event = Box::into_raw(Box::new(DeviceEvent::new(own.device, timed)?));
                }
                (**event).record(stream)
            })
        })
    }

    fn block(event: *const DeviceEvent, queue: Queue) -> Outcome {
        outcome(|| queue.find().and_then(|(own, stream)| without_fork(|| (*event).block(own.device, stream))))
    }

    fn query_event(event: *const DeviceEvent, is_done: *mut bool) -> Outcome {
        outcome(|| without_fork(|| (*event).query()).map(|answer| *is_done = answer))
    }

    fn synchronize_event(event: *const DeviceEvent) -> Outcome {
        outcome(|| without_fork(|| (*event).synchronize()))
    }

    fn seconds_between(start: *const DeviceEvent, end: *const DeviceEvent, seconds: *mut f64) -> Outcome {
        outcome(|| without_fork(|| (*end).seconds_since(&*start)).map(|answer| *seconds = answer))
    }

    fn destroy_event(event: *mut DeviceEvent) {
        without_fork(|| drop(Box::from_raw(event)))
    }
}

/// With `non_blocking`, a copy to or from memory that the device has pinned may finish after this returns.
///
/// # Safety
/// Each range is valid where its queue says, and they do not overlap.
unsafe fn copy_between(
    (to_queue, to): (Queue, *mut u8),
    (from_queue, from): (Queue, *const u8),
    bytes: usize,
    non_blocking: bool,
) -> Result<()> {
    if bytes == 0 {
        return Ok(());
    }
    let (queue, direction, host) = match (to_queue.device, from_queue.device) {
        (-1, _) => (from_queue, Direction::DeviceToHost, to),
        (_, -1) => (to_queue, Direction::HostToDevice, from.cast_mut()),
        _ => (to_queue, Direction::WithinDevice, std::ptr::null_mut()),
    };
    let (own, stream) = queue.find()?;
    let is_between_devices = host.is_null() && to_queue.device != from_queue.device;
    let source = is_between_devices.then(|| from_queue.find()).transpose()?;
    // SAFETY: passed on from the caller. The allocator keeps a pinned block from reuse until the copy is done.
    without_fork(|| unsafe {
        match source {
            Some((source, source_stream)) => {
                own.device.copy_from_device(to, stream, source.device, from, source_stream, bytes)?;
                // Autograd takes a gradient to be there once the source's stream has got this far.
                let arrived = DeviceEvent::new(own.device, false)?;
                arrived.record(stream)?;
                arrived.block(source.device, source_stream)
            }
            None if non_blocking && !host.is_null() && own.pinned.owns(host) => {
                own.pinned.record_stream(host, stream)?;
                own.device.copy_async(direction, to, from, bytes, stream)
            }
            None => own.device.copy(direction, to, from, bytes, stream),
        }
    })
}
