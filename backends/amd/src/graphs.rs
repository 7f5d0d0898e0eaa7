//! HIP graphs, made by stream capture.

use std::ptr::null_mut;
use std::sync::LazyLock;

use gemcut_runtime::{GraphHandle, Graphs, Result, Stream};

use crate::hip::{self, GraphApi, Handle};
use crate::runtime::{check, on};

pub(crate) struct HipGraphs(GraphApi);

impl HipGraphs {
    pub(crate) fn find() -> Option<&'static dyn Graphs> {
        // SAFETY: a test checks the table's signatures against HIP's headers.
        static FOUND: LazyLock<Result<HipGraphs>> =
            LazyLock::new(|| unsafe { GraphApi::load(hip::open_runtime()?, str::to_owned) }.map(HipGraphs));
        FOUND.as_ref().ok().map(|graphs| graphs as _)
    }
}

// SAFETY: each method is the HIP call of the same meaning, made with the device current.
unsafe impl Graphs for HipGraphs {
    unsafe fn is_capturing(&self, device: usize, stream: Stream) -> Result<bool> {
        let mut status = 0;
        // SAFETY: passed on from the caller.
        on(device, |_| check(unsafe { (self.0.hipStreamIsCapturing)(stream.0, &mut status) }))?;
        Ok(status != hip::NOT_CAPTURING)
    }

    unsafe fn begin_capture(&self, device: usize, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        on(device, |_| check(unsafe { (self.0.hipStreamBeginCapture)(stream.0, hip::CAPTURE_RELAXED) }))
    }

    unsafe fn end_capture(&self, device: usize, stream: Stream) -> Result<GraphHandle> {
        let (mut graph, mut executable) = (null_mut(), null_mut());
        // SAFETY: passed on from the caller. An executable graph does not need the one that it was made from.
        on(device, |_| unsafe {
            check((self.0.hipStreamEndCapture)(stream.0, &mut graph))?;
            let made = check((self.0.hipGraphInstantiateWithFlags)(&mut executable, graph, 0));
            made.and(check((self.0.hipGraphDestroy)(graph)))
        })?;
        Ok(GraphHandle(executable as u64))
    }

    unsafe fn launch_graph(&self, device: usize, graph: GraphHandle, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        on(device, |_| check(unsafe { (self.0.hipGraphLaunch)(graph.0 as Handle, stream.0) }))
    }

    unsafe fn destroy_graph(&self, device: usize, graph: GraphHandle) -> Result<()> {
        // SAFETY: passed on from the caller. HIP does not promise to keep a graph that is in flight, so this waits.
        on(device, |_| unsafe {
            check((self.0.hipDeviceSynchronize)())?;
            check((self.0.hipGraphExecDestroy)(graph.0 as Handle))
        })
    }
}
