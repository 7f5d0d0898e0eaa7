//! Statuses and their messages.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use gemcut::{ErrorKind, Result};

/// GEMCUT_OK, or the kind of failure. A later release may add kinds.
pub type gemcut_status = i32;

/// It worked.
pub const GEMCUT_OK: gemcut_status = 0;
/// The call is valid, but this device cannot run it.
pub const GEMCUT_UNSUPPORTED: gemcut_status = 1;
/// The device or the host has too little memory.
pub const GEMCUT_OUT_OF_MEMORY: gemcut_status = 2;
/// The device or its driver failed.
pub const GEMCUT_DEVICE_ERROR: gemcut_status = 3;
/// A kernel did not compile, or there is no compiler.
pub const GEMCUT_COMPILE_ERROR: gemcut_status = 4;
/// A wrong pointer, shape, dtype, index or value.
pub const GEMCUT_INVALID_ARGUMENT: gemcut_status = 5;
/// A heuristics file is unreadable or has a mistake.
pub const GEMCUT_HEURISTICS_ERROR: gemcut_status = 6;
/// No op or device has that name.
pub const GEMCUT_NOT_FOUND: gemcut_status = 7;
/// A plugin could not be loaded.
pub const GEMCUT_PLUGIN_ERROR: gemcut_status = 8;
/// A bug in Gemcut.
pub const GEMCUT_INTERNAL_ERROR: gemcut_status = 9;
/// The device failed for good: nothing more will run on it in this process.
pub const GEMCUT_DEVICE_LOST: gemcut_status = 10;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

fn status_of(kind: ErrorKind) -> gemcut_status {
    match kind {
        ErrorKind::Unsupported => GEMCUT_UNSUPPORTED,
        ErrorKind::OutOfMemory => GEMCUT_OUT_OF_MEMORY,
        ErrorKind::Device => GEMCUT_DEVICE_ERROR,
        ErrorKind::DeviceLost => GEMCUT_DEVICE_LOST,
        ErrorKind::Compile => GEMCUT_COMPILE_ERROR,
        ErrorKind::InvalidArgument => GEMCUT_INVALID_ARGUMENT,
        ErrorKind::Heuristics => GEMCUT_HEURISTICS_ERROR,
        ErrorKind::NotFound => GEMCUT_NOT_FOUND,
        ErrorKind::Registration => GEMCUT_PLUGIN_ERROR,
        _ => GEMCUT_INTERNAL_ERROR,
    }
}

pub(crate) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// The body of each function that can fail. A panic that left it would abort the caller's process.
pub(crate) fn answer(work: impl FnOnce() -> Result<()>) -> gemcut_status {
    static LOGGER: Once = Once::new();
    LOGGER.call_once(gemcut::log_to_stderr);
    let (status, message) = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return GEMCUT_OK,
        Ok(Err(error)) => (status_of(error.kind()), error.to_string()),
        Err(panic) => (GEMCUT_INTERNAL_ERROR, format!("Gemcut panicked: {}", gemcut_runtime::panic_message(&*panic))),
    };
    // A thread that is exiting may have lost its storage already.
    let _ = MESSAGE.try_with(|kept| kept.replace(c_text(&message)));
    status
}

/// The message of this thread's latest failure, or "". It is valid until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_last_error() -> *const c_char {
    MESSAGE.try_with(|kept| kept.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
