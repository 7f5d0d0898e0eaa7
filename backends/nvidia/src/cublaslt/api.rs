//! The part of cuBLASLt's C interface that we use, which is the same in CUDA 12 and 13.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::sync::LazyLock;

use gemcut_runtime::library::{Library, loaded_file};
use gemcut_runtime::{Error, ErrorKind, Result, function_table};

use crate::search;

pub(super) type Handle = *mut c_void;

// The `_internal` functions are what the header's inline `Init` functions call, with the size of the struct.
function_table! {
    pub struct Api {
        fn cublasLtCreate(*mut Handle) -> c_int;
        fn cublasLtGetStatusName(c_int) -> *const c_char;
        fn cublasLtMatrixLayoutInit_internal(Handle, usize, c_int, u64, u64, i64) -> c_int;
        fn cublasLtMatrixLayoutSetAttribute(Handle, c_int, *const c_void, usize) -> c_int;
        fn cublasLtMatmulDescInit_internal(Handle, usize, c_int, c_int) -> c_int;
        fn cublasLtMatmulDescSetAttribute(Handle, c_int, *const c_void, usize) -> c_int;
        fn cublasLtMatmulPreferenceInit_internal(Handle, usize) -> c_int;
        fn cublasLtMatmulPreferenceSetAttribute(Handle, c_int, *const c_void, usize) -> c_int;
        fn cublasLtMatmulAlgoGetHeuristic(
            Handle, Handle, Handle, Handle, Handle, Handle, Handle, c_int, *mut c_void, *mut c_int
        ) -> c_int;
        fn cublasLtMatmulAlgoCapGetAttribute(*const c_void, c_int, *mut c_void, usize, *mut usize) -> c_int;
        fn cublasLtMatmul(
            Handle, Handle, *const c_void, *const c_void, Handle, *const c_void, Handle, *const c_void, *const c_void,
            Handle, *mut c_void, Handle, *const c_void, *mut c_void, usize, Handle
        ) -> c_int;
    }
}

macro_rules! constants {
    ($($name:ident = $value:expr;)*) => {
        $(pub(super) const $name: c_int = $value;)*

        /// Each constant with its name in C, for checking against the headers.
        pub const CONSTANTS: &[(c_int, &str)] = &[$(($name, stringify!($name))),*];
    };
}

constants! {
    CUBLAS_STATUS_SUCCESS = 0;
    CUBLAS_STATUS_ALLOC_FAILED = 3;
    CUBLAS_STATUS_INVALID_VALUE = 7;
    CUBLAS_STATUS_ARCH_MISMATCH = 8;
    CUBLAS_STATUS_NOT_SUPPORTED = 15;
    CUBLAS_OP_N = 0;
    CUBLAS_OP_T = 1;
    CUDA_R_32F = 0;
    CUDA_R_64F = 1;
    CUDA_R_16F = 2;
    CUDA_R_16BF = 14;
    CUBLAS_COMPUTE_32F = 68;
    CUBLAS_COMPUTE_64F = 70;
    CUBLAS_COMPUTE_32F_FAST_TF32 = 77;
    CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT = 5;
    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 6;
    CUBLASLT_MATMUL_DESC_TRANSA = 3;
    CUBLASLT_MATMUL_DESC_TRANSB = 4;
    CUBLASLT_MATMUL_DESC_EPILOGUE = 7;
    CUBLASLT_MATMUL_DESC_BIAS_POINTER = 8;
    CUBLASLT_EPILOGUE_BIAS = 4;
    CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1;
    CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK = 3;
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES = 5;
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES = 6;
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES = 7;
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES = 8;
    CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE = 2;
    CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT = 4;
}

/// Room for an operation, a layout or a preference. They are plain data that own nothing, and they grow from one
/// release to the next, so this is twice the largest in CUDA 13.0.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Descriptor([u64; 64]);

impl Descriptor {
    pub(super) const BLANK: Self = Self([0; 64]);

    /// For a function that only reads it.
    pub(super) fn handle(&self) -> Handle {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    pub(super) fn handle_mut(&mut self) -> Handle {
        std::ptr::from_mut(self).cast()
    }
}

/// `cublasLtMatmulHeuristicResult_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Candidate {
    pub algorithm: [u64; 8],
    pub workspace: usize,
    pub state: c_int,
    pub waves: f32,
    pub reserved: [c_int; 4],
}

/// One of the `SetAttribute` functions.
type Setter = unsafe extern "C" fn(Handle, c_int, *const c_void, usize) -> c_int;

impl Api {
    /// The library, which is opened once. It needs no GPU.
    pub(super) fn get() -> Result<&'static Self> {
        static API: LazyLock<Result<Api>> = LazyLock::new(find);
        API.as_ref().map_err(Error::clone)
    }

    #[inline]
    pub(super) fn check(&self, status: c_int) -> Result<()> {
        if status == CUBLAS_STATUS_SUCCESS {
            return Ok(());
        }
        // SAFETY: it gives a static string for any status.
        let name = unsafe { CStr::from_ptr((self.cublasLtGetStatusName)(status)) };
        let kind = match status {
            CUBLAS_STATUS_INVALID_VALUE | CUBLAS_STATUS_ARCH_MISMATCH | CUBLAS_STATUS_NOT_SUPPORTED => {
                ErrorKind::Unsupported
            }
            CUBLAS_STATUS_ALLOC_FAILED => ErrorKind::OutOfMemory,
            _ => ErrorKind::Device,
        };
        Err(Error::new(kind, format!("cuBLASLt gave {}", name.to_string_lossy())))
    }

    /// # Safety
    /// `on` was initialised as the kind that `setter` takes. The library checks the size of `T`.
    #[inline]
    pub(super) unsafe fn set<T>(&self, setter: Setter, on: &mut Descriptor, attribute: c_int, value: T) -> Result<()> {
        // SAFETY: passed on from the caller. The value is copied.
        self.check(unsafe { setter(on.handle_mut(), attribute, (&raw const value).cast(), size_of::<T>()) })
    }
}

fn find() -> Result<Api> {
    const STEM: &str = "libcublasLt.so.";
    // SAFETY: NVIDIA's libraries are trusted, and the folder is one that the user or the system names.
    let open = |folder: &Path, major: u32| unsafe { Library::open(folder.join(format!("{STEM}{major}"))).ok() };
    // It is hundreds of megabytes, so a copy that is loaded already comes first. Its bare name finds that one.
    let loaded = loaded_file(STEM);
    let loaded = [13, 12].into_iter().find(|major| loaded.starts_with(&format!("{STEM}{major}")));
    let library = loaded.and_then(|major| open(Path::new(""), major)).or_else(|| search::find("cublas", open));
    let library = library.ok_or_else(|| {
        let package = if search::majors().contains(&13) { "nvidia-cublas" } else { "nvidia-cublas-cu12" };
        Error::device(format!(
            "cuBLASLt was not found; run `pip install {package}`, or set CUDA_HOME to a CUDA toolkit"
        ))
    })?;
    // SAFETY: a test checks the table against the header.
    unsafe { Api::load(library, str::to_owned) }
}
