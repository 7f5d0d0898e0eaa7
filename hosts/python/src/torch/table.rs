//! What the host keeps for each overload, and which device stands behind each of PyTorch's.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64};

use gemcut::host::Op;
use gemcut::{Device, Error, Result};
use gemcut_aten::{Overload, overloads};
use once_cell::race::OnceBox;

use crate::fork::without_fork;

pub(super) const OFF: u8 = 0;
/// Off, and so is every op that PyTorch's kernel calls in turn.
pub(super) const EXCLUDED: u8 = 1;
pub(super) const FAST_ONLY: u8 = 2;
pub(super) const ALWAYS: u8 = 3;
/// A reason may quote shapes, of which there is no end.
const MAX_REASONS: usize = 63;

pub(super) type Reason = Cow<'static, str>;

pub(super) static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    // If this fails, so does each lookup of those ops, with a clear error.
    let _ = gemcut_aten::register_stream_ops();
    let entry = |overload: &'static Overload| Entry {
        // The kernels behind `torch.ops.gemcut` are always on, and have nothing to decline to.
        modes: [(); 2].map(|()| AtomicU8::new(if overload.is_aten { OFF } else { ALWAYS })),
        overload,
        ops: overload.ops.iter().map(|name| gemcut::host::op(name)).collect(),
        given_up: AtomicU64::new(0),
        served: AtomicU64::new(0),
        declined: std::array::from_fn(|_| Default::default()),
    };
    overloads().iter().map(entry).collect()
});

#[repr(C)]
pub(super) struct Entry {
    /// On the CPU key and on the GPU key. First, because the shim reads them to pass a call straight through.
    modes: [AtomicU8; 2],
    pub overload: &'static Overload,
    pub ops: Vec<Result<Op>>,
    /// A bit for each device on which planning failed in a way that would repeat.
    given_up: AtomicU64,
    served: AtomicU64,
    /// Without a lock, which would be most of the cost of declining, and which a forked child might inherit.
    declined: [(OnceBox<Reason>, AtomicU64); MAX_REASONS + 1],
}

impl Entry {
    pub(super) fn qualified_name(&self) -> String {
        format!("{}::{}", if self.overload.is_aten { "aten" } else { "_gemcut_kernels" }, self.overload.name)
    }

    pub(super) fn mode(&self, on_gpu: bool) -> u8 {
        self.modes[usize::from(on_gpu)].load(Relaxed)
    }

    pub(super) fn set_mode(&self, on_gpu: bool, mode: u8) {
        self.modes[usize::from(on_gpu)].store(mode, Relaxed);
        self.given_up.store(0, Relaxed);
    }

    /// Lasts until the mode is next set.
    pub(super) fn give_up_on(&self, ordinal: i64) {
        self.given_up.fetch_or(device_bit(ordinal), Relaxed);
    }

    pub(super) fn has_given_up_on(&self, ordinal: i64) -> bool {
        self.given_up.load(Relaxed) & device_bit(ordinal) != 0
    }

    pub(super) fn count_served(&self) {
        self.served.fetch_add(1, Relaxed);
    }

    #[inline]
    pub(super) fn count_declined(&self, reason: Reason) {
        let claims = |slot: &&(OnceBox<Reason>, AtomicU64)| {
            let known = slot.0.get_or_init(|| Box::new(reason.clone()));
            // Most reasons are constants, whose text need not be read.
            std::ptr::eq::<str>(&**known, &*reason) || *known == reason
        };
        self.declined[..MAX_REASONS].iter().find(claims).unwrap_or(&self.declined[MAX_REASONS]).1.fetch_add(1, Relaxed);
    }

    pub(super) fn counts(&self, reset: bool) -> (u64, BTreeMap<&str, u64>) {
        let read = |count: &AtomicU64| if reset { count.swap(0, Relaxed) } else { count.load(Relaxed) };
        let reasons = self
            .declined
            .iter()
            .map(|(reason, count)| (reason.get().map_or("other reasons", |text| &**text), read(count)));
        (read(&self.served), reasons.filter(|reason| reason.1 > 0).collect())
    }
}

fn device_bit(ordinal: i64) -> u64 {
    1 << (ordinal + 1).min(63)
}

static IS_ROCM: AtomicBool = AtomicBool::new(false);
static CPU_ROUTE: AtomicPtr<Device> = AtomicPtr::new(std::ptr::null_mut());

pub(super) fn set_rocm(is_rocm: bool) {
    IS_ROCM.store(is_rocm, Relaxed);
}

pub(super) fn set_cpu_route(device: Option<Device>) {
    // A call may still be reading the old one, so these few bytes are never freed.
    CPU_ROUTE.store(device.map_or(std::ptr::null_mut(), |device| Box::into_raw(Box::new(device))), Release);
}

/// The device for PyTorch's GPU number `ordinal`, or with -1 for its CPU.
#[inline]
pub(super) fn device(ordinal: i64) -> Result<Device> {
    static DEVICES: [OnceBox<Result<Device>>; 129] = [const { OnceBox::new() }; 129];
    // SAFETY: the pointer is null or a leaked box.
    if let (-1, Some(routed)) = (ordinal, unsafe { CPU_ROUTE.load(Acquire).as_ref() }) {
        return Ok(*routed);
    }
    let slot =
        DEVICES.get((ordinal + 1) as usize).ok_or_else(|| Error::device(format!("there is no GPU {ordinal}")))?;
    let backend = if IS_ROCM.load(Relaxed) { "amd" } else { "nvidia" };
    let find = || if ordinal < 0 { Device::cpu() } else { Device::named(&format!("{backend}:{ordinal}")) };
    slot.get_or_init(|| Box::new(without_fork(find))).clone()
}
