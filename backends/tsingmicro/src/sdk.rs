//! What the vendor's SDK would replace: the driver, and the primitives under the prelude.

use gemcut_plugin::{DType, DeviceInfo, Direction, Driver, KernelHandle, Launch, Result, Simulator, Stream};

/// The simulator's compiler supplies its own. A real one needs at least `gc_shuffle_xor_word`.
pub(crate) const PRIMITIVES: &str = "";

pub(crate) fn driver() -> impl Driver {
    let mut device = DeviceInfo::new("Simulated Tsingmicro-style chip, 16 tiles", "tiles16");
    device.dtypes.retain(|dtype| ![DType::F64, DType::I64].contains(dtype));
    device.units = 16;
    device.warp_size = 16;
    device.shared_memory = 3 << 20;
    device.memory = 4 << 30;
    device.max_allocation = 256 << 20;
    device.max_param_bytes = 1024;
    OneStream(Simulator::with_own_memory(vec![device]))
}

/// A driver with none of the optional parts.
struct OneStream(Simulator);

// SAFETY: each method is the simulator's.
unsafe impl Driver for OneStream {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        self.0.devices()
    }

    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        self.0.alloc(device, bytes)
    }

    unsafe fn free(&self, device: usize, data: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.0.free(device, data, bytes) }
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
        unsafe { self.0.copy(device, direction, to, from, bytes, stream) }
    }

    unsafe fn synchronize(&self, device: usize, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.0.synchronize(device, stream) }
    }

    fn compiler(&self) -> Result<String> {
        self.0.compiler()
    }

    fn compile(&self, architecture: &str, source: &str) -> Result<Vec<u8>> {
        self.0.compile(architecture, source)
    }

    unsafe fn load(&self, device: usize, binary: &[u8], entry: &str) -> Result<KernelHandle> {
        // SAFETY: passed on from the caller.
        unsafe { self.0.load(device, binary, entry) }
    }

    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { self.0.launch(device, launch) }
    }
}
