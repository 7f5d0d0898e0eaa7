//! How text and bytes cross the ABI.

use core::ffi::c_void;

/// Takes text or bytes of any length, which it copies; several writes are joined. Frozen.
#[repr(C)]
pub struct GemcutSink {
    pub context: *mut c_void,
    pub write: unsafe extern "C" fn(context: *mut c_void, data: *const c_void, size: usize),
}
