//! What `shim.cpp` passes. The two are built from one version of the package, and must be changed together.

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicU64;

use gemcut::host::{HostThreads, Philox, Stream, Value, View};
use gemcut::{DType, Device, Error, ErrorKind};
use gemcut_aten::Setting;

use super::devices::TorchDevice;

pub(super) const SERVED: i32 = 0;
pub(super) const DECLINED: i32 = 1;
pub(super) const FAILED: i32 = 2;

/// Which of PyTorch's exceptions to raise.
#[repr(i32)]
pub(super) enum Failure {
    Other,
    Device,
    OutOfMemory,
}

impl Failure {
    pub(super) fn of(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::Device | ErrorKind::DeviceLost => Self::Device,
            ErrorKind::OutOfMemory => Self::OutOfMemory,
            _ => Self::Other,
        }
    }
}

/// How far to take a call. The shim may only ask whether it would be served, and then serve it by another overload.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
#[expect(dead_code, reason = "only the shim makes these")]
pub(super) enum Goal {
    Run,
    Plan,
    /// The sizes are symbolic, so it asks only whether the device serves any call of the overload.
    CheckDevice,
}

#[repr(C)]
struct Argument {
    /// 0 nothing, 1 a tensor, 2 an integer, 3 a float, 4 integers, 5 a dtype, 6 a bool.
    kind: i32,
    dtype: i32,
    integer: i64,
    real: f64,
    data: *mut u8,
    count: usize,
    sizes: *const i64,
    strides: *const isize,
}

impl Argument {
    /// # Safety
    /// The shim filled it in.
    #[inline]
    unsafe fn value(&self, device: Device) -> Value<'_> {
        let dtype = DType::ALL[self.dtype as usize];
        // SAFETY: passed on from the caller.
        unsafe {
            match self.kind {
                1 => Value::Tensor(View::new(
                    device,
                    self.data,
                    dtype,
                    slice(self.sizes.cast(), self.count),
                    slice(self.strides, self.count),
                )),
                2 => Value::Int(self.integer),
                3 => Value::Float(self.real),
                4 => Value::Ints(slice(self.sizes, self.count)),
                5 => Value::DType(dtype),
                6 => Value::Bool(self.integer != 0),
                _ => Value::None,
            }
        }
    }
}

/// # Safety
/// `data` holds `count` values for `'a`, or `count` is 0.
unsafe fn slice<'a, T>(data: *const T, count: usize) -> &'a [T] {
    // SAFETY: passed on from the caller.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data, count) } }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Arguments(*const Argument, usize);

impl Arguments {
    /// # Safety
    /// The shim filled it in, and its call lasts for `'a`.
    #[inline]
    pub(super) unsafe fn values<'a>(self, device: Device) -> impl Iterator<Item = Value<'a>> {
        // SAFETY: passed on from the caller.
        unsafe { slice(self.0, self.1).iter().map(move |argument| argument.value(device)) }
    }
}

/// A callback that returns false has kept PyTorch's exception, which the shim will throw.
#[repr(C)]
pub(super) struct Call {
    /// Why the shim itself declines, or null.
    refusal: *const c_char,
    pub on: TorchDevice,
    /// The arguments less any `out=`, the list of tensors among them, and the tensors that are written.
    pub arguments: Arguments,
    pub list: Arguments,
    pub written: Arguments,
    /// The string among the arguments, or null.
    pub text: *const c_char,
    /// As PyTorch numbers them, or -1.
    pub memory_format: i32,
    pub default_dtype: i32,
    /// For us to set: a bit for each result that is an undefined tensor.
    pub undefined: u8,
    pub spans_storage: bool,
    pub goal: Goal,
    /// For us to set: what the shim adds one to if PyTorch raises an error for a call that we declined, or null.
    pub raised: *const AtomicU64,
    /// How many of the op's outputs the overload returns as new tensors.
    pub returns: usize,
    /// Gives the current stream, which on Gemcut's own device is its id, and the host's threads unless that is null.
    pub begin: unsafe extern "C" fn(*mut Call, *mut Stream, *mut HostThreads) -> bool,
    /// Makes the next tensor: each output in turn, then the workspace.
    pub allocate: unsafe extern "C" fn(*mut Call, i32, usize, *const usize, *const isize, *mut *mut u8) -> bool,
    /// Takes the generator's state, and advances it.
    pub draw: unsafe extern "C" fn(*mut Call, u64, *mut Philox) -> bool,
    pub setting: unsafe extern "C" fn(*mut Call, Setting) -> bool,
    pub fail: unsafe extern "C" fn(*mut Call, Failure, *const u8, usize),
}

impl Call {
    /// # Safety
    /// The shim filled it in.
    #[inline]
    pub(super) unsafe fn refusal(&self) -> Option<&'static str> {
        // SAFETY: a refusal is a static ASCII string.
        (!self.refusal.is_null()).then(|| unsafe { str::from_utf8_unchecked(CStr::from_ptr(self.refusal).to_bytes()) })
    }
}
