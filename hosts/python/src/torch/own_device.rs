//! Gemcut's devices as PyTorch's `gemcut:0`, `gemcut:1` and so on, each with its memory and streams.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gemcut::host::{Allocator, Stream};
use gemcut::{Device, Error, ErrorKind, Result};
use once_cell::race::OnceBox;
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::fork::without_fork;

/// As in `shim/device/api.h`.
const MAX_DEVICES: usize = 64;
/// PyTorch never releases a stream, so new ones come in turn from this many, as its CUDA streams do.
const POOLED_STREAMS: usize = 32;

static NUMBERED: [OnceBox<Device>; MAX_DEVICES] = [const { OnceBox::new() }; MAX_DEVICES];
pub(super) static OPENED: [OnceBox<OwnDevice>; MAX_DEVICES] = [const { OnceBox::new() }; MAX_DEVICES];

pub(super) fn numbered() -> impl Iterator<Item = Device> {
    NUMBERED.iter().map_while(|slot| slot.get().copied())
}

pub(super) fn opened() -> impl Iterator<Item = &'static OwnDevice> {
    OPENED.iter().filter_map(OnceBox::get)
}

/// Gives `name`'s index, and the name at each index. A device keeps its index, and those of new plugins go last.
#[pyfunction]
pub(crate) fn number_devices(name: &str) -> PyResult<(usize, Vec<String>)> {
    let wanted = Device::named(name).map_err(to_python)?;
    for device in Device::all() {
        // It takes the first slot that is free, unless an earlier one holds it.
        NUMBERED.iter().any(|slot| *slot.get_or_init(|| Box::new(device)) == device);
    }
    let too_many = || to_python(Error::unsupported(format!("PyTorch can have only the first {MAX_DEVICES} devices")));
    let index = numbered().position(|device| device == wanted).ok_or_else(too_many)?;
    Ok((index, numbered().map(|device| device.to_string()).collect()))
}

pub(super) struct SharedStream(pub Stream);

// SAFETY: any thread may use a driver's stream.
unsafe impl Send for SharedStream {}
// SAFETY: as above.
unsafe impl Sync for SharedStream {}

/// A device that the program has used.
pub(super) struct OwnDevice {
    pub device: Device,
    pub memory: &'static Allocator,
    pub pinned: &'static Allocator,
    /// The first is PyTorch's default stream. It is not the driver's, which may wait for other libraries' work.
    pub streams: [OnceBox<SharedStream>; 1 + POOLED_STREAMS],
    streams_given: AtomicUsize,
}

impl OwnDevice {
    #[inline]
    pub(super) fn at(index: i64) -> Result<&'static Self> {
        OPENED.get(index as usize).and_then(OnceBox::get).map_or_else(|| Self::open(index), Ok)
    }

    #[cold]
    fn open(index: i64) -> Result<&'static Self> {
        let device = numbered().nth(index as usize).ok_or_else(|| {
            let known: Vec<_> = numbered().enumerate().map(|(at, device)| format!("gemcut:{at} is {device}")).collect();
            Error::new(ErrorKind::NotFound, format!("there is no device gemcut:{index}; {}", known.join(", ")))
        })?;
        let (memory, pinned) = without_fork(|| (Allocator::of(device), Allocator::pinned(device)));
        let streams = std::array::from_fn(|_| OnceBox::new());
        let own = Self { device, memory, pinned, streams, streams_given: AtomicUsize::new(0) };
        own.create_stream(0)?;
        Ok(OPENED[index as usize].get_or_init(|| Box::new(own)))
    }

    fn create_stream(&self, id: usize) -> Result<()> {
        let create = || without_fork(|| self.device.create_stream()).map(|stream| Box::new(SharedStream(stream)));
        self.streams[id].get_or_try_init(create).map(drop)
    }

    /// Gives its id.
    pub(super) fn next_stream(&self) -> Result<usize> {
        let id = 1 + self.streams_given.fetch_add(1, Relaxed) % POOLED_STREAMS;
        self.create_stream(id).map(|()| id)
    }

    #[inline]
    pub(super) fn stream(&self, id: usize) -> Result<Stream> {
        let missing = || Error::new(ErrorKind::NotFound, format!("{} has no stream {id}", self.device));
        self.streams.get(id).and_then(OnceBox::get).map(|stream| stream.0).ok_or_else(missing)
    }

    pub(super) fn allocator(&self, pinned: bool) -> &'static Allocator {
        if pinned { self.pinned } else { self.memory }
    }
}
