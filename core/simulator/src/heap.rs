//! The live allocations, and where each really is in the host's memory.

use std::collections::BTreeMap;
use std::ops::Range;

use gemcut_runtime::{DeviceInfo, Error, ErrorKind, Result, host_memory};

/// Set in each address of a device with memory of its own. Linux maps nothing that high, so the host faults on it, and
/// the bit is below the top byte, which some processors ignore.
const DEVICE_BIT: usize = 1 << 54;

/// Whose memory an allocation is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    Device(usize),
    Pinned,
}

struct Allocation {
    owner: Owner,
    bytes: usize,
    /// The host's block, which has room for aligning.
    block: Range<usize>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `Heap::insert` allocated this block, and nothing else frees it.
        unsafe { host_memory::free(std::ptr::with_exposed_provenance_mut(self.block.start), self.block.len()) }
    }
}

pub(crate) struct Heap {
    shares_host_memory: bool,
    /// By the address that was handed out.
    live: BTreeMap<usize, Allocation>,
    /// The bytes in use on each device.
    used: Vec<usize>,
}

impl Heap {
    pub(crate) fn new(devices: usize, shares_host_memory: bool) -> Self {
        Self { shares_host_memory, live: BTreeMap::new(), used: vec![0; devices] }
    }

    pub(crate) fn used(&self, device: usize) -> usize {
        self.used[device]
    }

    pub(crate) fn alloc(&mut self, device: usize, info: &DeviceInfo, bytes: usize) -> Result<*mut u8> {
        let out_of_memory = |limit| {
            Err(Error::new(ErrorKind::OutOfMemory, format!("out of memory: {bytes} bytes is more than {limit}")))
        };
        let free = info.memory - self.used[device];
        if bytes > free {
            return out_of_memory(format!("the {free} that are free of the device's {}", info.memory));
        }
        if bytes > info.max_allocation {
            return out_of_memory(format!("the device's largest allocation of {}", info.max_allocation));
        }
        let data = self.insert(Owner::Device(device), bytes, info.alignment)?;
        self.used[device] += bytes;
        Ok(data)
    }

    pub(crate) fn alloc_pinned(&mut self, bytes: usize) -> Result<*mut u8> {
        self.insert(Owner::Pinned, bytes, 64)
    }

    fn insert(&mut self, owner: Owner, bytes: usize, alignment: usize) -> Result<*mut u8> {
        let size = bytes.saturating_add(alignment);
        let start = host_memory::alloc(size)?.expose_provenance();
        let bit = if owner == Owner::Pinned || self.shares_host_memory { 0 } else { DEVICE_BIT };
        let address = start.next_multiple_of(alignment) | bit;
        self.live.insert(address, Allocation { owner, bytes, block: start..start + size });
        Ok(std::ptr::with_exposed_provenance_mut(address))
    }

    /// Gives the host's addresses that are no longer valid.
    pub(crate) fn free(&mut self, owner: Owner, address: usize, bytes: usize) -> Result<Range<usize>> {
        let is_match = |allocation: &&Allocation| (allocation.owner, allocation.bytes) == (owner, bytes);
        let Some(block) = self.live.get(&address).filter(is_match).map(|allocation| allocation.block.clone()) else {
            return Err(Error::device(format!("there is no allocation of {bytes} bytes to free at {address:#x}")));
        };
        self.live.remove(&address);
        if let Owner::Device(device) = owner {
            self.used[device] -= bytes;
        }
        Ok(block)
    }

    /// The host's address for `bytes` at `address`, which must lie within one of `owner`'s allocations.
    pub(crate) fn translate(&self, owner: Owner, address: usize, bytes: usize) -> Result<usize> {
        if self.shares_host_memory || bytes == 0 {
            return Ok(address & !DEVICE_BIT);
        }
        match self.live.range(..=address).next_back() {
            Some((start, found)) if found.owner == owner && (address - start).saturating_add(bytes) <= found.bytes => {
                Ok(address & !DEVICE_BIT)
            }
            _ => {
                let kind = if owner == Owner::Pinned { "pinned memory" } else { "this device's memory" };
                Err(Error::device(format!("the {bytes} bytes at {address:#x} are not within an allocation of {kind}")))
            }
        }
    }
}

/// Fails if `address`, which the host is about to use, is a device's.
pub(crate) fn on_host(address: usize) -> Result<usize> {
    match address & DEVICE_BIT {
        0 => Ok(address),
        _ => Err(Error::device(format!("the host's side of the copy, at {address:#x}, is a device's memory"))),
    }
}
