//! Loads kernels and launches them.
//!
//! In one of our graphs, a kernel for sm_90 or later is a programmatic dependent launch: its blocks start while the kernel
//! before it runs, and wait in `primitives.cuh`'s entry. That hides the launch's latency, and lets it prefetch.

use std::ffi::{CString, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use gemcut_runtime::{Error, Launch, Result};

use crate::context::{self, Context, enter, outside_capture};
use crate::cuda::{self, Handle, LaunchAttribute, LaunchConfig, api, check};
use crate::graphs::IS_CAPTURING;

/// CUDA 12.3 is the first to capture a programmatic dependency.
const FIRST_DRIVER_TO_OVERLAP: c_int = 12030;
const OVERLAPS: LaunchAttribute = LaunchAttribute {
    id: cuda::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
    value: [1, 0, 0, 0, 0, 0, 0, 0],
};

pub(crate) struct Loaded {
    /// It launches in any context.
    kernel: Handle,
    /// The same in the primary context, which spares the driver a look-up at each launch.
    function: Handle,
    /// The dynamic shared memory that the driver has been told to allow it.
    allowed_bytes: AtomicUsize,
    /// Whether it can wait for the kernel before it. One that was not declared by `GC_KERNEL` cannot.
    may_overlap: bool,
}

impl Loaded {
    /// # Safety
    /// As for [`gemcut_runtime::Driver::load`].
    pub(crate) unsafe fn new(device: usize, binary: &[u8], entry: &str) -> Result<Self> {
        let named =
            |suffix| CString::new([entry, suffix].concat()).map_err(|_| Error::device("a kernel's name holds a NUL"));
        let (api, gpu, entry, marker) = (api()?, context::gpu(device)?, named("")?, named("_can_wait")?);
        let (mut library, mut kernel, mut function, mut version) = (null_mut(), null_mut(), null_mut(), 0);
        // SAFETY: the caller vouches for the binary, which the driver copies, and the names outlive the calls.
        let load = || unsafe {
            let code = binary.as_ptr().cast();
            check((api.cuLibraryLoadData)(&mut library, code, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0))?;
            check((api.cuLibraryGetKernel)(&mut kernel, library, entry.as_ptr()))?;
            check((api.cuKernelGetFunction)(&mut function, kernel))?;
            check((api.cuDriverGetVersion)(&mut version))?;
            Ok(version >= FIRST_DRIVER_TO_OVERLAP
                && (api.cuLibraryGetGlobal)(&mut 0, &mut 0, library, marker.as_ptr()) == 0)
        };
        let may_overlap = gpu.in_primary(api, || outside_capture(load))? && std::env::var("NOPDL").is_err();
        Ok(Self { kernel, function, allowed_bytes: AtomicUsize::new(0), may_overlap })
    }

    /// # Safety
    /// As for [`gemcut_runtime::Driver::launch`].
    #[inline]
    pub(crate) unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        let mut overlaps: u8 = if self.may_overlap && IS_CAPTURING.get() {
            std::env::var("PDL").map_or(1, |x| x.parse().unwrap())
        } else {
            0
        };
        let mut params = [launch.params.as_ptr().cast::<c_void>().cast_mut(), (&raw mut overlaps).cast()];
        enter(device, |api, context| {
            let bytes = launch.dynamic_shared_memory;
            if bytes > self.allowed_bytes.load(Acquire) {
                let (limit, gpu) = (cuda::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, context::gpu(device)?);
                // SAFETY: the kernel is loaded.
                check(unsafe { (api.cuKernelSetAttribute)(limit, bytes as c_int, self.kernel, gpu.handle) })?;
                self.allowed_bytes.store(bytes, Release);
            }
            let function = match context {
                Context::Primary => self.function,
                Context::Callers => self.kernel,
            };
            let config = LaunchConfig {
                grid: [launch.blocks, 1, 1],
                block: [launch.threads, 1, 1],
                shared_bytes: bytes as c_uint,
                stream: launch.stream.0,
                attributes: &OVERLAPS,
                attribute_count: (overlaps > 0).into(),
            };
            // SAFETY: passed on from the caller. The driver copies the parameters before it returns.
            check(unsafe {
                (api.cuLaunchKernelEx)((&raw const config).cast(), function, params.as_mut_ptr(), null_mut())
            })
        })
    }
}
