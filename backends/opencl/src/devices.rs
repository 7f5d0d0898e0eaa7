//! Finds the devices, and opens each when it is first used.

use std::ptr::{null, null_mut};
use std::sync::{LazyLock, OnceLock};

use cl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES, create_command_queue_with_properties};
use cl3::device::*;
use cl3::error_codes::*;
use cl3::platform::{CL_PLATFORM_VERSION, get_platform_ids, get_platform_info};
use cl3::types::{cl_command_queue, cl_context, cl_device_id, cl_int};
use gemcut_plugin::{DType, DeviceInfo, Error, ErrorKind, Result, Stream};

use crate::compiler::{self, CPU, GPU, POCL, WARP};

const CL_DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;

pub(crate) struct Device {
    pub id: cl_device_id,
    pub info: DeviceInfo,
    /// Whether a program may ask for correctly rounded quotients and roots.
    pub rounds_correctly: bool,
    opened: OnceLock<Result<Opened>>,
}

pub(crate) struct Opened {
    pub context: cl_context,
    queue: cl_command_queue,
}

// SAFETY: OpenCL lets any thread use a device, a context and a queue.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

pub(crate) fn failure(code: cl_int) -> Error {
    let is_full = matches!(code, CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY);
    Error::new(if is_full { ErrorKind::OutOfMemory } else { ErrorKind::Device }, error_text(code))
}

pub(crate) fn all() -> Result<&'static [Device]> {
    static ALL: LazyLock<Result<Vec<Device>>> = LazyLock::new(find);
    ALL.as_deref().map_err(Error::clone)
}

pub(crate) fn open(ordinal: usize) -> Result<&'static Opened> {
    let device = &all()?[ordinal];
    let open = || {
        let context = cl3::context::create_context(&[device.id], null(), None, null_mut()).map_err(failure)?;
        Ok(Opened { context, queue: new_queue(context, device.id)? })
    };
    device.opened.get_or_init(open).as_ref().map_err(Error::clone)
}

pub(crate) fn new_queue(context: cl_context, device: cl_device_id) -> Result<cl_command_queue> {
    let properties = [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE, 0];
    // SAFETY: the context has the device, and the list ends with 0.
    unsafe { create_command_queue_with_properties(context, device, properties.as_ptr()) }.map_err(failure)
}

pub(crate) fn queue(ordinal: usize, stream: Stream) -> Result<cl_command_queue> {
    if stream == Stream::DEFAULT { open(ordinal).map(|opened| opened.queue) } else { Ok(stream.0) }
}

fn find() -> Result<Vec<Device>> {
    const RUNTIMES: &str = "install your GPU's, or for the CPU, conda-forge's pocl-cpu";
    const METHOD: &str = "POCL_WORK_GROUP_METHOD";
    // First, since loading a runtime is slow, and of no use without a compiler.
    compiler::identity()
        .map_err(|_| Error::device(format!("it needs its compiler, and an OpenCL runtime: {RUNTIMES}")))?;
    let platforms = get_platform_ids().map_err(|code| match code {
        DLOPEN_RUNTIME_LOAD_FAILED => Error::device(format!(
            "libOpenCL.so.1 was not found, or named in OPENCL_DYLIB_PATH; it comes with a runtime: {RUNTIMES}"
        )),
        code => Error::device(format!("there is no OpenCL runtime ({}); {RUNTIMES}", error_text(code))),
    })?;
    let is_pocl = |&platform: &_| {
        get_platform_info(platform, CL_PLATFORM_VERSION).is_ok_and(|version| String::from(version).contains("PoCL"))
    };
    if platforms.iter().any(is_pocl) && std::env::var_os(METHOD).is_none_or(|method| method != "cbs") {
        // Its default method miscompiles barriers in loops and branches (pocl#1167, #1977), and only this chooses another.
        // SAFETY: PoCL has no threads yet. Before glibc 2.41, a host's thread that is in `getenv` now can race with this;
        // such a host sets the variable itself, as the docs say.
        unsafe { std::env::set_var(METHOD, "cbs") };
    }
    let ids =
        platforms.into_iter().flat_map(|platform| get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let mut devices: Vec<_> = ids.filter_map(describe).collect();
    devices.sort_by_key(|device| device.info.is_cpu);
    match devices.is_empty() {
        true => Err(Error::device(format!("no OpenCL runtime has SPIR-V and shared virtual memory; {RUNTIMES}"))),
        false => Ok(devices),
    }
}

/// Unless the kernels cannot run on it.
fn describe(id: cl_device_id) -> Option<Device> {
    let data = |name| get_device_data(id, name).unwrap_or_default();
    let text = |name| String::from_utf8_lossy(&data(name)).trim_matches(['\0', ' ']).to_owned();
    let number = |name| data(name).iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte));
    let has = |name, bit: u64| number(name) as u64 & bit != 0;
    let is_able = text(CL_DEVICE_IL_VERSION).contains("SPIR-V")
        && has(CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER)
        && number(CL_DEVICE_ADDRESS_BITS) == 64;
    let is_cpu = has(CL_DEVICE_TYPE, CL_DEVICE_TYPE_CPU);
    let is_pocl = text(CL_DEVICE_VERSION).contains("PoCL");
    let architecture = match (is_cpu, is_pocl) {
        (true, true) => POCL,
        (true, false) => CPU,
        (false, _) => GPU,
    };
    let mut info = DeviceInfo::new(text(CL_DEVICE_NAME), architecture);
    info.dtypes.retain(|&dtype| dtype != DType::F64 || number(CL_DEVICE_DOUBLE_FP_CONFIG) != 0);
    let has_warps = data(CL_DEVICE_SUB_GROUP_SIZES_INTEL).as_chunks().0.contains(&WARP.to_ne_bytes());
    info.warp_size = if has_warps && !is_pocl { WARP } else { 1 };
    info.units = number(CL_DEVICE_MAX_COMPUTE_UNITS);
    info.memory = number(CL_DEVICE_GLOBAL_MEM_SIZE);
    info.max_allocation = number(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    info.max_threads = number(CL_DEVICE_MAX_WORK_GROUP_SIZE).min(1024);
    info.max_blocks = u32::MAX as usize / 1024;
    info.shared_memory = number(CL_DEVICE_LOCAL_MEM_SIZE);
    info.max_param_bytes = number(CL_DEVICE_MAX_PARAMETER_SIZE).min(4096);
    info.alignment = 128;
    (info.runs_portable_kernels, info.is_cpu) = (true, is_cpu);
    let rounds_correctly = has(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
    is_able.then(|| Device { id, info, rounds_correctly, opened: OnceLock::new() })
}
