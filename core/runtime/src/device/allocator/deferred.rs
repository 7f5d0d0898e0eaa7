//! Blocks that other streams use than their own. Once freed, each waits for an event in every such stream.

use std::collections::VecDeque;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::bins::BlockId;
use crate::device::driver::Stream;
use crate::device::event::DeviceEvent;
use crate::device::handle::Device;
use crate::types::error::Result;

#[derive(Default)]
pub(super) struct Deferred {
    /// For a block in use, the streams that were recorded; once it is freed, those that it still waits for.
    streams: HashMap<BlockId, SmallVec<[Stream; 2]>>,
    /// A stream reaches its events in order, so only the first of each queue is asked. No queue is empty.
    queues: Vec<(Stream, VecDeque<(DeviceEvent, BlockId)>)>,
    spare_events: Vec<DeviceEvent>,
}

impl Deferred {
    pub(super) fn record(&mut self, block: BlockId, stream: Stream) {
        let streams = self.streams.entry(block).or_default();
        if !streams.contains(&stream) {
            streams.push(stream);
        }
    }

    #[inline]
    pub(super) fn is_recorded(&self, block: BlockId) -> bool {
        !self.streams.is_empty() && self.streams.contains_key(&block)
    }

    #[inline]
    pub(super) fn is_waiting(&self) -> bool {
        !self.queues.is_empty()
    }

    /// Starts the wait of a block that [`is_recorded`](Self::is_recorded). After an error it waits for ever.
    ///
    /// # Safety
    /// Its streams belong to `device`.
    pub(super) unsafe fn defer(&mut self, device: Device, block: BlockId) -> Result<()> {
        for &stream in self.streams.get(&block).into_iter().flatten() {
            let event = self.spare_events.pop().map_or_else(|| DeviceEvent::new(device, false), Ok)?;
            // SAFETY: passed on from the caller.
            unsafe { event.record(stream) }?;
            match self.queues.iter_mut().find(|queue| queue.0 == stream) {
                Some((_, queue)) => queue.push_back((event, block)),
                None => self.queues.push((stream, VecDeque::from([(event, block)]))),
            }
        }
        Ok(())
    }

    /// Hands `ready` each block whose events have all been reached. For the streams that `waits_for` picks, it waits.
    pub(super) fn collect(&mut self, waits_for: impl Fn(Stream) -> bool, mut ready: impl FnMut(BlockId)) -> Result<()> {
        let outcome = self.queues.iter_mut().try_for_each(|(stream, queue)| {
            let is_reached =
                |event: &DeviceEvent| if waits_for(*stream) { event.wait().map(|()| true) } else { event.query() };
            while queue.front().map_or(Ok(false), |(event, _)| is_reached(event))? {
                let Some((event, block)) = queue.pop_front() else { break };
                self.spare_events.push(event);
                let awaited = self.streams.entry(block).or_default();
                awaited.retain(|other| other != stream);
                if awaited.is_empty() {
                    self.streams.remove(&block);
                    ready(block);
                }
            }
            Ok(())
        });
        self.queues.retain(|(_, queue)| !queue.is_empty());
        outcome
    }

    /// Drops the records of a stream that has finished, and whose events have been collected.
    pub(super) fn forget(&mut self, stream: Stream) {
        self.streams.retain(|_, streams| {
            streams.retain(|other| *other != stream);
            !streams.is_empty()
        });
    }
}
