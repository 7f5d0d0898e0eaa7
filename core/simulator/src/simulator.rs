//! The simulator as a driver.

use std::sync::Arc;

use gemcut_runtime::{DeviceInfo, Direction, Driver, Error, Graphs, KernelHandle, Launch, Result, Stream, Streams};
use parking_lot::{Mutex, MutexGuard};

use crate::heap::{Heap, Owner, on_host};
use crate::module::Module;
use crate::queue::StreamId;
use crate::state::State;
use crate::work::{Grid, Work};
use crate::{block, compiler};

/// An ordinary copy from the host is deferred up to this size, since its bytes must be kept until it runs.
const MAX_UPLOAD: usize = 64 << 10;

/// A driver for simulated devices of any shape. A clone drives the same devices.
#[derive(Clone)]
pub struct Simulator {
    devices: Arc<[DeviceInfo]>,
    pub(crate) state: Arc<Mutex<State>>,
}

impl Simulator {
    /// Simulates `devices` in host memory, holding them to their limits. Work on the default stream has finished when
    /// its call returns; on other streams it is deferred.
    pub fn new(devices: Vec<DeviceInfo>) -> Self {
        Self::create(devices, true)
    }

    /// Simulates `devices` as accelerators are: the host faults if it touches their memory, and work on any stream is
    /// deferred until something waits for it.
    pub fn with_own_memory(devices: Vec<DeviceInfo>) -> Self {
        Self::create(devices, false)
    }

    fn create(mut devices: Vec<DeviceInfo>, shares_host_memory: bool) -> Self {
        for device in &mut devices {
            (device.simulated, device.runs_portable_kernels) = (true, true);
            (device.shares_host_memory, device.can_trap) = (shares_host_memory, false);
        }
        let state = State::new(Heap::new(devices.len(), shares_host_memory));
        Self { devices: devices.into(), state: Arc::new(Mutex::new(state)) }
    }

    /// Drops the device's pending work, and fails its later calls with
    /// [`DeviceLost`](gemcut_runtime::ErrorKind::DeviceLost), except those that release something.
    pub fn lose(&self, device: usize) {
        self.state.lock().queue.lose(device);
    }

    /// Fails unless the device is there and working.
    pub(crate) fn lock(&self, device: usize) -> Result<MutexGuard<'_, State>> {
        self.devices.get(device).ok_or_else(|| Error::device(format!("there is no simulated device {device}")))?;
        let state = self.state.lock();
        state.queue.check_not_lost(device)?;
        Ok(state)
    }

    pub(crate) fn finishes_on_return(&self, stream: StreamId) -> bool {
        self.devices[stream.device].shares_host_memory && stream.handle == 0
    }

    /// Gives the stream the work that `describe` makes.
    ///
    /// # Safety
    /// The work's memory is one of the heap's allocations, or stays valid until the stream has been waited for.
    pub(crate) unsafe fn submit(
        &self,
        device: usize,
        stream: Stream,
        describe: impl FnOnce(&Heap) -> Result<Work>,
    ) -> Result<()> {
        let mut state = self.lock(device)?;
        let (stream, work) = (state.stream(device, stream)?, describe(&state.heap)?);
        if let Some(captured) = state.captures.get_mut(&stream) {
            captured.push(work);
            return Ok(());
        }
        if self.finishes_on_return(stream) {
            // Without the lock, so that the host's threads run kernels side by side.
            drop(state);
            // SAFETY: passed on from the caller.
            return unsafe { work.run() };
        }
        // SAFETY: as above, and `State::free` tells the queue of each allocation that goes.
        unsafe { state.queue.push(stream, work) };
        Ok(())
    }
}

/// A copy whose host's side, if it has one, is checked by `host`.
fn copy_work(
    heap: &Heap,
    device: usize,
    direction: Direction,
    (to, from, bytes): (*mut u8, *const u8, usize),
    host: impl Fn(usize) -> Result<usize>,
) -> Result<Work> {
    let side = |address: usize, is_host: bool| match is_host {
        true => host(address),
        false => heap.translate(Owner::Device(device), address, bytes),
    };
    let to = side(to.expose_provenance(), direction == Direction::DeviceToHost)?;
    let from = side(from.expose_provenance(), direction == Direction::HostToDevice)?;
    Ok(Work::Copy { to, from, bytes })
}

// SAFETY: work runs in stream order, on memory that is checked against the allocations or that its caller vouches for.
unsafe impl Driver for Simulator {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        Ok(self.devices.to_vec())
    }

    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        self.lock(device)?.heap.alloc(device, &self.devices[device], bytes)
    }

    unsafe fn free(&self, device: usize, data: *mut u8, bytes: usize) -> Result<()> {
        self.state.lock().free(Owner::Device(device), data, bytes)
    }

    fn alloc_pinned(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        self.lock(device)?.heap.alloc_pinned(bytes)
    }

    unsafe fn free_pinned(&self, _: usize, data: *mut u8, bytes: usize) -> Result<()> {
        self.state.lock().free(Owner::Pinned, data, bytes)
    }

    fn free_memory(&self, device: usize) -> Result<Option<usize>> {
        let used = self.lock(device)?.heap.used(device);
        Ok(Some(self.devices[device].memory - used))
    }

    unsafe fn copy(
        &self,
        device: usize,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        let is_upload = direction == Direction::HostToDevice && (1..=MAX_UPLOAD).contains(&bytes);
        let describe = |heap: &Heap| match copy_work(heap, device, direction, (to, from, bytes), on_host)? {
            Work::Copy { to, .. } if is_upload => {
                // SAFETY: the caller vouches for the host's side.
                Ok(Work::Upload { to, bytes: unsafe { std::slice::from_raw_parts(from, bytes) }.to_vec() })
            }
            work => Ok(work),
        };
        // SAFETY: the caller vouches for the memory, and work that uses the host's is waited for here.
        unsafe {
            self.submit(device, stream, describe)?;
            if is_upload || direction == Direction::WithinDevice { Ok(()) } else { self.synchronize(device, stream) }
        }
    }

    unsafe fn copy_async(
        &self,
        device: usize,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        let describe = |heap: &Heap| {
            let pinned = |address| heap.translate(Owner::Pinned, address, bytes);
            copy_work(heap, device, direction, (to, from, bytes), pinned)
        };
        // SAFETY: passed on from the caller.
        unsafe { self.submit(device, stream, describe) }
    }

    unsafe fn copy_peer(
        &self,
        device: usize,
        to: *mut u8,
        source: usize,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        drop(self.lock(source)?);
        let describe = |heap: &Heap| {
            let to = heap.translate(Owner::Device(device), to.expose_provenance(), bytes)?;
            let from = heap.translate(Owner::Device(source), from.expose_provenance(), bytes)?;
            Ok(Work::Copy { to, from, bytes })
        };
        // SAFETY: passed on from the caller.
        unsafe { self.submit(device, stream, describe) }
    }

    unsafe fn memset(&self, device: usize, to: *mut u8, value: u8, bytes: usize, stream: Stream) -> Result<()> {
        let describe = |heap: &Heap| {
            Ok(Work::Memset { to: heap.translate(Owner::Device(device), to.expose_provenance(), bytes)?, value, bytes })
        };
        // SAFETY: passed on from the caller.
        unsafe { self.submit(device, stream, describe) }
    }

    fn streams(&self) -> Option<&dyn Streams> {
        Some(self)
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        Some(self)
    }

    unsafe fn synchronize(&self, device: usize, stream: Stream) -> Result<()> {
        let mut state = self.lock(device)?;
        let stream = state.stream(device, stream)?;
        if state.captures.contains_key(&stream) {
            return Err(Error::device("a stream cannot be waited for while it is being captured"));
        }
        let last = state.queue.last(stream);
        state.synchronize(device, last)
    }

    fn compiler(&self) -> Result<String> {
        compiler::identity()
    }

    fn compile(&self, _: &str, source: &str) -> Result<Vec<u8>> {
        compiler::compile(source)
    }

    unsafe fn load(&self, _: usize, binary: &[u8], entry: &str) -> Result<KernelHandle> {
        // SAFETY: the caller vouches that it is our compiler's.
        let module = unsafe { Module::load(binary, entry, block::HOOKS) }?;
        Ok(KernelHandle(Box::into_raw(Box::new(module)) as u64))
    }

    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the handle is a module that `load` leaked.
        let module = unsafe { &*(launch.kernel.0 as *const Module) };
        let describe = |heap: &Heap| Grid::new(module, launch, device, &self.devices[device], heap).map(Work::Launch);
        // SAFETY: the caller vouches for the spans.
        unsafe { self.submit(device, launch.stream, describe) }
    }
}
