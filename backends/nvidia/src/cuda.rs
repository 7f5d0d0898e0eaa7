//! The part of the CUDA driver API that we use. A test checks all of it against `cuda.h`.
#![allow(missing_docs)]

use std::ffi::{CStr, c_char, c_int, c_uchar, c_uint, c_ulonglong, c_void};
use std::ptr::null;
use std::sync::LazyLock;

use gemcut_runtime::library::Library;
use gemcut_runtime::{Error, ErrorKind, Result};

/// A context, stream, event, graph, library, kernel or function.
pub type Handle = *mut c_void;

gemcut_runtime::function_table! {
    pub struct Api {
        fn cuInit(c_uint) -> c_int;
        fn cuDriverGetVersion(*mut c_int) -> c_int;
        fn cuGetErrorName(c_int, *mut *const c_char) -> c_int;
        fn cuGetErrorString(c_int, *mut *const c_char) -> c_int;
        fn cuDeviceGetCount(*mut c_int) -> c_int;
        fn cuDeviceGet(*mut c_int, c_int) -> c_int;
        fn cuDeviceGetName(*mut c_char, c_int, c_int) -> c_int;
        fn cuDeviceGetAttribute(*mut c_int, c_int, c_int) -> c_int;
        fn cuDeviceTotalMem_v2(*mut usize, c_int) -> c_int;
        fn cuDevicePrimaryCtxRetain(*mut Handle, c_int) -> c_int;
        fn cuCtxGetCurrent(*mut Handle) -> c_int;
        fn cuCtxSetCurrent(Handle) -> c_int;
        fn cuCtxGetDevice(*mut c_int) -> c_int;
        fn cuCtxPushCurrent_v2(Handle) -> c_int;
        fn cuCtxPopCurrent_v2(*mut Handle) -> c_int;
        fn cuCtxEnablePeerAccess(Handle, c_uint) -> c_int;
        fn cuThreadExchangeStreamCaptureMode(*mut c_int) -> c_int;
        fn cuMemAlloc_v2(*mut c_ulonglong, usize) -> c_int;
        fn cuMemFree_v2(c_ulonglong) -> c_int;
        fn cuMemcpyAsync(c_ulonglong, c_ulonglong, usize, Handle) -> c_int;
        fn cuMemcpyPeerAsync(c_ulonglong, Handle, c_ulonglong, Handle, usize, Handle) -> c_int;
        fn cuMemsetD8Async(c_ulonglong, c_uchar, usize, Handle) -> c_int;
        fn cuMemHostAlloc(*mut *mut c_void, usize, c_uint) -> c_int;
        fn cuMemFreeHost(*mut c_void) -> c_int;
        fn cuMemGetInfo_v2(*mut usize, *mut usize) -> c_int;
        fn cuStreamCreate(*mut Handle, c_uint) -> c_int;
        fn cuStreamDestroy_v2(Handle) -> c_int;
        fn cuStreamQuery(Handle) -> c_int;
        fn cuStreamWaitEvent(Handle, Handle, c_uint) -> c_int;
        fn cuStreamSynchronize(Handle) -> c_int;
        fn cuStreamIsCapturing(Handle, *mut c_int) -> c_int;
        fn cuStreamBeginCapture_v2(Handle, c_int) -> c_int;
        fn cuStreamEndCapture(Handle, *mut Handle) -> c_int;
        fn cuGraphInstantiateWithFlags(*mut Handle, Handle, c_ulonglong) -> c_int;
        fn cuGraphLaunch(Handle, Handle) -> c_int;
        fn cuGraphExecDestroy(Handle) -> c_int;
        fn cuGraphDestroy(Handle) -> c_int;
        fn cuEventCreate(*mut Handle, c_uint) -> c_int;
        fn cuEventRecord(Handle, Handle) -> c_int;
        fn cuEventQuery(Handle) -> c_int;
        fn cuEventSynchronize(Handle) -> c_int;
        fn cuEventElapsedTime(*mut f32, Handle, Handle) -> c_int;
        fn cuEventDestroy_v2(Handle) -> c_int;
        fn cuLibraryLoadData(*mut Handle, *const c_void, *mut c_int, *mut *mut c_void, c_uint, *mut c_int, *mut *mut c_void, c_uint) -> c_int;
        fn cuLibraryGetKernel(*mut Handle, Handle, *const c_char) -> c_int;
        fn cuKernelGetFunction(*mut Handle, Handle) -> c_int;
        fn cuKernelSetAttribute(c_int, c_int, Handle, c_int) -> c_int;
        fn cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void) -> c_int;
    }
}

macro_rules! constants {
    ($($name:ident = $value:literal;)*) => {
        $(pub const $name: c_int = $value;)*
        /// Each constant's value, and its name in C.
        pub const CONSTANTS: &[(c_int, &str)] = &[$(($value, stringify!($name))),*];
    };
}

constants! {
    CUDA_ERROR_OUT_OF_MEMORY = 2;
    CUDA_ERROR_STUB_LIBRARY = 34;
    CUDA_ERROR_ECC_UNCORRECTABLE = 214;
    CUDA_ERROR_NVLINK_UNCORRECTABLE = 220;
    CUDA_ERROR_NOT_READY = 600;
    CUDA_ERROR_ILLEGAL_ADDRESS = 700;
    CUDA_ERROR_LAUNCH_TIMEOUT = 702;
    CUDA_ERROR_ASSERT = 710;
    CUDA_ERROR_HARDWARE_STACK_ERROR = 714;
    CUDA_ERROR_LAUNCH_FAILED = 719;
    CUDA_ERROR_EXTERNAL_DEVICE = 911;
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1;
    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X = 5;
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK = 8;
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97;
    CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10;
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16;
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76;
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8;
    CU_STREAM_CAPTURE_MODE_RELAXED = 2;
    CU_STREAM_CAPTURE_STATUS_NONE = 0;
    CU_STREAM_NON_BLOCKING = 1;
    CU_EVENT_DISABLE_TIMING = 2;
    CU_MEMHOSTALLOC_PORTABLE = 1;
}

static API: LazyLock<Result<Api>> = LazyLock::new(|| {
    // The name with no version is for linking, and is often the toolkit's stub.
    // SAFETY: NVIDIA's driver is trusted.
    let library = unsafe { Library::open("libcuda.so.1") }.map_err(|_| {
        Error::device("libcuda.so.1 was not found; on a machine with an NVIDIA GPU, install its driver")
    })?;
    // SAFETY: a test checks the table against the header.
    unsafe { Api::load(library, str::to_owned) }
        .map_err(|error| error.context("the NVIDIA driver is older than CUDA 12; upgrade it to release 525 or later"))
});

#[inline]
pub(crate) fn api() -> Result<&'static Api> {
    API.as_ref().map_err(Error::clone)
}

#[inline]
pub(crate) fn check(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(describe(status)) }
}

#[cold]
fn describe(status: c_int) -> Error {
    if status == CUDA_ERROR_STUB_LIBRARY {
        return Error::device("libcuda.so.1 is the toolkit's stub; take its `stubs` folder out of LD_LIBRARY_PATH");
    }
    let ask = |function: unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int| {
        let mut text = null();
        // SAFETY: the pointer is valid, and on success the driver points it at a static string.
        unsafe { (function(status, &mut text) == 0).then(|| CStr::from_ptr(text).to_string_lossy()) }
    };
    let message =
        api().ok().and_then(|api| Some(format!("{} ({})", ask(api.cuGetErrorString)?, ask(api.cuGetErrorName)?)));
    let kind = match status {
        CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        // These are sticky: every later call in the context fails too. The range holds a kernel's exceptions.
        CUDA_ERROR_ECC_UNCORRECTABLE
        | CUDA_ERROR_NVLINK_UNCORRECTABLE
        | CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_LAUNCH_TIMEOUT
        | CUDA_ERROR_ASSERT
        | CUDA_ERROR_HARDWARE_STACK_ERROR..=CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_EXTERNAL_DEVICE => ErrorKind::DeviceLost,
        _ => ErrorKind::Device,
    };
    Error::new(kind, message.unwrap_or_else(|| format!("CUDA error {status}")))
}

/// The newest CUDA that the driver supports, as in 12040.
pub(crate) fn version() -> Result<i32> {
    let mut version = 0;
    // SAFETY: the pointer is valid.
    check(unsafe { (api()?.cuDriverGetVersion)(&mut version) })?;
    Ok(version)
}
