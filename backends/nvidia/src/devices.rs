//! What the driver says of each GPU.

use std::ffi::{CStr, c_int};

use gemcut_runtime::{DeviceInfo, Result};

use crate::context::{self, Gpu};
use crate::cuda::{self, api, check};

/// The dispatch key of its memory, and `kDLCUDA`.
pub(crate) const MEMORY_KIND: (&str, i32) = ("CUDA", 2);

pub(crate) fn all() -> Result<Vec<DeviceInfo>> {
    context::start()?.iter().map(describe_device).collect()
}

fn describe_device(gpu: &Gpu) -> Result<DeviceInfo> {
    let api = api()?;
    let number = |attribute| {
        let mut value = 0;
        // SAFETY: the pointer is valid.
        check(unsafe { (api.cuDeviceGetAttribute)(&mut value, attribute, gpu.handle) }).map(|()| value as usize)
    };
    let (mut name, mut memory) = ([0u8; 256], 0);
    // SAFETY: the pointers are valid, and the name's buffer is as large as the call is told.
    unsafe {
        check((api.cuDeviceGetName)(name.as_mut_ptr().cast(), name.len() as c_int - 1, gpu.handle))?;
        check((api.cuDeviceTotalMem_v2)(&mut memory, gpu.handle))?;
    }
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
    let major = number(cuda::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = number(cuda::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let mut info = DeviceInfo::new(name, format!("sm_{major}{minor}"));
    info.memory = memory;
    info.units = number(cuda::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    info.warp_size = number(cuda::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
    info.max_threads = number(cuda::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
    info.max_blocks = number(cuda::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?;
    info.shared_memory = number(cuda::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
    info.dynamic_shared_memory = number(cuda::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    info.resident_threads = number(cuda::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
    (info.runs_portable_kernels, info.can_trap, info.alignment) = (true, true, 256);
    (info.dispatch_key, info.dlpack_type) = (Some(MEMORY_KIND.0.into()), Some(MEMORY_KIND.1));
    Ok(info)
}
