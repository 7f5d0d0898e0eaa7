//! The least that a chip with memory of its own needs. FILL IN: each method calls the simulator where an SDK's call would be.

use std::sync::LazyLock;

use gemcut_plugin::{DType, DeviceInfo, Direction, Driver, Result, Simulator, Stream};

pub(crate) static SIMULATOR: LazyLock<Simulator> = LazyLock::new(|| Simulator::with_own_memory(vec![describe()]));

fn describe() -> DeviceInfo {
    // FILL IN: the chip's name and limits. Clear `simulated` for hardware.
    let mut device = DeviceInfo::new("Simulated tsingmicro chip, 16 tiles", "tiles16");
    device.dtypes.retain(|&dtype| dtype != DType::F64);
    device.units = 16;
    device.memory = 4 << 30;
    device.max_allocation = 256 << 20;
    device.simulated = true;
    device
}

pub(crate) struct Sdk;

// SAFETY: each method is the simulator's.
unsafe impl Driver for Sdk {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        Ok(vec![describe()])
    }

    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        SIMULATOR.alloc(device, bytes)
    }

    unsafe fn free(&self, device: usize, data: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { SIMULATOR.free(device, data, bytes) }
    }

    unsafe fn copy(
        &self,
        device: usize,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { SIMULATOR.copy(device, direction, to, from, bytes, stream) }
    }

    unsafe fn synchronize(&self, device: usize, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { SIMULATOR.synchronize(device, stream) }
    }
}
