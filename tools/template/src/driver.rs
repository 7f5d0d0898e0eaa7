//! The driver. Each method calls Gemcut's simulator for now; replace those calls with your SDK's.
//!
//! This is the least that a device with memory of its own needs. As on hardware, the host faults if it touches that
//! memory, and work may not run until something waits for it.

use gemcut_plugin::{DeviceInfo, Direction, Driver, KernelHandle, Launch, Result, Simulator, Stream};

pub struct Sdk {
    simulator: Simulator,
}

impl Sdk {
    /// This runs when the plugin loads, so it must not touch the hardware. Start your SDK in `devices`.
    pub fn new() -> Self {
        Self { simulator: Simulator::with_own_memory(vec![describe()]) }
    }
}

fn describe() -> DeviceInfo {
    // FILL IN: your chip's name, the architecture that your compiler targets, and its limits.
    let mut device = DeviceInfo::new("Simulated __name__ device", "__name__1");
    device.memory = 2 << 30;
    device.units = 8;
    device.warp_size = 32;
    device.max_threads = 1024;
    device.shared_memory = 48 << 10;
    device.alignment = 256;
    device.runs_portable_kernels = true;
    // FILL IN: remove from `device.dtypes` what your chip lacks, and clear this flag for real hardware.
    device.simulated = true;
    device
}

// SAFETY: each method does to memory what `Driver` says that it does.
unsafe impl Driver for Sdk {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        // FILL IN: start your SDK, and describe each device that it finds.
        Ok(vec![describe()])
    }

    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        // FILL IN: allocate device memory, aligned as `describe` says.
        self.simulator.alloc(device, bytes)
    }

    unsafe fn free(&self, device: usize, data: *mut u8, bytes: usize) -> Result<()> {
        // FILL IN: free it.
        unsafe { self.simulator.free(device, data, bytes) }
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
        // FILL IN: copy in stream order, and return only when you no longer need the host's memory.
        unsafe { self.simulator.copy(device, direction, to, from, bytes, stream) }
    }

    unsafe fn synchronize(&self, device: usize, stream: Stream) -> Result<()> {
        // FILL IN: wait for the stream. A null one is the default stream.
        unsafe { self.simulator.synchronize(device, stream) }
    }

    fn compiler(&self) -> Result<String> {
        // FILL IN: your compiler's name, version and options. Cached binaries are keyed on this.
        self.simulator.compiler()
    }

    fn compile(&self, architecture: &str, source: &str) -> Result<Vec<u8>> {
        // FILL IN: compile one file of C++17 with CUDA's keywords and no includes.
        self.simulator.compile(architecture, source)
    }

    unsafe fn load(&self, device: usize, binary: &[u8], entry: &str) -> Result<KernelHandle> {
        // FILL IN: load the binary, and find the function called `entry`.
        unsafe { self.simulator.load(device, binary, entry) }
    }

    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        // FILL IN: queue `launch.blocks` blocks of `launch.threads` threads, with `launch.params` as the one argument.
        unsafe { self.simulator.launch(device, launch) }
    }

    // Optional, for speed: `streams`, `alloc_pinned` and `free_pinned`, `copy_async`, `copy_peer`, `memset` and
    // `free_memory`. Without them the device has one stream, and Gemcut makes do with `copy`.
}
