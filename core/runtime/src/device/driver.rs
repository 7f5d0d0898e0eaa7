//! The small, openly unsafe layer that a vendor implements. Everything above it has been checked.

pub use gemcut_abi::GemcutSpan as Span;

use crate::device::graphs::Graphs;
use crate::device::streams::Streams;
pub use crate::device::streams::{Event, Stream};
use crate::types::dtype::DType;
use crate::types::error::{Error, Result};
use crate::types::layout::ALIGNMENT;

/// A device's capabilities, as data.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The model, for people.
    pub name: String,
    /// What the compiler targets and heuristics files select, such as `sm_90`.
    pub architecture: String,
    /// The dtypes that it claims to support. Its overrides see no others; see also [`DeviceInfo::runs`].
    pub dtypes: Vec<DType>,
    /// Its memory, in bytes.
    pub memory: usize,
    /// How many blocks it can work on at once without sharing: multiprocessors, clusters, tiles or cores.
    pub units: usize,
    /// The threads that run in lockstep. A power of two.
    pub warp_size: usize,
    /// The most threads in a block.
    pub max_threads: usize,
    /// The most blocks in a launch. Larger grids become several launches.
    pub max_blocks: usize,
    /// The shared memory that a block may use, in bytes.
    pub shared_memory: usize,
    /// The most that a launch may ask for as [`Launch::dynamic_shared_memory`], or 0 if the driver has none to give.
    pub dynamic_shared_memory: usize,
    /// Whether it can compile, load and launch the portable kernels.
    pub runs_portable_kernels: bool,
    /// Whether ordinary host memory is valid on it, and work on the default stream has finished when its call returns.
    pub shares_host_memory: bool,
    /// Whether it is a simulation, which is never chosen unasked and whose times mean nothing.
    pub simulated: bool,
    /// Whether it is the host's own processor behind another runtime, which is never chosen unasked either.
    pub is_cpu: bool,
    /// The most bytes in one allocation.
    pub max_allocation: usize,
    /// What [`Driver::alloc`] aligns to, and so every tensor and workspace that Gemcut places in such memory. A power of
    /// two from 16 to 65536.
    pub alignment: usize,
    /// The most bytes in a kernel's parameters. The portable kernels need 1024, and none takes more than 4096.
    pub max_param_bytes: usize,
    /// Whether a kernel can stop with `gc_trap` and so fail its stream. If not, a bad index is recorded in memory.
    pub can_trap: bool,
    /// The `DLDeviceType` of its memory, if DLPack has one.
    pub dlpack_type: Option<i32>,
    /// The dispatch key, such as `CUDA`, of a framework's own tensors whose memory and streams are valid on it.
    pub dispatch_key: Option<String>,
    /// The threads that one unit holds at once, where PyTorch's random stream depends on it; else 0.
    #[doc(hidden)]
    pub resident_threads: usize,
}

impl DeviceInfo {
    /// A real device of one unit that supports every dtype and runs no portable kernel. Set the rest by name.
    pub fn new(name: impl Into<String>, architecture: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            architecture: architecture.into(),
            dtypes: DType::ALL.to_vec(),
            memory: 0,
            units: 1,
            warp_size: 1,
            max_threads: 1024,
            max_blocks: i32::MAX as usize,
            shared_memory: 48 << 10,
            dynamic_shared_memory: 0,
            runs_portable_kernels: false,
            shares_host_memory: false,
            simulated: false,
            is_cpu: false,
            max_allocation: usize::MAX,
            alignment: ALIGNMENT,
            max_param_bytes: 4096,
            can_trap: false,
            dlpack_type: None,
            dispatch_key: None,
            resident_threads: 0,
        }
    }

    /// Whether ops take tensors of `dtype` on it. The portable kernels take i64 even where it is not claimed.
    pub fn runs(&self, dtype: DType) -> bool {
        self.dtypes.contains(&dtype) || (dtype == DType::I64 && self.runs_portable_kernels)
    }

    /// Whether it has no 64-bit dtype, so that kernels must load and store an i64 as two 32-bit words.
    #[doc(hidden)]
    pub fn splits_i64(&self) -> bool {
        self.dtypes.iter().all(|dtype| dtype.size() < 8)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let limits = [self.units, self.max_threads, self.max_blocks];
        let counts_fit = limits.iter().all(|&limit| (1..=u32::MAX as usize).contains(&limit));
        let rule = if !counts_fit || !self.warp_size.is_power_of_two() {
            "needs units, max_threads and max_blocks from 1 to 2^32 - 1, and a warp_size that is a power of two"
        } else if !self.alignment.is_power_of_two() || !(ALIGNMENT..=1 << 16).contains(&self.alignment) {
            "needs an alignment that is a power of two from 16 to 65536"
        } else if self.max_allocation < self.alignment {
            "needs a max_allocation that is no less than its alignment"
        } else {
            return Ok(());
        };
        Err(Error::device(format!("the device {:?} {rule}", self.name)))
    }
}

/// A driver's name for a loaded kernel.
#[derive(Clone, Copy, Debug)]
pub struct KernelHandle(pub u64);

/// Which way a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    WithinDevice,
}

/// One launch of a one-dimensional grid.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// From [`Driver::load`].
    pub kernel: KernelHandle,
    /// The blocks in the grid.
    pub blocks: u32,
    /// The threads in a block.
    pub threads: u32,
    /// The kernel's one argument, aligned to 8 bytes.
    pub params: &'a [u8],
    /// The memory that it may touch, for a runtime that must be told, as OpenCL must. Others can ignore them.
    pub spans: &'a [Span],
    /// Where to queue it.
    pub stream: Stream,
    /// The bytes of the kernel's `extern __shared__` array, aligned to 1024. It is 0 unless the device has such memory.
    pub dynamic_shared_memory: usize,
    /// The most shared memory that the kernel's planner says it takes, for the simulator to check.
    #[doc(hidden)]
    pub shared_memory: Option<usize>,
}

impl<'a> Launch<'a> {
    #[doc(hidden)]
    pub fn new(
        kernel: KernelHandle,
        [blocks, threads]: [u32; 2],
        params: &'a [u8],
        spans: &'a [Span],
        stream: Stream,
    ) -> Self {
        Self { kernel, blocks, threads, params, spans, stream, dynamic_shared_memory: 0, shared_memory: None }
    }
}

/// One line of `gemcut doctor`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Whether the thing was found in working order.
    pub ok: bool,
    /// What was found; or what was not, and the remedy.
    pub message: String,
}

impl From<Result<String>> for Finding {
    fn from(outcome: Result<String>) -> Self {
        Self { ok: outcome.is_ok(), message: outcome.unwrap_or_else(|error| error.to_string()) }
    }
}

/// Events for a device that has none of its own.
pub(crate) mod host_clock {
    use std::sync::LazyLock;
    use std::time::Instant;

    use super::Event;

    pub(crate) fn now() -> Event {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Event(START.elapsed().as_nanos() as u64)
    }

    pub(crate) fn between(start: Event, end: Event) -> f64 {
        end.0.saturating_sub(start.0) as f64 * 1e-9
    }
}

pub(crate) fn no_compiler<T>() -> Result<T> {
    Err(Error::unsupported("this device has no kernel compiler"))
}

/// Sets device memory by copying from the host, a part at a time.
///
/// # Safety
/// As for [`Driver::memset`].
pub(crate) unsafe fn memset_by_copies(
    driver: &(impl Driver + ?Sized),
    device: usize,
    to: *mut u8,
    value: u8,
    bytes: usize,
    stream: Stream,
) -> Result<()> {
    const PART: usize = 1 << 20;
    let values = vec![value; bytes.min(PART)];
    // SAFETY: each part lies within the caller's range, and is no longer than `values`.
    (0..bytes).step_by(PART).try_for_each(|at| unsafe {
        let (to, bytes) = (to.wrapping_add(at), PART.min(bytes - at));
        driver.copy(device, Direction::HostToDevice, to, values.as_ptr(), bytes, stream)
    })
}

pub(crate) fn no_peer_copy() -> Result<()> {
    Err(Error::unsupported("this driver has no copy between devices"))
}

/// A vendor's access to its devices. Any thread may call any method at any time.
///
/// Only `devices` is required. The defaults describe a device that works in host memory, finishes
/// each call before it returns, and has one stream and no compiler.
///
/// # Safety
/// Gemcut's safe API rests on each method doing what it says to the memory that it is given.
#[allow(unused_variables)]
pub unsafe trait Driver: Send + Sync + 'static {
    /// The devices, in ordinal order. With none, an error that says why and gives the remedy is the most useful.
    fn devices(&self) -> Result<Vec<DeviceInfo>>;

    /// At least `bytes` of device memory, which is not 0, aligned to the device's [`alignment`](DeviceInfo::alignment).
    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        crate::device::host_memory::alloc(bytes)
    }

    /// # Safety
    /// `data` came from `alloc` with this device and size, and no work that uses it is pending.
    unsafe fn free(&self, device: usize, data: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the default `alloc` made it.
        unsafe { crate::device::host_memory::free(data, bytes) };
        Ok(())
    }

    /// Copies in stream order. Host memory is free for other use on return.
    ///
    /// # Safety
    /// Both ranges are valid on the sides that `direction` names, and do not overlap.
    unsafe fn copy(
        &self,
        device: usize,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: by default both sides are host memory.
        unsafe { to.copy_from_nonoverlapping(from, bytes) };
        Ok(())
    }

    /// Queues a copy, and may return before it is done.
    ///
    /// # Safety
    /// As for `copy`. The host's side lies in memory from `alloc_pinned`, and is left alone until the copy is done.
    unsafe fn copy_async(
        &self,
        device: usize,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.copy(device, direction, to, from, bytes, stream) }
    }

    /// Queues a copy from another of this driver's devices. If the answer is
    /// [`Unsupported`](crate::ErrorKind::Unsupported), Gemcut copies through the host.
    ///
    /// # Safety
    /// `to` and `stream` are valid on `device`, and `from` on `source`.
    unsafe fn copy_peer(
        &self,
        device: usize,
        to: *mut u8,
        source: usize,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        no_peer_copy()
    }

    /// Sets each of `bytes` bytes to `value`, in stream order.
    ///
    /// # Safety
    /// The range and `stream` are valid on this device.
    unsafe fn memset(&self, device: usize, to: *mut u8, value: u8, bytes: usize, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { memset_by_copies(self, device, to, value, bytes, stream) }
    }

    /// At least `bytes` of host memory, which is not 0, aligned to 16 bytes or more, for `copy_async` on any of this
    /// driver's devices.
    fn alloc_pinned(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        crate::device::host_memory::alloc(bytes)
    }

    /// # Safety
    /// `data` came from `alloc_pinned` with this device and size, and no work that uses it is pending.
    unsafe fn free_pinned(&self, device: usize, data: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the default `alloc_pinned` made it.
        unsafe { crate::device::host_memory::free(data, bytes) };
        Ok(())
    }

    /// The bytes of the device's memory that nothing has allocated, if the driver can tell.
    fn free_memory(&self, device: usize) -> Result<Option<usize>> {
        Ok(None)
    }

    /// The `dispatch_key` and `dlpack_type` of all its devices, so that a search for another need not wake it.
    #[doc(hidden)]
    fn memory_kind(&self) -> Option<(&'static str, i32)> {
        None
    }

    /// Its streams and events: `Some(self)` in a driver that implements [`Streams`]. Otherwise a device has one stream.
    fn streams(&self) -> Option<&dyn Streams> {
        None
    }

    /// Likewise its device graphs. Without them, a compiled model is replayed by a loop of launches.
    fn graphs(&self) -> Option<&dyn Graphs> {
        None
    }

    /// Waits for the stream's work, and reports any failure in it.
    ///
    /// # Safety
    /// `stream` belongs to this device.
    unsafe fn synchronize(&self, device: usize, stream: Stream) -> Result<()> {
        Ok(())
    }

    /// Marks the present end of the stream.
    ///
    /// # Safety
    /// `stream` belongs to this device.
    unsafe fn record(&self, device: usize, stream: Stream) -> Result<Event> {
        // SAFETY: passed on from the caller.
        unsafe { self.synchronize(device, stream) }.map(|()| host_clock::now())
    }

    /// Waits for `end`, releases both events, and gives the seconds between them.
    ///
    /// # Safety
    /// Both came from `record` on this device, and are not used again.
    unsafe fn elapsed(&self, device: usize, start: Event, end: Event) -> Result<f64> {
        Ok(host_clock::between(start, end))
    }

    /// Names the compiler, its version and its options. Cached binaries are keyed on it.
    fn compiler(&self) -> Result<String> {
        no_compiler()
    }

    /// Compiles a whole source file. It needs no device.
    fn compile(&self, architecture: &str, source: &str) -> Result<Vec<u8>> {
        no_compiler()
    }

    /// Takes the place of `compile`, for a compiler that must know the kernel's name or the threads in its blocks.
    fn compile_entry(&self, architecture: &str, source: &str, entry: &str, threads: usize) -> Result<Vec<u8>> {
        self.compile(architecture, source)
    }

    /// Loads the kernel called `entry`. It is never unloaded.
    ///
    /// # Safety
    /// `binary` came from `compile` for this device's architecture.
    unsafe fn load(&self, device: usize, binary: &[u8], entry: &str) -> Result<KernelHandle> {
        no_compiler()
    }

    /// Queues a kernel. It must not allocate device memory or wait, so that a host can capture it in a graph.
    ///
    /// # Safety
    /// The kernel was loaded on this device, the parameters are the ones it declares, and the spans are valid.
    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        no_compiler()
    }
}
