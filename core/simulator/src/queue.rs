//! The work that has been queued and has not run, and the order in which it runs.
//!
//! The order is the worst that the streams and events allow. Work runs only once something waits for it, so a missing
//! wait finds old data. Where two streams race for the same memory, the work that was queued later goes first.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::time::Instant;

use gemcut_runtime::{Error, ErrorKind, Result};

use crate::access::Access;
use crate::work::Work;

/// Past this, the oldest work runs to make room.
const CAPACITY: usize = 1024;
/// Work runs when it has been asked about this often, so that a loop which polls ends.
const POLLS: u32 = 4;

/// One stream of one device. The default stream's handle is 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct StreamId {
    pub device: usize,
    pub handle: usize,
}

pub(crate) struct EventState {
    pub device: usize,
    pub timed: bool,
    /// The number of the work that last recorded it.
    pub point: Option<u64>,
    pub reached: Option<Instant>,
}

struct Pending {
    number: u64,
    stream: StreamId,
    work: Work,
    accesses: Vec<Access>,
    polls: u32,
}

impl Pending {
    fn conflicts_with(&self, other: &Self) -> bool {
        let conflict = |a: &Access, b: &Access| (a.writes || b.writes) && a.overlaps(&b.addresses);
        self.accesses.iter().any(|a| other.accesses.iter().any(|b| conflict(a, b)))
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    /// Of every stream, by number.
    pending: VecDeque<Pending>,
    queued: u64,
    pub events: HashMap<u64, EventState>,
    /// By device, the first failure that has not been reported.
    failures: HashMap<usize, Error>,
    lost: Vec<usize>,
}

impl Queue {
    /// Gives the work's number.
    ///
    /// # Safety
    /// Its memory stays valid until it has run, or until `cancel_users` is told of it.
    pub(crate) unsafe fn push(&mut self, stream: StreamId, work: Work) -> u64 {
        if self.pending.len() >= CAPACITY {
            self.finish(self.pending[0].number);
        }
        self.queued += 1;
        self.pending.push_back(Pending { number: self.queued, stream, accesses: work.accesses(), work, polls: 0 });
        self.queued
    }

    /// The number of the stream's last work, unless it has run.
    pub(crate) fn last(&self, stream: StreamId) -> Option<u64> {
        self.pending.iter().rfind(|pending| pending.stream == stream).map(|pending| pending.number)
    }

    /// Whether this work has run.
    pub(crate) fn poll(&mut self, number: u64) -> bool {
        let Some(position) = self.position(number) else { return true };
        self.pending[position].polls += 1;
        let is_due = self.pending[position].polls >= POLLS;
        if is_due {
            self.finish(number);
        }
        is_due
    }

    /// Runs this work and all that it is ordered after.
    pub(crate) fn finish(&mut self, number: u64) {
        for needed in self.prerequisites(number) {
            while let Some(racer) = self.last_racer(needed) {
                self.prerequisites(racer).into_iter().for_each(|number| self.run(number));
            }
            self.run(needed);
        }
    }

    fn position(&self, number: u64) -> Option<usize> {
        self.pending.binary_search_by_key(&number, |pending| pending.number).ok()
    }

    /// What must run for this work to be done, oldest first, ending with the work itself.
    fn prerequisites(&self, number: u64) -> Vec<u64> {
        let Some(position) = self.position(number) else { return Vec::new() };
        let (mut streams, mut awaited, mut needed) = (Vec::new(), vec![number], Vec::new());
        for earlier in self.pending.range(..=position).rev() {
            if !streams.contains(&earlier.stream) {
                if !awaited.contains(&earlier.number) {
                    continue;
                }
                streams.push(earlier.stream);
            }
            if let Work::Wait(point) = earlier.work {
                awaited.push(point);
            }
            needed.push(earlier.number);
        }
        needed.reverse();
        needed
    }

    /// The last work that was queued after this one and conflicts with it, but is not ordered after it.
    fn last_racer(&self, number: u64) -> Option<u64> {
        let position = self.position(number)?;
        let first = &self.pending[position];
        // Each stream that waits for the work, and the number from which it does.
        let mut ordered = vec![(first.stream, number)];
        let mut racer = None;
        for later in self.pending.range(position + 1..) {
            if ordered.iter().any(|&(stream, _)| stream == later.stream) {
                continue;
            }
            if let Work::Wait(point) = later.work {
                let recorded_on = self.position(point).map(|position| self.pending[position].stream);
                if ordered.iter().any(|&(stream, from)| Some(stream) == recorded_on && point >= from) {
                    ordered.push((later.stream, later.number));
                }
            } else if later.conflicts_with(first) {
                racer = Some(later.number);
            }
        }
        racer
    }

    fn run(&mut self, number: u64) {
        let Some(Pending { stream, work, .. }) = self.position(number).and_then(|at| self.pending.remove(at)) else {
            return;
        };
        if let Work::Record(event) = work
            && let Some(event) = self.events.get_mut(&event).filter(|event| event.point == Some(number))
        {
            event.reached = Some(Instant::now());
        }
        // SAFETY: whoever pushed it vouched for its memory.
        if let Err(error) = unsafe { work.run() } {
            self.failures.entry(stream.device).or_insert_with(|| error.context(work.name()));
        }
    }

    /// Fails the work that uses memory which has been freed.
    pub(crate) fn cancel_users(&mut self, freed: &Range<usize>) {
        let is_user = |pending: &&mut Pending| pending.accesses.iter().any(|access| access.overlaps(freed));
        for pending in self.pending.iter_mut().filter(is_user) {
            let work = std::mem::replace(&mut pending.work, Work::Cancelled);
            pending.accesses.clear();
            // To its caller, an ordinary copy from the host is over when it returns.
            if !matches!(work, Work::Upload { .. }) {
                let failure = || Error::device("its memory was freed before it ran").context(work.name());
                self.failures.entry(pending.stream.device).or_insert_with(failure);
            }
        }
    }

    /// Reports a failure in the device's work, once.
    pub(crate) fn take_failure(&mut self, device: usize) -> Result<()> {
        self.failures.remove(&device).map_or(Ok(()), Err)
    }

    pub(crate) fn lose(&mut self, device: usize) {
        self.lost.push(device);
        self.pending.retain(|pending| pending.stream.device != device);
    }

    pub(crate) fn check_not_lost(&self, device: usize) -> Result<()> {
        match self.lost.contains(&device) {
            true => Err(Error::new(ErrorKind::DeviceLost, "the device was lost")),
            false => Ok(()),
        }
    }
}
