//! Replays a segment as a device graph when its buffers lie where they did before, as a caching allocator soon has them.
//!
//! A graph only remembers launches that would be the very same, so no input is copied and no result is reused.

use std::collections::VecDeque;

use gemcut_runtime::{Captured, Device, Result, Stream};

const MAX_PLACES: usize = 16;
const MAX_GRAPHS: usize = 4;

/// Where a run's buffers and its workspace lay.
struct Place {
    addresses: Vec<usize>,
    runs: usize,
    graph: Option<Captured>,
}

#[derive(Default)]
pub(crate) struct Replays {
    /// The latest first.
    places: VecDeque<Place>,
    /// A capture costs several runs, so each graph that was dropped makes the next wait for one more.
    dropped: usize,
    has_failed: bool,
}

impl Replays {
    /// Queues a graph of what `queue` does, or says that there is none.
    ///
    /// # Safety
    /// `stream` is the device's. `queue` is safe to call now, and does the same for the same `addresses`.
    pub(crate) unsafe fn launch(
        &mut self,
        device: Device,
        addresses: Vec<usize>,
        stream: Stream,
        queue: impl FnOnce(Stream) -> Result<()>,
    ) -> Result<bool> {
        // SAFETY: passed on from the caller.
        if self.has_failed || !unsafe { Captured::suits(device, stream) }? {
            return Ok(false);
        }
        let known = self.places.iter().position(|place| place.addresses == addresses);
        let mut place =
            known.and_then(|at| self.places.remove(at)).unwrap_or(Place { addresses, runs: 0, graph: None });
        place.runs += 1;
        if place.graph.is_none() && place.runs > 2 + self.dropped {
            let captured = Captured::new(device, queue);
            place.graph = captured.inspect_err(|error| log::info!("a graph runs as a loop of launches: {error}")).ok();
            self.has_failed = place.graph.is_none();
        }
        // SAFETY: passed on from the caller.
        let launched = place.graph.as_mut().map(|graph| unsafe { graph.launch(stream) }).transpose();
        self.places.push_front(place);
        self.trim();
        launched.map(|launched| launched.is_some())
    }

    fn trim(&mut self) {
        let mut graphs = 0;
        for (age, place) in self.places.iter_mut().enumerate().filter(|(_, place)| place.graph.is_some()) {
            graphs += 1;
            if graphs > MAX_GRAPHS || age >= MAX_PLACES {
                (place.graph, place.runs) = (None, 0);
                self.dropped += 1;
            }
        }
        self.places.truncate(MAX_PLACES);
    }
}
