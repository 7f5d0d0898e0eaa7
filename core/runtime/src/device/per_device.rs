//! What a higher layer keeps for each device, such as its plans. Every call reads this, so it takes no lock.

use std::sync::OnceLock;

use crate::device::handle::Device;

const BUCKETS: usize = usize::BITS as usize;

/// Bucket `b` holds 2^b values, so none moves as devices are added.
pub(crate) struct PerDevice<T>([OnceLock<Box<[OnceLock<T>]>>; BUCKETS]);

impl<T> PerDevice<T> {
    pub(crate) const fn new() -> Self {
        Self([const { OnceLock::new() }; BUCKETS])
    }

    #[inline]
    pub(crate) fn get_or_init(&self, device: Device, init: impl FnOnce() -> T) -> &T {
        let number = device.0.id + 1;
        let bucket = number.ilog2();
        let slots = self.0[bucket as usize].get_or_init(|| (0..1_usize << bucket).map(|_| OnceLock::new()).collect());
        slots[number - (1 << bucket)].get_or_init(init)
    }
}
