//! The part of a driver that records a stream's work once, and replays it with one call.

use crate::device::streams::Stream;
use crate::types::error::Result;

/// A driver's name for a graph that is ready to launch.
#[derive(Clone, Copy, Debug)]
pub struct GraphHandle(pub u64);

/// Device graphs, such as CUDA's. They need [`Streams`](crate::Streams), and a backend whose overrides do all of their
/// work on the stream that they are given. Any thread may call any method, but no two use one graph at once.
///
/// # Safety
/// A launch does what was queued during the capture, in that order.
pub unsafe trait Graphs: Send + Sync {
    /// Whether the stream is being captured, by Gemcut or by its host.
    ///
    /// # Safety
    /// `stream` belongs to this device.
    unsafe fn is_capturing(&self, device: usize, stream: Stream) -> Result<bool>;

    /// From here on the stream's work is recorded, and does not run. Other streams and threads carry on as usual.
    ///
    /// # Safety
    /// `stream` came from `create_stream` on this device, and no other thread uses it.
    unsafe fn begin_capture(&self, device: usize, stream: Stream) -> Result<()>;

    /// Ends the capture, even if it fails.
    ///
    /// # Safety
    /// This thread began the capture of `stream`.
    unsafe fn end_capture(&self, device: usize, stream: Stream) -> Result<GraphHandle>;

    /// Queues the graph's work on any stream of the device.
    ///
    /// # Safety
    /// `graph` and `stream` belong to this device, and the memory that the work was captured with is valid.
    unsafe fn launch_graph(&self, device: usize, graph: GraphHandle, stream: Stream) -> Result<()>;

    /// Releases the graph. Launches of it that are pending still run.
    ///
    /// # Safety
    /// `graph` belongs to this device, and is not used again.
    unsafe fn destroy_graph(&self, device: usize, graph: GraphHandle) -> Result<()>;
}
