//! The simulator's streams and events.

use gemcut_runtime::{Error, Event, Result, Stream, Streams};

use crate::queue::{EventState, StreamId};
use crate::simulator::Simulator;
use crate::work::Work;

// SAFETY: work counts as done only once the queue has run it.
unsafe impl Streams for Simulator {
    fn create_stream(&self, device: usize) -> Result<Stream> {
        let mut state = self.lock(device)?;
        let handle = state.new_handle();
        state.streams.insert(StreamId { device, handle });
        Ok(Stream(std::ptr::without_provenance_mut(handle)))
    }

    unsafe fn destroy_stream(&self, device: usize, stream: Stream) -> Result<()> {
        let mut state = self.state.lock();
        let stream = state.stream(device, stream)?;
        if state.queue.last(stream).is_some() {
            return Err(Error::device("the stream cannot be destroyed while it has work pending"));
        }
        state.streams.remove(&stream);
        Ok(())
    }

    unsafe fn query_stream(&self, device: usize, stream: Stream) -> Result<bool> {
        let mut state = self.lock(device)?;
        let last = state.queue.last(state.stream(device, stream)?);
        Ok(last.is_none_or(|last| state.queue.poll(last)))
    }

    fn create_event(&self, device: usize, timed: bool) -> Result<Event> {
        let mut state = self.lock(device)?;
        let handle = state.new_handle() as u64;
        state.queue.events.insert(handle, EventState { device, timed, point: None, reached: None });
        Ok(Event(handle))
    }

    unsafe fn destroy_event(&self, device: usize, event: Event) -> Result<()> {
        let mut state = self.state.lock();
        state.event(device, event)?;
        state.queue.events.remove(&event.0);
        Ok(())
    }

    unsafe fn record_event(&self, device: usize, event: Event, stream: Stream) -> Result<()> {
        let mut state = self.lock(device)?;
        let stream = state.stream(device, stream)?;
        state.event(device, event)?;
        // SAFETY: it uses no memory.
        let point = unsafe { state.queue.push(stream, Work::Record(event.0)) };
        let event = state.event(device, event)?;
        (event.point, event.reached) = (Some(point), None);
        if self.finishes_on_return(stream) {
            state.queue.finish(point);
        }
        Ok(())
    }

    unsafe fn wait_event(&self, device: usize, stream: Stream, owner: usize, event: Event) -> Result<()> {
        let mut state = self.lock(device)?;
        let stream = state.stream(device, stream)?;
        match state.event(owner, event)?.point {
            Some(point) if self.finishes_on_return(stream) => state.queue.finish(point),
            // SAFETY: it uses no memory.
            Some(point) => _ = unsafe { state.queue.push(stream, Work::Wait(point)) },
            None => {}
        }
        Ok(())
    }

    unsafe fn query_event(&self, device: usize, event: Event) -> Result<bool> {
        let mut state = self.lock(device)?;
        let point = state.event(device, event)?.point;
        Ok(point.is_none_or(|point| state.queue.poll(point)))
    }

    unsafe fn synchronize_event(&self, device: usize, event: Event) -> Result<()> {
        let mut state = self.lock(device)?;
        let point = state.event(device, event)?.point;
        state.synchronize(device, point)
    }

    unsafe fn seconds_between(&self, device: usize, start: Event, end: Event) -> Result<f64> {
        let mut state = self.lock(device)?;
        let mut time = |event| match *state.event(device, event)? {
            EventState { timed: true, reached: Some(time), .. } => Ok(time),
            _ => Err(Error::device("the event is not timed, or has not been reached")),
        };
        let (start, end) = (time(start)?, time(end)?);
        // One of the two is zero.
        Ok(end.duration_since(start).as_secs_f64() - start.duration_since(end).as_secs_f64())
    }
}
