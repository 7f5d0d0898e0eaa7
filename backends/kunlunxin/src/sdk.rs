//! What the vendor's SDK would replace: the driver, and the primitives under the prelude.

use gemcut_plugin::{DType, DeviceInfo, Driver, Simulator};

/// The simulator's compiler supplies its own. A real one with warps needs `gc_shuffle_xor_word`.
pub(crate) const PRIMITIVES: &str = "";

/// Two devices, with every optional part of a driver: streams, events, pinned memory and copies between them.
pub(crate) fn driver() -> impl Driver {
    let mut device = DeviceInfo::new("Simulated Kunlunxin-style XPU, 12 clusters of 64 cores", "xpu");
    device.dtypes.retain(|dtype| ![DType::F64, DType::I64].contains(dtype));
    device.units = 12;
    device.warp_size = 64;
    device.shared_memory = 256 << 10;
    device.memory = 4 << 30;
    device.alignment = 64;
    device.max_param_bytes = 1024;
    Simulator::with_own_memory(vec![device; 2])
}
