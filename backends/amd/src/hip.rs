//! The part of the HIP runtime's C interface that we use. A test checks all of it against HIP's headers.
#![allow(missing_docs)]

use std::ffi::{c_char, c_int, c_uint, c_ulonglong, c_void};
use std::path::{Path, PathBuf};

use gemcut_runtime::library::{Library, loaded_folders, loaded_path};
use gemcut_runtime::{Error, Result};

/// A stream, event, graph, module or function.
pub type Handle = *mut c_void;

gemcut_runtime::function_table! {
    pub struct Runtime {
        fn hipInit(c_uint) -> c_int;
        fn hipGetErrorString(c_int) -> *const c_char;
        fn hipGetDeviceCount(*mut c_int) -> c_int;
        fn hipGetDevice(*mut c_int) -> c_int;
        fn hipSetDevice(c_int) -> c_int;
        fn hipDeviceGetName(*mut c_char, c_int, c_int) -> c_int;
        fn hipDeviceTotalMem(*mut usize, c_int) -> c_int;
        fn hipDeviceGetAttribute(*mut c_int, c_int, c_int) -> c_int;
        fn hipGetDevicePropertiesR0600(*mut c_void, c_int) -> c_int;
        fn hipMalloc(*mut *mut c_void, usize) -> c_int;
        fn hipFree(*mut c_void) -> c_int;
        fn hipMemcpyAsync(*mut c_void, *const c_void, usize, c_int, Handle) -> c_int;
        fn hipMemsetAsync(*mut c_void, c_int, usize, Handle) -> c_int;
        fn hipHostMalloc(*mut *mut c_void, usize, c_uint) -> c_int;
        fn hipHostFree(*mut c_void) -> c_int;
        fn hipMemGetInfo(*mut usize, *mut usize) -> c_int;
        fn hipStreamCreateWithFlags(*mut Handle, c_uint) -> c_int;
        fn hipStreamDestroy(Handle) -> c_int;
        fn hipStreamQuery(Handle) -> c_int;
        fn hipStreamWaitEvent(Handle, Handle, c_uint) -> c_int;
        fn hipStreamSynchronize(Handle) -> c_int;
        fn hipEventCreateWithFlags(*mut Handle, c_uint) -> c_int;
        fn hipEventQuery(Handle) -> c_int;
        fn hipEventRecord(Handle, Handle) -> c_int;
        fn hipEventSynchronize(Handle) -> c_int;
        fn hipEventElapsedTime(*mut f32, Handle, Handle) -> c_int;
        fn hipEventDestroy(Handle) -> c_int;
        fn hipModuleLoadData(*mut Handle, *const c_void) -> c_int;
        fn hipModuleGetFunction(*mut Handle, Handle, *const c_char) -> c_int;
        fn hipModuleLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void) -> c_int;
    }
}

// A runtime without these still runs every op.
gemcut_runtime::function_table! {
    pub struct GraphApi {
        fn hipStreamIsCapturing(Handle, *mut c_int) -> c_int;
        fn hipStreamBeginCapture(Handle, c_int) -> c_int;
        fn hipStreamEndCapture(Handle, *mut Handle) -> c_int;
        fn hipGraphInstantiateWithFlags(*mut Handle, Handle, c_ulonglong) -> c_int;
        fn hipGraphLaunch(Handle, Handle) -> c_int;
        fn hipGraphExecDestroy(Handle) -> c_int;
        fn hipGraphDestroy(Handle) -> c_int;
        fn hipDeviceSynchronize() -> c_int;
    }
}

macro_rules! constants {
    ($($name:ident = $value:literal, $in_c:literal;)*) => {
        $(pub const $name: c_int = $value;)*
        /// Each constant's value, and the C++ expression that must equal it.
        pub const CONSTANTS: &[(c_int, &str)] = &[$(($value, $in_c)),*];
    };
}

// Only the architecture's name is read from the properties, and through the function whose name freezes their layout.
constants! {
    OUT_OF_MEMORY = 2, "hipErrorOutOfMemory";
    NO_DEVICE = 100, "hipErrorNoDevice";
    ECC_NOT_CORRECTABLE = 214, "hipErrorECCNotCorrectable";
    NOT_READY = 600, "hipErrorNotReady";
    ILLEGAL_ADDRESS = 700, "hipErrorIllegalAddress";
    LAUNCH_TIME_OUT = 702, "hipErrorLaunchTimeOut";
    ASSERT = 710, "hipErrorAssert";
    LAUNCH_FAILURE = 719, "hipErrorLaunchFailure";
    NON_BLOCKING = 1, "hipStreamNonBlocking";
    NOT_CAPTURING = 0, "hipStreamCaptureStatusNone";
    CAPTURE_RELAXED = 2, "hipStreamCaptureModeRelaxed";
    DISABLE_TIMING = 2, "hipEventDisableTiming";
    PORTABLE = 1, "hipHostMallocPortable";
    HOST_TO_DEVICE = 1, "hipMemcpyHostToDevice";
    DEVICE_TO_HOST = 2, "hipMemcpyDeviceToHost";
    DEVICE_TO_DEVICE = 3, "hipMemcpyDeviceToDevice";
    MAX_THREADS = 56, "hipDeviceAttributeMaxThreadsPerBlock";
    UNITS = 63, "hipDeviceAttributeMultiprocessorCount";
    SHARED_MEMORY = 74, "hipDeviceAttributeMaxSharedMemoryPerBlock";
    WARP_SIZE = 87, "hipDeviceAttributeWarpSize";
    PROPERTIES_BYTES = 1472, "sizeof(hipDeviceProp_tR0600)";
    ARCHITECTURE_AT = 1160, "offsetof(hipDeviceProp_tR0600, gcnArchName)";
}

const RUNTIME: &str = "amdhip64";

/// A runtime that is loaded already, such as PyTorch's. A second one would know none of its memory or streams.
fn loaded_runtime() -> Option<PathBuf> {
    loaded_path(&format!("lib{RUNTIME}"))
}

pub(crate) fn open_runtime() -> Result<Library> {
    match loaded_runtime() {
        // SAFETY: it is loaded, so nothing new runs.
        Some(file) => unsafe { Library::open(file) },
        None => search(RUNTIME).map(|(library, _)| library),
    }
}

/// hiprtc, and its ROCm's major version. The one beside the loaded runtime comes first, since that must load its code.
pub(crate) fn open_compiler() -> Result<(Library, u32)> {
    let beside = |runtime: PathBuf| {
        let folder = runtime.parent()?;
        open_in(&[folder.to_owned()], "hiprtc").ok().or_else(|| open_bundled_compiler(folder).ok())
    };
    loaded_runtime().and_then(beside).map_or_else(|| search("hiprtc"), Ok)
}

/// PyTorch's wheels leave the version out of each file's name, so the runtime is asked for it.
fn open_bundled_compiler(folder: &Path) -> Result<(Library, u32)> {
    let mut version = 0;
    // SAFETY: the folder is that of a loaded library, and this is HIP's documented function.
    unsafe {
        open_runtime()?.symbol::<unsafe extern "C" fn(*mut c_int) -> c_int>("hipRuntimeGetVersion")?(&mut version);
        Ok((Library::open(folder.join("libhiprtc.so"))?, version as u32 / 10_000_000))
    }
}

/// Looks in `ROCM_PATH` if it is set. Otherwise a copy beside a loaded library comes first.
fn search(stem: &str) -> Result<(Library, u32)> {
    let folders: Vec<PathBuf> = match std::env::var_os("ROCM_PATH").filter(|root| !root.is_empty()) {
        Some(root) => std::path::absolute(root).into_iter().map(|root| root.join("lib")).collect(),
        None => loaded_folders().into_iter().chain([PathBuf::new(), "/opt/rocm/lib".into()]).collect(),
    };
    open_in(&folders, stem)
}

/// Opens `lib{stem}.so.7` or `.6`, and gives that major version.
fn open_in(folders: &[PathBuf], stem: &str) -> Result<(Library, u32)> {
    let mut cause = String::new();
    for (folder, major) in folders.iter().flat_map(|folder| [(folder, 7), (folder, 6)]) {
        let file = folder.join(format!("lib{stem}.so.{major}"));
        // SAFETY: AMD's libraries are trusted, and the folder is one that the user or the system names.
        match unsafe { Library::open(&file) } {
            Ok(library) => return Ok((library, major)),
            Err(error) if file.is_absolute() && file.exists() => cause = format!(" ({error})"),
            Err(_) => {}
        }
    }
    Err(Error::device(format!(
        "lib{stem} did not load{cause}; on a machine with an AMD GPU, install ROCm 6 or 7, or set ROCM_PATH"
    )))
}
