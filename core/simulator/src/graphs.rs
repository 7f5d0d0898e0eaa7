//! The simulator's device graphs.

use gemcut_runtime::{Error, GraphHandle, Graphs, Result, Stream};

use crate::simulator::Simulator;

fn unknown(graph: GraphHandle) -> Error {
    Error::device(format!("this device has no graph {:#x}", graph.0))
}

impl Simulator {
    /// How many graphs its devices hold, and how many times one has been launched.
    pub fn graph_counts(&self) -> [usize; 2] {
        let state = self.state.lock();
        [state.graphs.len(), state.graph_launches]
    }
}

// SAFETY: a launch submits the captured work, in order.
unsafe impl Graphs for Simulator {
    unsafe fn is_capturing(&self, device: usize, stream: Stream) -> Result<bool> {
        let state = self.lock(device)?;
        Ok(state.captures.contains_key(&state.stream(device, stream)?))
    }

    unsafe fn begin_capture(&self, device: usize, stream: Stream) -> Result<()> {
        let mut state = self.lock(device)?;
        let id = state.stream(device, stream)?;
        if stream == Stream::DEFAULT || state.captures.contains_key(&id) {
            return Err(Error::device("the stream is the default one, or is being captured already"));
        }
        state.captures.insert(id, Vec::new());
        Ok(())
    }

    unsafe fn end_capture(&self, device: usize, stream: Stream) -> Result<GraphHandle> {
        let mut state = self.state.lock();
        let (id, handle) = (state.stream(device, stream)?, state.new_handle() as u64);
        let work = state.captures.remove(&id).ok_or_else(|| Error::device("the stream is not being captured"))?;
        state.graphs.insert((device, handle), work);
        Ok(GraphHandle(handle))
    }

    unsafe fn launch_graph(&self, device: usize, graph: GraphHandle, stream: Stream) -> Result<()> {
        let mut state = self.lock(device)?;
        let work = state.graphs.get(&(device, graph.0)).cloned().ok_or_else(|| unknown(graph))?;
        state.graph_launches += 1;
        drop(state);
        // SAFETY: the caller vouches for the memory.
        work.into_iter().try_for_each(|work| unsafe { self.submit(device, stream, |_| Ok(work)) })
    }

    unsafe fn destroy_graph(&self, device: usize, graph: GraphHandle) -> Result<()> {
        self.state.lock().graphs.remove(&(device, graph.0)).map(drop).ok_or_else(|| unknown(graph))
    }
}
