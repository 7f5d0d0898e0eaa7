//! The caching, stream-ordered allocator.
//!
//! It takes segments from the driver, cuts them into blocks (`heap.rs`), and finds a free block by its size class
//! (`bins.rs`). A segment serves one stream, so a freed block can be reused at once: the stream orders the two uses.
//! A block that other streams use waits for their events (`deferred.rs`).

mod bins;
mod deferred;
mod heap;

use foldhash::HashMap;
use parking_lot::Mutex;

use self::bins::{BlockId, GRANULE};
use self::deferred::Deferred;
use self::heap::{Heap, PoolId};
use crate::device::driver::Stream;
use crate::device::handle::Device;
use crate::device::per_device::PerDevice;
use crate::types::error::{Error, ErrorKind, Result};
use crate::types::layout::MAX_BYTES;

const MIB: usize = 1 << 20;
/// Blocks of up to this size have segments of their own, so that one that lives long does not hold a large segment.
const SMALL: usize = MIB;
/// The page size of most devices, and the size of a segment of small blocks.
const PAGE: usize = 2 * MIB;
/// Blocks of up to half this size share segments of this size. A larger one gets its own.
const SHARED_SEGMENT: usize = 20 * MIB;
/// The most host memory that is kept in wholly free segments. No driver would say when the host runs short.
const MAX_IDLE_HOST_BYTES: usize = 1024 * MIB;

/// What an [`Allocator`] holds and has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocatorStats {
    /// The bytes of the blocks in use. Each is rounded up to 512 bytes, or to the device's alignment.
    pub allocated: usize,
    /// The most that `allocated` has been.
    pub peak_allocated: usize,
    /// The bytes that it holds from the driver, in use or cached.
    pub reserved: usize,
    /// The most that `reserved` has been.
    pub peak_reserved: usize,
    /// The blocks that it has given out.
    pub allocations: u64,
    /// The blocks that it has taken back.
    pub frees: u64,
    /// The segments that it has taken from the driver.
    pub device_allocations: u64,
    /// The segments that it has given back.
    pub device_frees: u64,
    /// How often it has freed its cache to try again.
    pub retries: u64,
    /// The requests that ran out of memory.
    pub failures: u64,
}

/// A device's caching, stream-ordered allocator.
pub struct Allocator {
    device: Device,
    is_pinned: bool,
    /// Every block's size is a multiple of this power of two.
    granule: usize,
    max_idle_bytes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    heap: Heap,
    /// The owner of each pool: a stream, and whether it is for small blocks. `None` once that stream is destroyed.
    pools: Vec<Option<(Stream, bool)>>,
    in_use: HashMap<usize, BlockId>,
    deferred: Deferred,
    stats: AllocatorStats,
}

// SAFETY: a stream is a handle that any thread may pass to the driver.
unsafe impl Send for State {}

impl State {
    #[inline]
    fn pool(&mut self, stream: Stream, is_small: bool) -> PoolId {
        let owner = Some((stream, is_small));
        self.pools.iter().position(|&pool| pool == owner).unwrap_or_else(|| {
            let vacant =
                (0..self.pools.len()).find(|&pool| self.pools[pool].is_none() && !self.heap.has_segments(pool));
            let pool = vacant.unwrap_or_else(|| self.heap.add_pool());
            self.pools.resize(self.pools.len().max(pool + 1), None);
            self.pools[pool] = owner;
            pool
        })
    }

    fn collect(&mut self, waits_for: impl Fn(Stream) -> bool) -> Result<()> {
        self.deferred.collect(waits_for, |block| self.heap.give_back(block))
    }
}

impl Allocator {
    /// The allocator of the device's memory.
    #[inline]
    pub fn of(device: Device) -> &'static Self {
        static ALLOCATORS: PerDevice<Allocator> = PerDevice::new();
        ALLOCATORS.get_or_init(device, || Self::new(device, false))
    }

    /// The allocator of host memory for [`Device::copy_async`]. It is ordinary memory if the driver can pin none.
    ///
    /// The host uses a block at once, so a freed one waits for every stream that was [recorded](Self::record_stream),
    /// and the stream given to [`alloc`](Self::alloc) plays no part.
    pub fn pinned(device: Device) -> &'static Self {
        static ALLOCATORS: PerDevice<Allocator> = PerDevice::new();
        ALLOCATORS.get_or_init(device, || Self::new(device, true))
    }

    fn new(device: Device, is_pinned: bool) -> Self {
        let info = device.info();
        let max_idle_bytes = match info.shares_host_memory || is_pinned {
            true => MAX_IDLE_HOST_BYTES,
            false => usize::MAX,
        };
        Self { device, is_pinned, granule: info.alignment.max(GRANULE), max_idle_bytes, state: Mutex::default() }
    }

    /// A block of at least `bytes` for work that is queued on `stream` from now on. For 0 bytes it is null.
    ///
    /// If the driver is out of memory, it frees its cache and tries again. After an
    /// [`OutOfMemory`](ErrorKind::OutOfMemory) error it is as usable as before.
    ///
    /// # Safety
    /// `stream` belongs to the device, and lives on unless [`Device::destroy_stream`] ends it.
    #[inline]
    pub unsafe fn alloc(&self, bytes: usize, stream: Stream) -> Result<*mut u8> {
        if bytes == 0 {
            return Ok(std::ptr::null_mut());
        }
        let stream = if self.is_pinned { Stream::DEFAULT } else { stream };
        let state = &mut *self.state.lock();
        if bytes > MAX_BYTES {
            return Err(self.out_of_memory(state, bytes, None));
        }
        if state.deferred.is_waiting() {
            state.collect(|_| false)?;
        }
        let rounded = (bytes + self.granule - 1) & !(self.granule - 1);
        let pool = state.pool(stream, rounded <= SMALL);
        let id = match state.heap.take(pool, rounded) {
            Some(id) => id,
            None => self.grow(state, stream, bytes, rounded)?,
        };
        let address = state.heap.block(id).address;
        state.in_use.insert(address, id);
        let stats = &mut state.stats;
        stats.allocations += 1;
        stats.allocated += rounded;
        stats.peak_allocated = stats.peak_allocated.max(stats.allocated);
        Ok(std::ptr::with_exposed_provenance_mut(address))
    }

    /// Takes a block back. Work on its own stream, and on those that were recorded, may still be pending.
    ///
    /// # Safety
    /// `data` is null or came from this allocator's [`alloc`](Self::alloc), and no more work on it is queued.
    #[inline]
    pub unsafe fn free(&self, data: *mut u8) {
        let state = &mut *self.state.lock();
        let Some(id) = state.in_use.remove(&data.addr()) else { return };
        state.stats.frees += 1;
        state.stats.allocated -= state.heap.block(id).bytes;
        let mut outcome = Ok(());
        match state.deferred.is_recorded(id) {
            // SAFETY: whoever recorded the streams vouched for them.
            true => outcome = unsafe { state.deferred.defer(self.device, id) },
            false => state.heap.give_back(id),
        }
        if state.heap.idle_bytes() > self.max_idle_bytes {
            outcome = outcome.and(self.release(state, |_| true));
        }
        if let Err(error) = outcome {
            log::info!("could not free a block: {error}");
        }
    }

    /// Notes that `stream` uses the block that holds `data`. Once freed, the block is not reused until the work that
    /// the stream had by then is done. Memory that is not this allocator's is left alone.
    ///
    /// # Safety
    /// As for [`alloc`](Self::alloc).
    pub unsafe fn record_stream(&self, data: *mut u8, stream: Stream) -> Result<()> {
        let state = &mut *self.state.lock();
        let start = match state.in_use.contains_key(&data.addr()) {
            true => Some(data.addr()),
            false => state.heap.block_at(data.addr()).map(|block| block.address),
        };
        let Some(start) = start else { return Ok(()) };
        let &id =
            state.in_use.get(&start).ok_or_else(|| Error::invalid("data", "is in a block that has been freed"))?;
        let owner = state.pools[state.heap.block(id).pool];
        if self.is_pinned || owner.is_none_or(|(own, _)| own != stream) {
            state.deferred.record(id, stream);
        }
        Ok(())
    }

    /// Whether `data` lies in memory that it holds.
    pub fn owns(&self, data: *const u8) -> bool {
        self.state.lock().heap.segment_at(data.addr()).is_some()
    }

    /// Gives the driver every segment that has no block in use, waiting for the work that is pending on them.
    pub fn empty_cache(&self) -> Result<()> {
        let state = &mut *self.state.lock();
        state.collect(|_| true)?;
        self.release(state, |_| true)
    }

    /// What it holds and has done.
    pub fn stats(&self) -> AllocatorStats {
        self.state.lock().stats
    }

    /// Starts the peaks again from the present amounts.
    pub fn reset_peaks(&self) {
        let stats = &mut self.state.lock().stats;
        (stats.peak_allocated, stats.peak_reserved) = (stats.allocated, stats.reserved);
    }

    /// Lets go of a stream that has finished. The driver may give its handle to another.
    pub(crate) fn forget_stream(&self, stream: Stream) -> Result<()> {
        let state = &mut *self.state.lock();
        state.collect(|other| other == stream)?;
        state.deferred.forget(stream);
        state.pools.iter_mut().for_each(|pool| *pool = pool.filter(|owner| owner.0 != stream));
        self.release(state, |stream| stream.is_none())
    }

    /// Finds a block of `rounded` bytes when the stream's pool has none.
    #[cold]
    fn grow(&self, state: &mut State, stream: Stream, bytes: usize, rounded: usize) -> Result<BlockId> {
        let is_small = rounded <= SMALL;
        let usual = match rounded {
            _ if is_small => PAGE,
            _ if rounded < SHARED_SEGMENT / 2 => SHARED_SEGMENT,
            _ => rounded.next_multiple_of(PAGE),
        };
        let largest = if self.is_pinned { usize::MAX } else { self.device.info().max_allocation } & !(self.granule - 1);
        if rounded > largest {
            let reason = format!("the device's largest allocation is {}", amount(largest));
            return Err(self.out_of_memory(state, bytes, Some(reason)));
        }
        let (pool, usual) = (state.pool(stream, is_small), usual.min(largest));
        if let Some(id) = self.add_segment(state, pool, usual, rounded)? {
            return Ok(id);
        }
        state.stats.retries += 1;
        state.collect(|_| true)?;
        if let Some(id) = state.heap.take(pool, rounded) {
            return Ok(id);
        }
        self.release(state, |_| true)?;
        for segment in [usual, rounded] {
            if let Some(id) = self.add_segment(state, pool, segment, rounded)? {
                return Ok(id);
            }
        }
        let other = state.pool(stream, !is_small);
        state.heap.take(other, rounded).ok_or_else(|| self.out_of_memory(state, bytes, None))
    }

    /// Takes the first `taken` bytes of a new segment, unless the driver is out of memory.
    fn add_segment(&self, state: &mut State, pool: PoolId, bytes: usize, taken: usize) -> Result<Option<BlockId>> {
        let device = self.device;
        let data = match self.is_pinned {
            true => device.blame(device.driver().alloc_pinned(device.ordinal(), bytes)),
            false => device.alloc_segment(bytes),
        };
        if data.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory) {
            return Ok(None);
        }
        let id = state.heap.add_segment(pool, data?.expose_provenance(), bytes, taken);
        let stats = &mut state.stats;
        stats.device_allocations += 1;
        stats.reserved += bytes;
        stats.peak_reserved = stats.peak_reserved.max(stats.reserved);
        Ok(Some(id))
    }

    /// Frees the idle segments whose stream `picks` accepts. That is `None` if it has been destroyed.
    #[cold]
    fn release(&self, state: &mut State, picks: impl Fn(Option<Stream>) -> bool) -> Result<()> {
        let (device, mut waited) = (self.device, Vec::new());
        for id in state.heap.idle_segments() {
            let block = *state.heap.block(id);
            let stream = state.pools[block.pool].map(|owner| owner.0);
            if !picks(stream) {
                continue;
            }
            if let Some(stream) = stream.filter(|stream| !self.is_pinned && !waited.contains(stream)) {
                // SAFETY: whoever allocated on the stream vouched for it.
                unsafe { device.wait(stream) }?;
                waited.push(stream);
            }
            state.heap.remove_segment(id);
            state.stats.device_frees += 1;
            state.stats.reserved -= block.bytes;
            let data = std::ptr::with_exposed_provenance_mut(block.address);
            // SAFETY: the block is a whole segment, and its own stream and those that were recorded have finished with it.
            device.blame(unsafe {
                match self.is_pinned {
                    true => device.driver().free_pinned(device.ordinal(), data, block.bytes),
                    false => device.driver().free(device.ordinal(), data, block.bytes),
                }
            })?;
        }
        Ok(())
    }

    #[cold]
    fn out_of_memory(&self, state: &mut State, bytes: usize, reason: Option<String>) -> Error {
        state.stats.failures += 1;
        let (device, AllocatorStats { allocated, reserved, .. }) = (self.device, state.stats);
        let kind = if self.is_pinned { " of pinned host memory" } else { "" };
        let mut message = format!("{device}: out of memory: tried to allocate {}{kind}", amount(bytes));
        message += &format!(", with {} allocated and {} reserved", amount(allocated), amount(reserved));
        if let Some(free) = device.free_memory().ok().flatten().filter(|_| !self.is_pinned) {
            message += &format!("; {} of {} is free", amount(free), amount(device.info().memory));
        }
        message.extend(reason.map(|reason| format!("; {reason}")));
        Error::new(ErrorKind::OutOfMemory, message)
    }
}

impl std::fmt::Debug for Allocator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the {}allocator of {}", if self.is_pinned { "pinned " } else { "" }, self.device)
    }
}

fn amount(bytes: usize) -> String {
    let unit = [("GiB", 1 << 30), ("MiB", MIB), ("KiB", 1 << 10)].into_iter().find(|unit| bytes >= unit.1);
    unit.map_or_else(|| format!("{bytes} bytes"), |(name, size)| format!("{:.2} {name}", bytes as f64 / size as f64))
}
