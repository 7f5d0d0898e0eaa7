//! Which device stands behind each of PyTorch's, and what it serves by default.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use gemcut::{Device, Error, Result};
use gemcut_aten::Defaults;
use once_cell::race::OnceBox;

use crate::fork::without_fork;

/// PyTorch numbers its GPUs from 0, and the shim gives its CPU this number.
pub(super) const CPU: i64 = -1;
const MAX_DEVICES: usize = 129;

static IS_ROCM: AtomicBool = AtomicBool::new(false);
static CPU_ROUTE: AtomicPtr<Device> = AtomicPtr::new(null_mut());

pub(super) fn set_rocm(is_rocm: bool) {
    IS_ROCM.store(is_rocm, Relaxed);
}

pub(super) fn set_cpu_route(device: Option<Device>) {
    // A call may still be reading the old one, so these few bytes are never freed.
    CPU_ROUTE.store(device.map_or(null_mut(), |device| Box::into_raw(Box::new(device))), Release);
}

/// The device that runs the calls on PyTorch's device `ordinal`.
#[inline]
pub(super) fn device(ordinal: i64) -> Result<Device> {
    // SAFETY: the pointer is null or a leaked box.
    match unsafe { CPU_ROUTE.load(Acquire).as_ref() } {
        Some(routed) if ordinal == CPU => Ok(*routed),
        _ => unrouted(ordinal),
    }
}

#[inline]
fn unrouted(ordinal: i64) -> Result<Device> {
    static DEVICES: [OnceBox<Result<Device>>; MAX_DEVICES] = [const { OnceBox::new() }; MAX_DEVICES];
    let slot =
        DEVICES.get((ordinal + 1) as usize).ok_or_else(|| Error::device(format!("there is no GPU {ordinal}")))?;
    let backend = if IS_ROCM.load(Relaxed) { "amd" } else { "nvidia" };
    let find = || if ordinal == CPU { Device::cpu() } else { Device::named(&format!("{backend}:{ordinal}")) };
    slot.get_or_init(|| Box::new(without_fork(find))).clone()
}

/// The rules of PyTorch's device `ordinal`. They are read again only after the registry has changed.
#[inline]
pub(super) fn defaults(ordinal: i64) -> Result<&'static Defaults> {
    static DEFAULTS: [AtomicPtr<Defaults>; MAX_DEVICES] = [const { AtomicPtr::new(null_mut()) }; MAX_DEVICES];
    let position = (ordinal + 1) as usize;
    // SAFETY: the pointer is null or a leaked box.
    let known = DEFAULTS.get(position).and_then(|slot| unsafe { slot.load(Acquire).as_ref() });
    if let Some(defaults) = known.filter(|defaults| defaults.is_current()) {
        return Ok(defaults);
    }
    let device = unrouted(ordinal)?;
    // Calls and counts may still refer to the old ones, so they are never freed.
    let defaults: &Defaults = Box::leak(Box::new(without_fork(|| Defaults::of(device))?));
    DEFAULTS[position].store(std::ptr::from_ref(defaults).cast_mut(), Release);
    Ok(defaults)
}
