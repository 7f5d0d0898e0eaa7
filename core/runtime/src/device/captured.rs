//! A device graph that releases itself.

use crate::device::graphs::{GraphHandle, Graphs};
use crate::device::handle::Device;
use crate::device::streams::Stream;
use crate::types::error::{Error, Result};

/// Work that was captured once, at fixed addresses.
#[doc(hidden)]
pub struct Captured {
    device: Device,
    graphs: &'static dyn Graphs,
    graph: GraphHandle,
    checks_indices: bool,
}

impl Captured {
    /// Whether `stream` can take a graph now. Within the host's own capture, it takes the work itself.
    ///
    /// # Safety
    /// `stream` belongs to `device`.
    pub unsafe fn suits(device: Device, stream: Stream) -> Result<bool> {
        let Some(graphs) = graphs_of(device) else { return Ok(false) };
        // SAFETY: passed on from the caller.
        device.blame(unsafe { graphs.is_capturing(device.ordinal(), stream) }).map(|is_capturing| !is_capturing)
    }

    /// Records what `queue` puts on the stream that it is given. Each plan that it runs must have run before.
    pub fn new(device: Device, queue: impl FnOnce(Stream) -> Result<()>) -> Result<Self> {
        let graphs = graphs_of(device).ok_or_else(|| Error::unsupported("the driver has no device graphs"))?;
        let (stream, ordinal) = (device.create_stream()?, device.ordinal());
        // SAFETY: the stream is new, and ends here.
        unsafe {
            let captured = graphs.begin_capture(ordinal, stream).and_then(|()| {
                let (queued, ended) = (queue(stream), graphs.end_capture(ordinal, stream));
                let checks_indices = device.forget_faults(stream);
                queued.and(ended.map(|graph| Self { device, graphs, graph, checks_indices }))
            });
            device.destroy_stream(stream).and(captured)
        }
    }

    /// Queues the work again.
    ///
    /// # Safety
    /// `stream` belongs to the device, and the memory that the work was captured with is valid until it is done.
    pub unsafe fn launch(&mut self, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        let launched = unsafe { self.graphs.launch_graph(self.device.ordinal(), self.graph, stream) };
        if self.checks_indices {
            self.device.expect_faults(stream);
        }
        self.device.blame(launched)
    }
}

/// In host memory, a step may do its work on the spot, which no capture would see.
fn graphs_of(device: Device) -> Option<&'static dyn Graphs> {
    device.driver().graphs().filter(|_| device.driver().streams().is_some() && !device.info().shares_host_memory)
}

impl Drop for Captured {
    fn drop(&mut self) {
        // SAFETY: this is its one owner. A device that has failed has nothing left to release.
        let _ = unsafe { self.graphs.destroy_graph(self.device.ordinal(), self.graph) };
    }
}
