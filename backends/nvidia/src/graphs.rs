//! CUDA graphs, made by stream capture.

use std::ptr::null_mut;

use gemcut_runtime::{GraphHandle, Graphs, Result, Stream};

use crate::context::{enter, outside_capture};
use crate::cuda::{self, Handle, check};
use crate::driver::Cuda;

// SAFETY: each method is the driver call of the same meaning, made in a context of the device.
unsafe impl Graphs for Cuda {
    unsafe fn is_capturing(&self, device: usize, stream: Stream) -> Result<bool> {
        let mut status = 0;
        // SAFETY: passed on from the caller.
        enter(device, |api, _| check(unsafe { (api.cuStreamIsCapturing)(stream.0, &mut status) }))?;
        Ok(status != cuda::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    unsafe fn begin_capture(&self, device: usize, stream: Stream) -> Result<()> {
        // In any other mode, another thread's allocation would fail.
        let mode = cuda::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: passed on from the caller.
        enter(device, |api, _| check(unsafe { (api.cuStreamBeginCapture_v2)(stream.0, mode) }))
    }

    unsafe fn end_capture(&self, device: usize, stream: Stream) -> Result<GraphHandle> {
        let (mut graph, mut executable) = (null_mut(), null_mut());
        // SAFETY: passed on from the caller. An executable graph does not need the one that it was made from.
        enter(device, |api, _| unsafe {
            check((api.cuStreamEndCapture)(stream.0, &mut graph))?;
            let made = check((api.cuGraphInstantiateWithFlags)(&mut executable, graph, 0));
            made.and(check((api.cuGraphDestroy)(graph)))
        })?;
        Ok(GraphHandle(executable as u64))
    }

    unsafe fn launch_graph(&self, device: usize, graph: GraphHandle, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        enter(device, |api, _| check(unsafe { (api.cuGraphLaunch)(graph.0 as Handle, stream.0) }))
    }

    unsafe fn destroy_graph(&self, device: usize, graph: GraphHandle) -> Result<()> {
        // SAFETY: passed on from the caller. CUDA frees a graph that is in flight once it has finished.
        enter(device, |api, _| outside_capture(|| check(unsafe { (api.cuGraphExecDestroy)(graph.0 as Handle) })))
    }
}
