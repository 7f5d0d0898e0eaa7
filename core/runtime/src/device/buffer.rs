//! Memory on a device.

use crate::device::allocator::{Allocator, AllocatorStats};
use crate::device::driver::{Direction, Stream};
use crate::device::handle::Device;
use crate::types::error::{Error, ErrorKind, Result};

/// Owned memory on a device.
#[derive(Debug)]
pub struct Buffer {
    device: Device,
    data: *mut u8,
    bytes: usize,
}

// SAFETY: it owns its memory, drivers are thread-safe, and writing takes `&mut self` or `unsafe`.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Uninitialised memory. An empty buffer takes none.
    pub fn new(device: Device, bytes: usize) -> Result<Self> {
        let data = match bytes {
            0 => std::ptr::without_provenance_mut(crate::types::layout::ALIGNMENT),
            _ => device.alloc_segment(bytes).or_else(|error| {
                let allocator = Allocator::of(device);
                let AllocatorStats { allocated, reserved, .. } = allocator.stats();
                if error.kind() != ErrorKind::OutOfMemory || reserved == allocated {
                    return Err(error);
                }
                allocator.empty_cache().and_then(|()| device.alloc_segment(bytes))
            })?,
        };
        Ok(Self { device, data, bytes })
    }

    /// A copy of `bytes`.
    pub fn from_bytes(device: Device, bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::new(device, bytes.len())?;
        buffer.write(bytes)?;
        Ok(buffer)
    }

    /// Where it is.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Its address on the device.
    pub fn data(&self) -> *mut u8 {
        self.data
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.bytes
    }

    /// Overwrites its start with `bytes`.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() > self.bytes {
            return Err(Error::invalid("bytes", format!("must fit in {} bytes, got {}", self.bytes, bytes.len())));
        }
        // SAFETY: both ranges hold that many bytes, and are borrowed apart.
        unsafe { self.device.copy(Direction::HostToDevice, self.data, bytes.as_ptr(), bytes.len(), Stream::DEFAULT) }
    }

    /// Its contents, once the default stream's work is done.
    ///
    /// # Safety
    /// All of it has been written.
    pub unsafe fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = crate::device::host_memory::vec(self.bytes)?;
        // SAFETY: both ranges hold that many bytes, and the vector is new.
        unsafe {
            self.device.copy(Direction::DeviceToHost, bytes.as_mut_ptr(), self.data, self.bytes, Stream::DEFAULT)
        }?;
        Ok(bytes)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.bytes == 0 {
            return;
        }
        // SAFETY: it came from `alloc`, and whoever queued work on it has waited for that work.
        if let Err(error) = unsafe { self.device.driver().free(self.device.ordinal(), self.data, self.bytes) } {
            log::info!("{}: could not free {} bytes: {error}", self.device, self.bytes);
        }
    }
}
