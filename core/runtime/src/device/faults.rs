//! Bad indices that kernels record in device memory, for the next synchronisation to report.

use parking_lot::{Mutex, MutexGuard};

use crate::device::buffer::Buffer;
use crate::device::driver::{Direction, Stream};
use crate::device::handle::Device;
use crate::device::per_device::PerDevice;
use crate::types::error::{Error, Result};

/// Each op has a record of its own, which tells the message whom to name. Any further ops share the last.
const RECORDS: usize = 256;

/// Where a kernel records an index that is out of range. As `Fault` in the prelude.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Fault {
    /// One more than the argument's position; 0 if all is well.
    pub argument: i64,
    pub index: i64,
    pub size: i64,
}

/// The op that a record belongs to.
pub(crate) struct Source {
    pub op: &'static str,
    /// Its arguments' names. There are none if a kernel may count those of an inner op.
    pub arguments: Vec<&'static str>,
    /// The argument that is blamed when there are none.
    pub checked: &'static str,
    /// Whether that holds probabilities. Its composition then makes an index of -1 - i for an invalid one at i.
    pub draws: bool,
}

impl Fault {
    pub(crate) fn is_set(self) -> bool {
        self.argument != 0
    }

    #[cold]
    pub(crate) fn error(self, source: &Source, device: Device) -> Error {
        let name = source.arguments.get((self.argument as usize).wrapping_sub(1)).unwrap_or(&source.checked);
        let error = match source.draws && self.index < 0 {
            true => Error::bad_probability(!self.index),
            false => Error::bad_index(name, self.index, self.size as usize),
        };
        error.context(format_args!("{} on {device}", source.op))
    }
}

/// A device's records.
#[derive(Default)]
struct State {
    records: Option<Buffer>,
    sources: Vec<Source>,
    /// How many runs have been given a record.
    runs: u64,
    /// Each stream with such a run that no synchronisation has covered, and the number of the latest.
    unchecked: Vec<(Stream, u64)>,
    /// A stream with no work, for reading the records without waiting.
    idle: Option<Stream>,
}

// SAFETY: a stream is a handle that any thread may pass to the driver.
unsafe impl Send for State {}

impl State {
    fn note(&mut self, stream: Stream) {
        self.runs += 1;
        self.unchecked.retain(|entry| entry.0 != stream);
        self.unchecked.push((stream, self.runs));
    }
}

impl Device {
    fn faults(self) -> MutexGuard<'static, State> {
        static STATES: PerDevice<Mutex<State>> = PerDevice::new();
        STATES.get_or_init(self, Mutex::default).lock()
    }

    /// Calls `queue` with the address of the record of `source`, which is `op` and has named arguments or not.
    ///
    /// # Safety
    /// `stream` belongs to this device.
    pub(crate) unsafe fn with_fault_record(
        self,
        (op, is_named): (&str, bool),
        source: impl FnOnce() -> Source,
        stream: Stream,
        queue: impl FnOnce(*mut u8) -> Result<()>,
    ) -> Result<()> {
        let mut state = self.faults();
        let records = match &state.records {
            Some(records) => records.data(),
            None => {
                let records = Buffer::new(self, RECORDS * size_of::<Fault>())?;
                // SAFETY: the buffer is new, and the caller vouches for the stream. The wait is for other streams' sake.
                unsafe { self.memset(records.data(), 0, records.size(), stream).and_then(|()| self.wait(stream)) }?;
                state.records.insert(records).data()
            }
        };
        let known = state.sources.iter().position(|known| known.op == op && known.arguments.is_empty() != is_named);
        let position = known.unwrap_or_else(|| {
            match state.sources.len() + 1 {
                ..RECORDS => state.sources.push(source()),
                RECORDS => state.sources.push(Source {
                    op: "an earlier op",
                    arguments: Vec::new(),
                    checked: "index",
                    draws: false,
                }),
                _ => {}
            }
            state.sources.len() - 1
        });
        drop(state);
        let queued = queue(records.wrapping_add(position * size_of::<Fault>()));
        // Only now, or another thread's wait could count this run as covered.
        self.expect_faults(stream);
        queued
    }

    /// Says that work with a record has been queued on `stream`.
    pub(crate) fn expect_faults(self, stream: Stream) {
        self.faults().note(stream);
    }

    /// Undoes that, and says whether there was any.
    pub(crate) fn forget_faults(self, stream: Stream) -> bool {
        self.faults().unchecked.extract_if(.., |entry| entry.0 == stream).count() > 0
    }

    /// Calls `wait`, and then reports and clears any bad index that has been recorded.
    ///
    /// # Safety
    /// `waited` belongs to this device, and `wait` waits for all of its work. It is `None` for any other kind of wait.
    pub(crate) unsafe fn reporting_faults(
        self,
        waited: Option<Stream>,
        wait: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (covered, is_clean) = {
            let state = self.faults();
            (state.runs, state.unchecked.is_empty())
        };
        wait()?;
        if is_clean {
            return Ok(());
        }
        let state = &mut *self.faults();
        let Some(records) = state.records.as_ref().map(Buffer::data) else { return Ok(()) };
        let stream = match waited.or(state.idle) {
            Some(stream) => stream,
            None => *state.idle.insert(self.create_stream()?),
        };
        let mut faults = vec![Fault::default(); state.sources.len()];
        let bytes = size_of_val(&*faults);
        // SAFETY: the records hold a fault for each source, and any bytes are a valid one.
        unsafe { self.copy_unreported(Direction::DeviceToHost, faults.as_mut_ptr().cast(), records, bytes, stream) }?;
        state.unchecked.retain(|&(stream, latest)| Some(stream) != waited || latest > covered);
        let Some((fault, source)) = faults.iter().zip(&state.sources).find(|found| found.0.is_set()) else {
            return Ok(());
        };
        // SAFETY: as above.
        unsafe { self.memset(records, 0, bytes, stream).and_then(|()| self.wait(stream)) }?;
        Err(fault.error(source, self))
    }

    /// Hands what is unchecked on `stream`, which has finished and is about to go, to the default stream.
    pub(crate) fn inherit_faults(self, stream: Stream) {
        let mut state = self.faults();
        if let Some(position) = state.unchecked.iter().position(|entry| entry.0 == stream) {
            state.unchecked.swap_remove(position);
            state.note(Stream::DEFAULT);
        }
    }
}
