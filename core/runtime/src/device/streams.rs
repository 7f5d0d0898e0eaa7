//! Streams and events, and the part of a driver that lets a device work on several streams at once.

use std::ffi::c_void;

use crate::types::error::Result;

/// A queue of work on a device, such as a `CUstream`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Stream(pub *mut c_void);

impl Stream {
    /// The device's default stream.
    pub const DEFAULT: Self = Self(std::ptr::null_mut());
}

/// A driver's name for a point in a stream.
#[derive(Clone, Copy, Debug)]
pub struct Event(pub u64);

/// A driver's streams and events. Any thread may call any method at any time.
///
/// Streams are ordered only by events: not even the default stream waits for another. The events here can be recorded
/// many times, and are never mixed with those of [`Driver::record`](crate::Driver::record).
///
/// # Safety
/// Gemcut reuses memory as soon as these methods say that the work on it is done.
pub unsafe trait Streams: Send + Sync {
    /// A new stream, which is not [`Stream::DEFAULT`].
    fn create_stream(&self, device: usize) -> Result<Stream>;

    /// # Safety
    /// `stream` came from `create_stream` on this device, has no work pending, and is not used again.
    unsafe fn destroy_stream(&self, device: usize, stream: Stream) -> Result<()>;

    /// Whether all of the stream's work is done. It does not wait, but asking again and again gives `true` in the end.
    ///
    /// # Safety
    /// `stream` belongs to this device.
    unsafe fn query_stream(&self, device: usize, stream: Stream) -> Result<bool>;

    /// A new event, which counts as reached until it is recorded. Only a `timed` one has to keep the time.
    fn create_event(&self, device: usize, timed: bool) -> Result<Event>;

    /// Releases the event without waiting. Streams that wait for it still do.
    ///
    /// # Safety
    /// `event` came from `create_event` on this device, and is not used again.
    unsafe fn destroy_event(&self, device: usize, event: Event) -> Result<()>;

    /// Moves the event to the present end of the stream.
    ///
    /// # Safety
    /// `event` and `stream` belong to this device.
    unsafe fn record_event(&self, device: usize, event: Event, stream: Stream) -> Result<()>;

    /// Has the stream's later work wait for the point where the event is at present. The host does not wait.
    ///
    /// If `owner` is another device, the answer may be [`Unsupported`](crate::ErrorKind::Unsupported), and the host
    /// then waits instead.
    ///
    /// # Safety
    /// `stream` belongs to `device`, and `event` to `owner`.
    unsafe fn wait_event(&self, device: usize, stream: Stream, owner: usize, event: Event) -> Result<()>;

    /// Whether the event has been reached. It does not wait, but asking again and again gives `true` in the end.
    ///
    /// # Safety
    /// `event` belongs to this device.
    unsafe fn query_event(&self, device: usize, event: Event) -> Result<bool>;

    /// Waits until the event has been reached.
    ///
    /// # Safety
    /// `event` belongs to this device.
    unsafe fn synchronize_event(&self, device: usize, event: Event) -> Result<()>;

    /// The seconds from `start` to `end`.
    ///
    /// # Safety
    /// Both are timed events of this device that have been recorded and reached.
    unsafe fn seconds_between(&self, device: usize, start: Event, end: Event) -> Result<f64>;
}
