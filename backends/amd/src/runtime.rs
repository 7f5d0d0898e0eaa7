//! Calls into the HIP runtime: its errors, and the device that is current.

use std::ffi::{CStr, c_int};
use std::sync::LazyLock;

use gemcut_runtime::{Error, ErrorKind, Result};

use crate::hip::{self, Runtime};

// SAFETY: a test checks the table's signatures against HIP's headers.
static RUNTIME: LazyLock<Result<Runtime>> =
    LazyLock::new(|| unsafe { Runtime::load(hip::open_runtime()?, str::to_owned) });

pub(crate) fn runtime() -> Result<&'static Runtime> {
    RUNTIME.as_ref().map_err(Error::clone)
}

pub(crate) fn check(status: c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        hip::NO_DEVICE => Err(Error::device("HIP found no AMD GPU; if there is one, check that you may open /dev/kfd")),
        _ => {
            // SAFETY: HIP returns a static string for every status.
            let text = unsafe { CStr::from_ptr((runtime()?.hipGetErrorString)(status)) }.to_string_lossy();
            let kind = match status {
                hip::OUT_OF_MEMORY => ErrorKind::OutOfMemory,
                hip::ECC_NOT_CORRECTABLE
                | hip::ILLEGAL_ADDRESS
                | hip::LAUNCH_TIME_OUT
                | hip::ASSERT
                | hip::LAUNCH_FAILURE => ErrorKind::DeviceLost,
                _ => ErrorKind::Device,
            };
            Err(Error::new(kind, format!("{text} (HIP error {status})")))
        }
    }
}

/// Runs `work` on the device, and leaves the caller's current device as it was.
pub(crate) fn on<T>(ordinal: usize, work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
    let (hip, mut current) = (runtime()?, 0);
    // SAFETY: the pointer is valid, and HIP checks the ordinals.
    unsafe {
        check((hip.hipGetDevice)(&mut current))?;
        if current as usize == ordinal {
            return work(hip);
        }
        check((hip.hipSetDevice)(ordinal as c_int))?;
        let outcome = work(hip);
        let restored = check((hip.hipSetDevice)(current));
        outcome.and_then(|value| restored.map(|()| value))
    }
}
