//! How statuses, text, lists and sized structs cross the boundary, in either direction.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gemcut_abi::*;

use crate::device::driver::Direction;
use crate::types::dtype::DType;
use crate::types::error::{Error, ErrorKind, Result, panic_message};
use crate::types::layout::Layout;

const STATUSES: [(GemcutStatus, ErrorKind); 6] = [
    (GEMCUT_UNSUPPORTED, ErrorKind::Unsupported),
    (GEMCUT_OUT_OF_MEMORY, ErrorKind::OutOfMemory),
    (GEMCUT_COMPILE_ERROR, ErrorKind::Compile),
    (GEMCUT_INVALID_ARGUMENT, ErrorKind::InvalidArgument),
    (GEMCUT_HEURISTICS_ERROR, ErrorKind::Heuristics),
    (GEMCUT_DEVICE_LOST, ErrorKind::DeviceLost),
];

/// By their numbers in the ABI.
pub(super) const DIRECTIONS: [Direction; 3] =
    [Direction::HostToDevice, Direction::DeviceToHost, Direction::WithinDevice];

const _: () = assert!(DType::F64 as u32 == GEMCUT_F64 && DType::Bool as u32 == GEMCUT_BOOL);

pub(super) fn dtype(code: u32) -> Result<DType> {
    DType::ALL.get(code as usize).copied().ok_or_else(|| Error::unsupported(format!("dtype number {code} is unknown")))
}

pub(super) fn c_layout(layout: &Layout) -> GemcutLayout {
    GemcutLayout {
        size: size_of::<GemcutLayout>(),
        dtype: layout.dtype() as u32,
        alignment: layout.alignment() as u32,
        rank: layout.rank(),
        shape: layout.shape().as_ptr(),
        strides: layout.strides().as_ptr(),
    }
}

/// # Safety
/// `given` follows the ABI.
pub(super) unsafe fn layout(given: &GemcutLayout) -> Result<Layout> {
    // SAFETY: passed on from the caller.
    let (shape, strides) = unsafe { (slice(given.shape, given.rank), slice(given.strides, given.rank)) };
    Ok(Layout::new("a tensor", dtype(given.dtype)?, shape, strides)?.at_address(given.alignment as usize))
}

/// Lends a sink, and gives what was written to it.
pub(super) fn collect<T>(work: impl FnOnce(&GemcutSink) -> T) -> (T, Vec<u8>) {
    unsafe extern "C" fn write(context: *mut c_void, data: *const c_void, size: usize) {
        // SAFETY: the context is the vector below, and the writer vouches for its bytes.
        unsafe { (*context.cast::<Vec<u8>>()).extend_from_slice(slice(data.cast(), size)) };
    }
    let mut bytes = Vec::new();
    (work(&GemcutSink { context: (&raw mut bytes).cast(), write }), bytes)
}

/// Makes a call to the other side.
#[inline]
pub(super) fn call(work: impl FnOnce(&GemcutSink) -> GemcutStatus) -> Result<()> {
    match collect(work) {
        (GEMCUT_OK, _) => Ok(()),
        (status, message) => {
            let kind = STATUSES.iter().find(|entry| entry.0 == status).map_or(ErrorKind::Device, |entry| entry.1);
            let message = if message.is_empty() {
                format!("status {status}, with no message").into()
            } else {
                String::from_utf8_lossy(&message)
            };
            Err(Error::new(kind, message))
        }
    }
}

/// # Safety
/// `sink` is valid.
pub(super) unsafe fn write(sink: *const GemcutSink, bytes: &[u8]) {
    // SAFETY: passed on from the caller.
    unsafe { ((*sink).write)((*sink).context, bytes.as_ptr().cast(), bytes.len()) }
}

/// Answers a call from the other side. A panic that left here would abort the process.
///
/// # Safety
/// `error` is valid.
#[inline]
pub(super) unsafe fn answer(error: *const GemcutSink, work: impl FnOnce() -> Result<()>) -> GemcutStatus {
    let panicked =
        |panic: Box<dyn std::any::Any + Send>| Err(Error::device(format!("it panicked: {}", panic_message(&*panic))));
    let Err(failure) = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked) else { return GEMCUT_OK };
    // SAFETY: passed on from the caller.
    unsafe { write(error, failure.to_string().as_bytes()) };
    STATUSES.iter().find(|entry| entry.1 == failure.kind()).map_or(GEMCUT_DEVICE_ERROR, |entry| entry.0)
}

/// A struct that starts with its size, and whose later fields are valid when zero.
pub(super) trait Versioned {
    const NAME: &str;
    /// Its size in the first ABI that had it, which is the least that the other side may give.
    const FIRST_SIZE: usize;
}

macro_rules! versioned {
    ($($name:ident $bytes:literal),*) => {$(
        impl Versioned for $name {
            const NAME: &str = stringify!($name);
            const FIRST_SIZE: usize = $bytes;
        }
        const _: () = assert!(size_of::<$name>() >= $bytes);
    )*};
}

versioned! {
    GemcutDevice 88, GemcutLaunch 64, GemcutDriver 96, GemcutLayout 40, GemcutArg 56, GemcutRun 64, GemcutStep 32,
    GemcutKernel 88, GemcutPlanner 80, GemcutOverride 48, GemcutParam 32, GemcutKernelSpec 40, GemcutHeuristics 24,
    GemcutPlugin 80, GemcutTensorRef 72, GemcutOpArg 72, GemcutStreams 88, GemcutGraphs 48
}

/// Copies as much of the struct as both sides know. Fields that the other side lacks are zero.
///
/// # Safety
/// `from` is null, or readable for the size that it starts with.
#[inline]
pub(super) unsafe fn read<T: Versioned>(from: *const T) -> Result<T> {
    let mut local = MaybeUninit::<T>::zeroed();
    // SAFETY: passed on from the caller; the copy is no longer than either struct.
    unsafe {
        let size = from
            .cast::<usize>()
            .as_ref()
            .copied()
            .ok_or_else(|| Error::registration(format!("its {} is null", T::NAME)))?;
        if size < T::FIRST_SIZE {
            return Err(Error::registration(format!(
                "its {} is too short: its size is {size}, and must be at least {}",
                T::NAME,
                T::FIRST_SIZE
            )));
        }
        local.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(from.cast(), size.min(size_of::<T>()));
        Ok(local.assume_init())
    }
}

/// # Safety
/// `data` is null or holds `count` values for `'a`.
#[inline]
pub(super) unsafe fn slice<'a, T>(data: *const T, count: usize) -> &'a [T] {
    // SAFETY: passed on from the caller.
    if data.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(data, count) } }
}

/// # Safety
/// `first` is null, or its pointers end with a null one.
pub(super) unsafe fn list<T>(first: *const *const T) -> impl Iterator<Item = *const T> {
    // SAFETY: passed on from the caller; nothing past the null pointer is read.
    (0..)
        .map_while(move |index| (!first.is_null()).then(|| unsafe { *first.add(index) }).filter(|item| !item.is_null()))
}

/// # Safety
/// As for [`list`] and [`read`].
pub(super) unsafe fn read_list<T: Versioned, U>(
    first: *const *const T,
    convert: impl Fn(T) -> Result<U>,
) -> Result<Vec<U>> {
    // SAFETY: passed on from the caller.
    unsafe { list(first).map(|item| convert(read(item)?)).collect() }
}

/// # Safety
/// `text` is null, or ends with NUL and lives for `'a`.
pub(super) unsafe fn text<'a>(text: *const c_char, what: &str) -> Result<&'a str> {
    if text.is_null() {
        return Err(Error::registration(format!("{what} is null")));
    }
    // SAFETY: passed on from the caller.
    unsafe { CStr::from_ptr(text) }.to_str().map_err(|_| Error::registration(format!("{what} is not UTF-8")))
}

pub(super) fn c_text(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::registration(format!("the text {text:.40?} holds a NUL")))
}

/// Pointers to each of `items`, then a null one.
pub(super) fn c_list<T>(items: &[T]) -> Vec<*const T> {
    items.iter().map(std::ptr::from_ref).chain([std::ptr::null()]).collect()
}

/// A pointer from the other side, which the ABI lets any thread use.
#[derive(Clone, Copy)]
pub(super) struct Opaque(*mut c_void);

// SAFETY: the ABI requires every slot to be thread-safe, and this is only ever passed back to one.
unsafe impl Send for Opaque {}
// SAFETY: as above.
unsafe impl Sync for Opaque {}

impl Opaque {
    pub(super) fn new(pointer: *mut c_void) -> Self {
        Self(pointer)
    }

    pub(super) fn get(self) -> *mut c_void {
        self.0
    }
}
