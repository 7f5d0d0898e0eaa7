//! A point in a stream, on any device.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::device::driver::{Event, Stream, host_clock};
use crate::device::handle::Device;
use crate::device::streams::Streams;
use crate::types::error::{Error, ErrorKind, Result};

const NEVER: u64 = u64::MAX;

/// A point in a stream, which other streams and the host can wait for. It counts as reached until it is recorded.
///
/// On a device with one stream, recording waits for that stream, and the time is the host's.
#[derive(Debug)]
pub struct DeviceEvent {
    device: Device,
    /// The driver's own, if it has streams.
    event: Option<Event>,
    timed: bool,
    /// When it was last recorded, by the host's clock; 0 where the driver keeps the time.
    recorded: AtomicU64,
}

impl DeviceEvent {
    /// Only a `timed` event serves [`seconds_since`](Self::seconds_since). The others are cheaper.
    pub fn new(device: Device, timed: bool) -> Result<Self> {
        let event = device.driver().streams().map(|streams| streams.create_event(device.ordinal(), timed)).transpose();
        Ok(Self { device, event: device.blame(event)?, timed, recorded: AtomicU64::new(NEVER) })
    }

    /// The device whose streams it can be recorded in.
    pub fn device(&self) -> Device {
        self.device
    }

    fn native(&self) -> Option<(&'static dyn Streams, Event)> {
        self.device.driver().streams().zip(self.event)
    }

    /// Moves it to the present end of `stream`.
    ///
    /// # Safety
    /// `stream` belongs to its device.
    pub unsafe fn record(&self, stream: Stream) -> Result<()> {
        let device = self.device;
        // SAFETY: the event is live, and the caller vouches for the stream.
        let time = unsafe {
            match self.native() {
                Some((streams, event)) => {
                    device.blame(streams.record_event(device.ordinal(), event, stream)).map(|()| 0)
                }
                None => device.wait(stream).map(|()| host_clock::now().0),
            }
        };
        time.map(|time| self.recorded.store(time, Ordering::Release))
    }

    /// Has the later work of `stream` wait for it. Where the driver cannot arrange that, the host waits instead.
    ///
    /// # Safety
    /// `stream` belongs to `device`, which may be any device.
    pub unsafe fn block(&self, device: Device, stream: Stream) -> Result<()> {
        let Some((streams, event)) = self.native().filter(|_| device.has_backend_of(self.device)) else {
            return self.wait();
        };
        // SAFETY: the event is live, and the caller vouches for the stream.
        match unsafe { streams.wait_event(device.ordinal(), stream, self.device.ordinal(), event) } {
            Err(error) if error.kind() == ErrorKind::Unsupported => self.wait(),
            outcome => device.blame(outcome),
        }
    }

    /// Whether it has been reached. It does not wait.
    pub fn query(&self) -> Result<bool> {
        let Some((streams, event)) = self.native() else { return Ok(true) };
        // SAFETY: the event is live.
        self.device.blame(unsafe { streams.query_event(self.device.ordinal(), event) })
    }

    /// Waits until it has been reached, and reports a bad index as [`Device::synchronize_stream`] does.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: it names no stream.
        unsafe { self.device.reporting_faults(None, || self.wait()) }
    }

    pub(crate) fn wait(&self) -> Result<()> {
        let Some((streams, event)) = self.native() else { return Ok(()) };
        // SAFETY: the event is live.
        self.device.blame(unsafe { streams.synchronize_event(self.device.ordinal(), event) })
    }

    /// Waits for both events, and gives the seconds from `start` to this one.
    pub fn seconds_since(&self, start: &Self) -> Result<f64> {
        let [from, to] = [start, self].map(|event| event.recorded.load(Ordering::Acquire));
        let wrong =
            |problem: String| Err(Error::new(ErrorKind::InvalidArgument, format!("both events must {problem}")));
        if start.device != self.device {
            return wrong(format!("be on one device, got {} and {}", start.device, self.device));
        }
        if !start.timed || !self.timed {
            return wrong("be created with timing enabled".into());
        }
        if from == NEVER || to == NEVER {
            return wrong("be recorded before the time between them is read".into());
        }
        let Some(((streams, end), first)) = self.native().zip(start.event) else {
            return Ok((to as i64 - from as i64) as f64 * 1e-9);
        };
        start.wait().and_then(|()| self.wait())?;
        // SAFETY: both are live, timed, recorded and reached.
        self.device.blame(unsafe { streams.seconds_between(self.device.ordinal(), first, end) })
    }
}

impl Drop for DeviceEvent {
    fn drop(&mut self) {
        let Some((streams, event)) = self.native() else { return };
        // SAFETY: the event is ours, and this is its last use.
        if let Err(error) = unsafe { streams.destroy_event(self.device.ordinal(), event) } {
            log::info!("{}: could not release an event: {error}", self.device);
        }
    }
}
