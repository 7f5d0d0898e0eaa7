//! What a host does with a device's streams: makes them, waits for them, and queues copies on them.

use crate::device::allocator::Allocator;
use crate::device::driver::{Direction, Stream};
use crate::device::event::DeviceEvent;
use crate::device::handle::Device;
use crate::device::host_memory;
use crate::types::error::{ErrorKind, Result};

/// The most host memory that a copy between devices takes.
const STAGED_BYTES: usize = 16 << 20;

impl Device {
    /// A new stream, which only events order with any other. On a device with one stream it is [`Stream::DEFAULT`].
    pub fn create_stream(self) -> Result<Stream> {
        let Some(streams) = self.driver().streams() else { return Ok(Stream::DEFAULT) };
        self.blame(streams.create_stream(self.ordinal()))
    }

    /// Waits for the stream's work, and releases it. The default stream is left alone.
    ///
    /// # Safety
    /// `stream` came from [`create_stream`](Self::create_stream) on this device, and is not used again.
    pub unsafe fn destroy_stream(self, stream: Stream) -> Result<()> {
        let Some(streams) = self.driver().streams().filter(|_| stream != Stream::DEFAULT) else { return Ok(()) };
        // SAFETY: passed on from the caller.
        unsafe { self.wait(stream) }?;
        self.inherit_faults(stream);
        Allocator::of(self).forget_stream(stream)?;
        Allocator::pinned(self).forget_stream(stream)?;
        // SAFETY: the stream has finished, and nothing of ours names it any more.
        self.blame(unsafe { streams.destroy_stream(self.ordinal(), stream) })
    }

    /// Whether all of the stream's work is done. Only a device with one stream waits for it.
    ///
    /// # Safety
    /// `stream` belongs to this device.
    pub unsafe fn query_stream(self, stream: Stream) -> Result<bool> {
        // SAFETY: passed on from the caller.
        unsafe {
            match self.driver().streams() {
                Some(streams) => self.blame(streams.query_stream(self.ordinal(), stream)),
                None => self.wait(stream).map(|()| true),
            }
        }
    }

    /// Waits for the work on its default stream, as [`synchronize_stream`](Self::synchronize_stream) does.
    pub fn synchronize(self) -> Result<()> {
        // SAFETY: every device has the default stream.
        unsafe { self.synchronize_stream(Stream::DEFAULT) }
    }

    /// Waits for the stream's work. A bad index that a kernel has recorded is an
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) here, once, and the device stays usable.
    ///
    /// # Safety
    /// `stream` belongs to this device.
    pub unsafe fn synchronize_stream(self, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.reporting_faults(Some(stream), || self.wait(stream)) }
    }

    /// Waits, and leaves a bad index for a later synchronisation.
    ///
    /// # Safety
    /// `stream` belongs to this device.
    pub(crate) unsafe fn wait(self, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        self.blame(unsafe { self.driver().synchronize(self.ordinal(), stream) })
    }

    /// Whether `stream` works in host memory, and has finished each call when it returns.
    #[inline]
    pub(crate) fn finishes_on_return(self, stream: Stream) -> bool {
        self.info().shares_host_memory && (stream == Stream::DEFAULT || self.driver().streams().is_none())
    }

    /// Copies in stream order. Host memory is free for other use on return, so a copy to the host is a
    /// [synchronisation](Self::synchronize_stream).
    ///
    /// # Safety
    /// Both ranges are valid on the sides that `direction` names and do not overlap, and `stream` belongs to this device.
    pub unsafe fn copy(
        self,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: passed on from the caller. A copy to the host has waited for the stream.
        unsafe {
            let copy = || self.copy_unreported(direction, to, from, bytes, stream);
            match direction {
                Direction::DeviceToHost if bytes > 0 => self.reporting_faults(Some(stream), copy),
                _ => copy(),
            }
        }
    }

    /// # Safety
    /// As for [`copy`](Self::copy).
    pub(crate) unsafe fn copy_unreported(
        self,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: passed on from the caller.
        self.blame(unsafe { self.driver().copy(self.ordinal(), direction, to, from, bytes, stream) })
    }

    /// Queues a copy, and may return before it is done.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy). The host's side lies in a block of [`Allocator::pinned`], and is left alone until
    /// the copy is done; [`Allocator::record_stream`] sees to that for a block that is freed.
    pub unsafe fn copy_async(
        self,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: passed on from the caller.
        self.blame(unsafe { self.driver().copy_async(self.ordinal(), direction, to, from, bytes, stream) })
    }

    /// Copies from any device, after the earlier work of both streams and before their later work. It goes through the
    /// host unless the driver has a peer copy.
    ///
    /// # Safety
    /// `to` and `stream` are valid on this device, `from` and `source_stream` on `source`, and the ranges do not overlap.
    pub unsafe fn copy_from_device(
        self,
        to: *mut u8,
        stream: Stream,
        source: Device,
        from: *const u8,
        source_stream: Stream,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: passed on from the caller. A stream that finishes on return works in host memory and has no work pending.
        unsafe {
            if bytes == 0 || (self, stream) == (source, source_stream) {
                return self.copy(Direction::WithinDevice, to, from, bytes, stream);
            }
            if self.has_backend_of(source) {
                source.order_before(source_stream, self, stream)?;
                let queued = match self == source {
                    true => self.driver().copy(self.ordinal(), Direction::WithinDevice, to, from, bytes, stream),
                    false => self.driver().copy_peer(self.ordinal(), to, source.ordinal(), from, bytes, stream),
                };
                if !queued.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unsupported) {
                    return self.blame(queued).and_then(|()| self.order_before(stream, source, source_stream));
                }
            }
            if source.finishes_on_return(source_stream) {
                return self.copy(Direction::HostToDevice, to, from, bytes, stream);
            }
            if self.finishes_on_return(stream) {
                return source.copy(Direction::DeviceToHost, to, from, bytes, source_stream);
            }
            let mut staged = host_memory::vec::<u8>(bytes.min(STAGED_BYTES))?;
            (0..bytes).step_by(STAGED_BYTES).try_for_each(|at| {
                let (staged, part) = (staged.as_mut_ptr(), STAGED_BYTES.min(bytes - at));
                source.copy(Direction::DeviceToHost, staged, from.wrapping_add(at), part, source_stream)?;
                self.copy(Direction::HostToDevice, to.wrapping_add(at), staged, part, stream)
            })
        }
    }

    /// Has the later work of `waiting` on `other` follow the work that `stream` has now.
    ///
    /// # Safety
    /// Each stream belongs to its device.
    unsafe fn order_before(self, stream: Stream, other: Device, waiting: Stream) -> Result<()> {
        let event = DeviceEvent::new(self, false)?;
        // SAFETY: passed on from the caller.
        unsafe { event.record(stream).and_then(|()| event.block(other, waiting)) }
    }

    /// Sets each of `bytes` bytes to `value`, in stream order.
    ///
    /// # Safety
    /// The range and `stream` are valid on this device.
    pub unsafe fn memset(self, to: *mut u8, value: u8, bytes: usize, stream: Stream) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: passed on from the caller.
        self.blame(unsafe { self.driver().memset(self.ordinal(), to, value, bytes, stream) })
    }
}
