//! A driver's device graphs.

use core::ffi::c_void;

use crate::constants::GemcutStatus;
use crate::sink::GemcutSink;

/// Since 1.4. A driver's device graphs, which record a stream's work once and replay it with one call. No slot may be NULL.
///
/// They need streams, and overrides that do all of their work on the stream that they are given. No two threads use one
/// graph at once.
#[repr(C)]
pub struct GemcutGraphs {
    pub size: usize,
    /// Sets `*capturing` to non-zero if the stream is being captured, by Gemcut or by its host.
    pub is_capturing: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            stream: *mut c_void,
            capturing: *mut u32,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// From here on the work of `stream`, which is from `create_stream`, is recorded and does not run.
    pub begin_capture: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            stream: *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Ends the capture, even if it fails.
    pub end_capture: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            stream: *mut c_void,
            graph: *mut u64,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Queues the graph's work on any stream of the device.
    pub launch_graph: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: usize,
            graph: u64,
            stream: *mut c_void,
            error: *const GemcutSink,
        ) -> GemcutStatus,
    >,
    /// Launches of it that are pending still run.
    pub destroy_graph: Option<
        unsafe extern "C" fn(context: *mut c_void, device: usize, graph: u64, error: *const GemcutSink) -> GemcutStatus,
    >,
}
