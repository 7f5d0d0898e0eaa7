//! Times work on a device with its own events.

use gemcut::host::{Buffer, Stream};
use gemcut::{Device, Result};
use gemcut_runtime::Direction;

const FLUSH_BYTES: usize = 256 << 20;
const SECONDS: f64 = 0.25;
const TRIAL_RUNS: usize = 2;
const MIN_RUNS: usize = 5;
const MAX_RUNS: usize = 50;

pub(crate) struct Timer {
    pub device: Device,
    /// It stops at this much measured time, between the fewest and the most runs.
    seconds: f64,
    /// Copied before each run on an accelerator, which empties its cache and hides the time to launch.
    flush: Option<Buffer>,
}

/// Queues a copy of the first half of `buffer` to the second.
pub(super) fn copy_half(buffer: &Buffer) -> Result<()> {
    let (device, half) = (buffer.device(), buffer.size() / 2);
    // SAFETY: the halves are within the buffer and apart, and nothing reads their values.
    unsafe {
        device.driver().copy(
            device.ordinal(),
            Direction::WithinDevice,
            buffer.data().add(half),
            buffer.data(),
            half,
            Stream::DEFAULT,
        )
    }
}

impl Timer {
    pub(super) fn new(device: Device) -> Result<Self> {
        let flush =
            || Buffer::new(device, FLUSH_BYTES.min(device.info().memory / 16).min(device.info().max_allocation));
        let is_accelerator = !(device.info().shares_host_memory || device.info().is_cpu || device.info().simulated);
        Ok(Self { device, seconds: SECONDS, flush: is_accelerator.then(flush).transpose()? })
    }

    /// For many candidates.
    pub(crate) fn brief(device: Device) -> Result<Self> {
        Ok(Self { seconds: SECONDS / 25.0, ..Self::new(device)? })
    }

    /// The median seconds of `work`, after one run that is not counted.
    pub(crate) fn median(&self, work: impl Fn() -> Result<()>) -> Result<f64> {
        self.median_unless_over(f64::INFINITY, work)
    }

    /// As `median`, but it stops early if each of the first runs takes more than `hopeless` seconds.
    pub(crate) fn median_unless_over(&self, hopeless: f64, work: impl Fn() -> Result<()>) -> Result<f64> {
        let (driver, ordinal) = (self.device.driver(), self.device.ordinal());
        let mut times = Vec::new();
        work()?;
        while times.len() < MIN_RUNS || (times.len() < MAX_RUNS && times.iter().sum::<f64>() < self.seconds) {
            self.flush.as_ref().map_or(Ok(()), copy_half)?;
            // SAFETY: every device has the default stream, and each event is used once.
            times.push(unsafe {
                let start = driver.record(ordinal, Stream::DEFAULT)?;
                // Reading the events releases them, so it comes before any failure of the work.
                let outcome = work();
                outcome
                    .and(driver.record(ordinal, Stream::DEFAULT).and_then(|end| driver.elapsed(ordinal, start, end)))?
            });
            if times.len() == TRIAL_RUNS && times.iter().all(|&seconds| seconds > hopeless) {
                break;
            }
        }
        times.sort_by(f64::total_cmp);
        Ok(times[times.len() / 2])
    }
}
