//! What the host keeps for each overload, and which device stands behind each of PyTorch's.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use gemcut::host::Op;
use gemcut::{Device, Error, Result};
use gemcut_ops::aten::{Overload, overloads, unchanged};
use parking_lot::{Mutex, RwLock};

pub(super) const OFF: u8 = 0;
pub(super) const FAST_ONLY: u8 = 1;
pub(super) const ALWAYS: u8 = 2;
/// A reason may quote shapes, of which there is no end.
const MAX_REASONS: usize = 16;

/// The kernels behind `torch.ops.gemcut`. They are always on, and have nothing to decline to.
static OWN: [Overload; 2] = [own("cdist"), own("cdist_backward")];

const fn own(name: &'static str) -> Overload {
    Overload { name, function: name, op: name, adapt: unchanged, is_fast: |_| true }
}

pub(super) static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    // If this fails, so does each lookup of the op, with a clear error.
    let _ = gemcut::extend::register_op(gemcut_ops::random::AtenNormal);
    let entry = |overload: &'static Overload, is_aten| Entry {
        mode: AtomicU8::new(if is_aten { OFF } else { ALWAYS }),
        overload,
        is_aten,
        op: gemcut::host::op(overload.op),
        broken: Default::default(),
        served: AtomicU64::new(0),
        declined: Mutex::default(),
    };
    overloads().map(|overload| entry(overload, true)).chain(OWN.iter().map(|overload| entry(overload, false))).collect()
});

#[repr(C)]
pub(super) struct Entry {
    /// First, because the shim reads it to pass a call straight through.
    mode: AtomicU8,
    pub overload: &'static Overload,
    pub is_aten: bool,
    pub op: Result<Op>,
    /// Why it cannot work at all on the CPU key, and on the GPU key: no driver, or no compiler.
    pub broken: [RwLock<Option<String>>; 2],
    served: AtomicU64,
    declined: Mutex<Vec<(String, u64)>>,
}

impl Entry {
    pub(super) fn qualified_name(&self) -> String {
        format!("{}::{}", if self.is_aten { "aten" } else { "_gemcut_kernels" }, self.overload.name)
    }

    pub(super) fn mode(&self) -> u8 {
        self.mode.load(Relaxed)
    }

    pub(super) fn set_mode(&self, mode: u8) {
        self.broken.iter().for_each(|reason| *reason.write() = None);
        self.mode.store(mode, Relaxed);
    }

    pub(super) fn count_served(&self) {
        self.served.fetch_add(1, Relaxed);
    }

    pub(super) fn count_declined(&self, reason: &str) {
        let mut reasons = self.declined.lock();
        let is_new = reasons.iter().all(|known| known.0 != reason);
        let reason = if is_new && reasons.len() >= MAX_REASONS { "other reasons" } else { reason };
        match reasons.iter_mut().find(|known| known.0 == reason) {
            Some(known) => known.1 += 1,
            None => reasons.push((reason.to_owned(), 1)),
        }
    }

    pub(super) fn counts(&self, reset: bool) -> (u64, BTreeMap<String, u64>) {
        let mut reasons = self.declined.lock();
        match reset {
            true => (self.served.swap(0, Relaxed), reasons.drain(..).collect()),
            false => (self.served.load(Relaxed), reasons.iter().cloned().collect()),
        }
    }
}

static IS_ROCM: AtomicBool = AtomicBool::new(false);
static CPU_ROUTE: RwLock<Option<Device>> = RwLock::new(None);

pub(super) fn set_rocm(is_rocm: bool) {
    IS_ROCM.store(is_rocm, Relaxed);
}

pub(super) fn set_cpu_route(device: Option<Device>) {
    *CPU_ROUTE.write() = device;
}

/// The device for PyTorch's GPU number `ordinal`, or with -1 for its CPU.
#[inline]
pub(super) fn device(ordinal: i64) -> Result<Device> {
    static DEVICES: [OnceLock<Result<Device>>; 129] = [const { OnceLock::new() }; 129];
    if let (-1, Some(routed)) = (ordinal, *CPU_ROUTE.read()) {
        return Ok(routed);
    }
    let slot =
        DEVICES.get((ordinal + 1) as usize).ok_or_else(|| Error::device(format!("there is no GPU {ordinal}")))?;
    slot.get_or_init(|| if ordinal < 0 { Device::cpu() } else { crate::gpu(IS_ROCM.load(Relaxed), ordinal) }).clone()
}
