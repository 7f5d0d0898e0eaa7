//! A device, and the driver's table.

use core::ffi::{c_char, c_void};

use crate::constants::GemcutStatus;

/// Takes text or bytes of any length, which it copies; several writes are joined. Frozen.
#[repr(C)]
pub struct GemcutSink {
    pub context: *mut c_void,
    pub write: unsafe extern "C" fn(context: *mut c_void, data: *const c_void, size: usize),
}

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
    /// GEMCUT_RUNS_PORTABLE_KERNELS, GEMCUT_SHARES_HOST_MEMORY and GEMCUT_SIMULATED.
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
    /// For drivers that check or stage memory; hardware can ignore them.
    pub spans: *const GemcutSpan,
    pub span_count: usize,
    pub stream: *mut c_void,
}

/// A vendor's access to its devices. `context` is the plugin's, and `device` an ordinal. A stream is the vendor's own
/// handle, which the host framework lends, or NULL for the default stream.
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
    /// `bytes` is not 0. The memory is aligned to 16 bytes or more.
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
}
