//! What the host keeps for each overload.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use gemcut::Result;
use gemcut::host::Op;
use gemcut_aten::{Overload, overloads};

use super::devices::{Place, TorchDevice};
use super::stats::Counts;

pub(super) const OFF: u8 = 0;
/// Off, and so is every op that PyTorch's kernel calls in turn.
pub(super) const EXCLUDED: u8 = 1;
/// On for the calls that the device's rules allow.
pub(super) const BY_DEFAULT: u8 = 2;
pub(super) const ALWAYS: u8 = 3;

pub(super) static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    // If this fails, so does each lookup of those ops, with a clear error.
    let _ = gemcut_aten::register_stream_ops();
    let entry = |(position, overload): (usize, &'static Overload)| Entry {
        // Gemcut's own device and the kernels behind `torch.ops.gemcut` have no kernel of PyTorch's to leave a call to.
        modes: [Place::Cpu, Place::Cuda, Place::Port, Place::Own]
            .map(|place| AtomicU8::new(if overload.is_aten && place != Place::Own { OFF } else { ALWAYS })),
        overload,
        position,
        ops: overload.ops.iter().map(|name| gemcut::host::op(name)).collect(),
        given_up: AtomicU64::new(0),
        counts: Counts::new(),
    };
    overloads().iter().enumerate().map(entry).collect()
});

#[repr(C)]
pub(super) struct Entry {
    /// In each [`Place`]. First, because the shim reads them to pass a call straight through.
    modes: [AtomicU8; 4],
    pub overload: &'static Overload,
    /// Among [`overloads`].
    pub position: usize,
    pub ops: Vec<Result<Op>>,
    /// A bit for each device on which planning failed in a way that would repeat.
    given_up: AtomicU64,
    pub counts: Counts,
}

impl Entry {
    pub(super) fn qualified_name(&self) -> String {
        format!("{}::{}", if self.overload.is_aten { "aten" } else { "_gemcut_kernels" }, self.overload.name)
    }

    pub(super) fn mode(&self, place: Place) -> u8 {
        self.modes[place as usize].load(Relaxed)
    }

    pub(super) fn set_mode(&self, place: Place, mode: u8) {
        self.modes[place as usize].store(mode, Relaxed);
        self.given_up.store(0, Relaxed);
    }

    /// Lasts until the mode is next set.
    pub(super) fn give_up_on(&self, on: TorchDevice) {
        self.given_up.fetch_or(device_bit(on), Relaxed);
    }

    pub(super) fn has_given_up_on(&self, on: TorchDevice) -> bool {
        on.place != Place::Own && self.given_up.load(Relaxed) & device_bit(on) != 0
    }
}

fn device_bit(on: TorchDevice) -> u64 {
    1 << on.position().min(63)
}
