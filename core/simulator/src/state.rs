//! All that a simulator keeps, behind its one lock.

use std::collections::{HashMap, HashSet};

use gemcut_runtime::{Error, Event, Result, Stream};

use crate::heap::{Heap, Owner};
use crate::queue::{EventState, Queue, StreamId};
use crate::work::Work;

pub(crate) struct State {
    pub heap: Heap,
    pub queue: Queue,
    /// Those that were created.
    pub streams: HashSet<StreamId>,
    /// The work that each stream under capture has been given, and that of each graph, by its device and handle.
    pub captures: HashMap<StreamId, Vec<Work>>,
    pub graphs: HashMap<(usize, u64), Vec<Work>>,
    pub graph_launches: usize,
    handles: usize,
}

impl State {
    pub(crate) fn new(heap: Heap) -> Self {
        let (queue, streams, captures, graphs) = Default::default();
        Self { heap, queue, streams, captures, graphs, graph_launches: 0, handles: 0 }
    }

    /// For a stream, an event or a graph. None is given twice, so a stale one is always refused.
    pub(crate) fn new_handle(&mut self) -> usize {
        self.handles += 1;
        self.handles
    }

    pub(crate) fn stream(&self, device: usize, stream: Stream) -> Result<StreamId> {
        let id = StreamId { device, handle: stream.0.addr() };
        match stream == Stream::DEFAULT || self.streams.contains(&id) {
            true => Ok(id),
            false => Err(Error::device(format!("this device has no stream {:#x}", id.handle))),
        }
    }

    pub(crate) fn event(&mut self, device: usize, event: Event) -> Result<&mut EventState> {
        let found = self.queue.events.get_mut(&event.0).filter(|found| found.device == device);
        found.ok_or_else(|| Error::device(format!("this device has no event {:#x}", event.0)))
    }

    /// Runs the work with this number, if there is one, and reports any failure on the device.
    pub(crate) fn synchronize(&mut self, device: usize, number: Option<u64>) -> Result<()> {
        if let Some(number) = number {
            self.queue.finish(number);
        }
        self.queue.take_failure(device)
    }

    pub(crate) fn free(&mut self, owner: Owner, data: *mut u8, bytes: usize) -> Result<()> {
        let freed = self.heap.free(owner, data.addr(), bytes)?;
        self.queue.cancel_users(&freed);
        Ok(())
    }
}
