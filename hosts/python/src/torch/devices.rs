//! Which device stands behind each of PyTorch's, and what it serves by default.

use std::fmt;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use gemcut::{Device, Error, Result};
use gemcut_aten::Defaults;
use once_cell::race::OnceBox;

use super::own_device::OwnDevice;
use crate::fork::without_fork;

/// A kind of PyTorch device, as in `shim/wire.h`.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Cpu,
    Cuda,
    /// A vendor's own port of PyTorch.
    Port,
    /// What `gemcut.device()` gives.
    Own,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct TorchDevice {
    pub place: Place,
    pub index: u8,
}

/// PyTorch's index is an `i8`.
const INDICES: usize = 128;
/// Those that have kernels of PyTorch's.
const SHARED_PLACES: usize = Place::Own as usize;

/// For each place, its dispatch key and the DLPack type of its memory, if that is needed to tell backends apart.
static KEYS: [OnceBox<(String, Option<i32>)>; SHARED_PLACES] = [const { OnceBox::new() }; SHARED_PLACES];
static CPU_ROUTE: AtomicPtr<Device> = AtomicPtr::new(null_mut());

pub(super) fn set_key(place: Place, key: &str, dlpack_type: Option<i32>) {
    KEYS[place as usize].get_or_init(|| Box::new((key.into(), dlpack_type)));
}

pub(super) fn set_cpu_route(device: Option<Device>) {
    // A call may still be reading the old one, so these few bytes are never freed.
    CPU_ROUTE.store(device.map_or(null_mut(), |device| Box::into_raw(Box::new(device))), Release);
}

impl TorchDevice {
    pub(super) const CPU: Self = Self { place: Place::Cpu, index: 0 };

    /// Among those of the shared places.
    pub(super) fn position(self) -> usize {
        usize::from(self.index) * SHARED_PLACES + self.place as usize
    }

    /// The device that runs its calls.
    #[inline]
    pub(super) fn device(self) -> Result<Device> {
        // SAFETY: the pointer is null or a leaked box.
        match (self.place, unsafe { CPU_ROUTE.load(Acquire).as_ref() }) {
            (Place::Own, _) => OwnDevice::at(self.index.into()).map(|own| own.device),
            (Place::Cpu, Some(routed)) => Ok(*routed),
            _ => self.unrouted(),
        }
    }

    #[inline]
    pub(super) fn unrouted(self) -> Result<Device> {
        static DEVICES: [OnceBox<Result<Device>>; SHARED_PLACES * INDICES] = [const { OnceBox::new() }; _];
        let find = || match (self.place, KEYS[self.place as usize].get()) {
            (Place::Cpu, _) => Device::cpu(),
            (_, Some((key, dlpack_type))) => Device::sharing(key, *dlpack_type, self.index.into()),
            (_, None) => Err(Error::unsupported("no backend shares this device's memory")),
        };
        DEVICES[self.position()].get_or_init(|| Box::new(without_fork(find))).clone()
    }

    /// Its rules, in a shared place. They are read again only after the registry has changed.
    #[inline]
    pub(super) fn defaults(self) -> Result<&'static Defaults> {
        static DEFAULTS: [AtomicPtr<Defaults>; SHARED_PLACES * INDICES] = [const { AtomicPtr::new(null_mut()) }; _];
        let slot = &DEFAULTS[self.position()];
        // SAFETY: the pointer is null or a leaked box.
        if let Some(defaults) = unsafe { slot.load(Acquire).as_ref() }.filter(|defaults| defaults.is_current()) {
            return Ok(defaults);
        }
        let device = self.unrouted()?;
        // Calls and counts may still refer to the old ones, so they are never freed.
        let defaults: &Defaults = Box::leak(Box::new(without_fork(|| Defaults::of(device))?));
        slot.store(std::ptr::from_ref(defaults).cast_mut(), Release);
        Ok(defaults)
    }
}

impl fmt::Display for TorchDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match KEYS.get(self.place as usize).and_then(OnceBox::get) {
            Some((key, _)) => write!(f, "{}:{}", key.to_lowercase(), self.index),
            None => f.write_str("cpu"),
        }
    }
}
