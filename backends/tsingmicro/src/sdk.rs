//! What the vendor's SDK would replace: the driver, and the primitives under the prelude.

use gemcut_plugin::{DType, DeviceInfo, Driver, Simulator};

/// The simulator's compiler supplies its own. A real one needs at least `gc_shuffle_xor_word`.
pub(crate) const PRIMITIVES: &str = "";

pub(crate) fn driver() -> impl Driver {
    let mut device = DeviceInfo::new("Simulated Tsingmicro-style chip, 16 tiles", "tiles16");
    device.dtypes.retain(|dtype| ![DType::F64, DType::I64].contains(dtype));
    device.units = 16;
    device.warp_size = 16;
    device.shared_memory = 3 << 20;
    device.memory = 4 << 30;
    Simulator::new(vec![device])
}
