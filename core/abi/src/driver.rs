//! A device, and the driver's table.

use core::ffi::{c_char, c_void};

use crate::constants::GemcutStatus;
use crate::graphs::GemcutGraphs;
use crate::sink::GemcutSink;

/// A device's capabilities.
#[repr(C)]
pub struct GemcutDevice {
    pub size: usize,
    /// The model, for people.
    pub name: *const c_char,
    /// What `compile` targets and heuristics files select.
    pub architecture: *const c_char,
    /// Bit `1 << GEMCUT_F32`, and so on, for each dtype that it claims.
    pub dtypes: u64,
    /// GEMCUT_RUNS_PORTABLE_KERNELS, GEMCUT_SHARES_HOST_MEMORY, GEMCUT_SIMULATED, GEMCUT_CAN_TRAP and GEMCUT_IS_CPU.
    pub flags: u64,
    /// In bytes.
    pub memory: usize,
    /// Multiprocessors, clusters, tiles or cores. At least 1.
    pub units: usize,
    /// The threads that run in lockstep: a power of two.
    pub warp_size: usize,
    /// The most threads in a block. At least 1; the portable kernels need 256.
    pub max_threads: usize,
    /// The most blocks in a launch. At least 1.
    pub max_blocks: usize,
    /// The bytes of shared memory that a block may use; the portable kernels need 48 KiB.
    pub shared_memory: usize,
    /// Since 1.3. The most bytes in one allocation, or 0 for no limit.
    pub max_allocation: usize,
    /// Since 1.3. What `alloc` aligns to: a power of two from 16 to 65536, or 0 for 16.
    pub alignment: usize,
    /// Since 1.3. The most bytes in a kernel's parameters, or 0 for 4096. The portable kernels need 1024.
    pub max_param_bytes: usize,
    /// Since 1.3. The DLDeviceType of its memory, or 0 if DLPack has none.
    pub dlpack_type: i64,
    /// Since 1.3. The dispatch key, such as "CUDA", of a framework's own tensors whose memory and streams are valid on
    /// it, or NULL.
    pub dispatch_key: *const c_char,
    /// Since 1.3. The most that a launch may ask for as `dynamic_shared_memory`, or 0 if the driver has none to give.
    pub dynamic_shared_memory: usize,
}

/// The memory that a kernel may touch through one pointer among its parameters. Frozen.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct GemcutSpan {
    /// Where the pointer is, in bytes from the start of the parameters.
    pub at: u32,
    /// Non-zero if the kernel may write.
    pub writable: u32,
    /// The first byte, counted from the pointer.
    pub start: i64,
    /// Just past the last byte, counted from the pointer.
    pub end: i64,
}

/// One launch of a one-dimensional grid.
#[repr(C)]
pub struct GemcutLaunch {
    pub size: usize,
    /// From `load`.
    pub kernel: u64,
    pub blocks: u32,
    pub threads: u32,
    /// The kernel's one argument, aligned to 8 bytes.
    pub params: *const c_void,
    pub params_size: usize,
    /// The memory that it may touch, for a runtime that must be told, as OpenCL must. Others can ignore them.
    pub spans: *const GemcutSpan,
    pub span_count: usize,
    pub stream: *mut c_void,
    /// Since 1.3. The bytes of the kernel's `extern __shared__` array, aligned to 1024.
    pub dynamic_shared_memory: usize,
}

/// Since 1.3. A driver's streams and events. No slot may be NULL.
///
/// Streams are ordered only by events: not even the default stream waits for another. These events can be recorded many
/// times, and are never mixed with those of the driver's `record`. A query does not wait, but asking again and again
/// sets `*done` to non-zero in the end.
#[repr(C)]
pub struct GemcutStreams {
    pub size: usize,
    /// The new stream is not NULL.
    pub create_stream: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            stream: *mut *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// The stream has no work pending.
    pub destroy_stream: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            stream: *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Whether all of the stream's work is done.
    pub query_stream: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            stream: *mut c_void,
            done: *mut u32,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// The event counts as reached until it is recorded. It has to keep the time only if `timed` is not 0.
    pub create_event: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            timed: u32,
            event: *mut u64,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Releases the event without waiting. Streams that wait for it still do.
    pub destroy_event: Option<
        unsafe extern "C" fn(context: *mut c_void, device: usize, event: u64, error: *const GemcutSink) -> GemcutStatus,
    >,
    /// Moves the event to the present end of the stream.
    pub record_event: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            event: u64,
            stream: *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Has the stream's later work wait for the point where the event, of the device `owner`, is at present. For another
    /// device's event the answer may be GEMCUT_UNSUPPORTED, and the host then waits instead.
    pub wait_event: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            stream: *mut c_void,
            owner: usize,
            event: u64,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Whether the event has been reached.
    pub query_event: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            event: u64,
            done: *mut u32,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Waits until the event has been reached.
    pub synchronize_event: Option<
        unsafe extern "C" fn(context: *mut c_void, device: usize, event: u64, error: *const GemcutSink) -> GemcutStatus,
    >,
    /// Both are timed events that have been recorded and reached.
    pub seconds_between: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            start: u64,
            end: u64,
            seconds: *mut f64,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
}

/// A vendor's access to its devices. `context` is the plugin's, and `device` an ordinal. A stream is the vendor's own
/// handle, which the host framework lends or `create_stream` gave, or NULL for the default stream.
#[repr(C)]
pub struct GemcutDriver {
    pub size: usize,
    /// Sets `*devices` to a list that lives for ever. With no device, an error that gives the remedy is the most useful.
    pub devices: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            devices: *mut *const *const GemcutDevice,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// `bytes` is not 0. The memory is aligned to the device's `alignment`.
    pub alloc: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            bytes: usize,
            data: *mut *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    pub free: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            data: *mut c_void,
            bytes: usize,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Copies in stream order. Host memory is free for other use on return.
    pub copy: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            direction: u32,
            to: *mut c_void,
            from: *const c_void,
            bytes: usize,
            stream: *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Waits for the stream's work, and reports any failure in it.
    pub synchronize: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            stream: *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Marks the present end of the stream. Leave this and `elapsed` NULL to be timed by the host's clock.
    pub record: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            stream: *mut c_void,
            event: *mut u64,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Waits for `end`, releases both events, and gives the seconds between them.
    pub elapsed: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            start: u64,
            end: u64,
            seconds: *mut f64,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Names the compiler, its version and its options; cached binaries are keyed on it. A device with no C++
    /// compiler leaves this and the next three NULL.
    pub compiler: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            identity: *const GemcutSink,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Compiles a whole source file. It needs no device.
    pub compile: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            architecture: *const c_char,
            source: *const c_char,
            binary: *const GemcutSink,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Loads the kernel called `entry`. It is never unloaded.
    pub load: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            binary: *const c_void,
            size: usize,
            entry: *const c_char,
            kernel: *mut u64,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Queues a kernel, without allocating device memory or waiting.
    pub launch: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            launch: *const GemcutLaunch,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Since 1.3, as are the rest, and each may be NULL. Queues a copy whose host side is from `alloc_pinned`, and may
    /// return before it is done.
    pub copy_async: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            direction: u32,
            to: *mut c_void,
            from: *const c_void,
            bytes: usize,
            stream: *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Queues a copy from the device `source`. After GEMCUT_UNSUPPORTED, the host copies through its own memory.
    pub copy_peer: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            to: *mut c_void,
            source: usize,
            from: *const c_void,
            bytes: usize,
            stream: *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Sets each of `bytes` bytes to `value`, in stream order.
    pub set_memory: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            to: *mut c_void,
            value: u8,
            bytes: usize,
            stream: *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Host memory, aligned to 16 bytes or more, for `copy_async` on any of the driver's devices. `bytes` is not 0. Fill
    /// both this and `free_pinned`, or neither.
    pub alloc_pinned: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            bytes: usize,
            data: *mut *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    pub free_pinned: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            data: *mut c_void,
            bytes: usize,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// The bytes of the device's memory that nothing has allocated, or GEMCUT_UNSUPPORTED.
    pub free_memory: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            bytes: *mut usize,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Without it, a device has one stream.
    pub streams: *const GemcutStreams,
    /// Since 1.4. Takes the place of `compile`, for a compiler that must know the kernel's name or its block size.
    pub compile_entry: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            architecture: *const c_char,
            source: *const c_char,
            entry: *const c_char,
            threads: usize,
            binary: *const GemcutSink,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Since 1.4. Without it, a compiled model is replayed by a loop of launches.
    pub graphs: *const GemcutGraphs,
}
