//! Puts a product in cuBLASLt's terms.
//!
//! Its matrices are column-major, so it is asked for the transposed product: its A is our right factor, its B our left
//! one, and a row-major matrix is already the transpose that it needs.

use std::ffi::c_int;

use gemcut_ops::matmul::Matrix;
use gemcut_runtime::{DType, Error, Result};

use super::api::*;
use super::problem::{Addend, Problem};

/// Some of its kernels number the batches along a dimension of the grid that goes no higher.
const MAX_BATCHES: usize = u16::MAX as usize;
const MAX_SIZE: usize = i32::MAX as usize;
/// Stands for the bias while an algorithm is chosen, which looks only at its alignment.
const SOME_BIAS: usize = 0x1_0010;

/// A matrix as cuBLASLt sees it: `lines` contiguous runs of `length` elements, `pitch` apart.
#[derive(Clone, Copy)]
struct Stored {
    matrix: Matrix,
    dtype: DType,
    transpose: c_int,
    length: usize,
    lines: usize,
    pitch: usize,
}

impl Stored {
    fn row_major(matrix: Matrix, dtype: DType, rows: usize, columns: usize) -> Option<Self> {
        let pitch = matrix.pitch(rows, columns)?;
        Some(Self { matrix, dtype, transpose: CUBLAS_OP_N, length: columns, lines: rows, pitch })
    }

    /// A vector is both row-major and column-major, and is best taken as one long line.
    fn either(matrix: Matrix, dtype: DType, rows: usize, columns: usize) -> Option<Self> {
        let transposed = Self::row_major(matrix.transposed(), dtype, columns, rows);
        let transposed = transposed.map(|stored| Self { transpose: CUBLAS_OP_T, ..stored });
        Self::row_major(matrix, dtype, rows, columns).into_iter().chain(transposed).min_by_key(|stored| stored.lines)
    }

    /// Of every batch's first element.
    fn alignment(&self) -> u32 {
        1 << (self.matrix.alignment | (self.matrix.batch as usize * self.dtype.size())).trailing_zeros()
    }
}

/// A problem's A, B, C and D.
pub(super) struct Operands([Stored; 4]);

/// All that an algorithm is chosen for, and run with.
pub(super) struct Descriptors {
    pub operation: Descriptor,
    /// Of A, B, C and D.
    pub layouts: [Descriptor; 4],
}

impl Operands {
    /// Declines what cuBLASLt cannot address. It needs neither the library nor a GPU.
    pub(super) fn new(problem: &Problem) -> Result<Self> {
        let Problem { sizes: [batches, rows, columns, depth], factors, result, .. } = *problem;
        if depth == 0 || batches > MAX_BATCHES {
            return Err(Error::unsupported(format!("it takes a depth above 0, and up to {MAX_BATCHES} batches")));
        }
        let out = Stored::row_major(problem.out, result, rows, columns);
        let addend = match problem.addend {
            // C alone may repeat one line, by a pitch of 0.
            Addend::Scaled(matrix) if rows > 1 && (matrix.row, matrix.column) == (0, 1) => {
                out.map(|out| Stored { matrix, pitch: 0, ..out })
            }
            Addend::Scaled(matrix) => Stored::row_major(matrix, result, rows, columns),
            Addend::None | Addend::Bias(_) => out,
        };
        let checked = |name: &str, stored: Option<Stored>| {
            let fits = |stored: &Stored| stored.lines.max(stored.pitch) <= MAX_SIZE && stored.matrix.batch >= 0;
            stored.filter(fits).ok_or_else(|| Error::unsupported(format!("it cannot take the layout of {name}")))
        };
        let out = checked("the output", out)?;
        let right = checked("a factor", Stored::either(problem.right, factors, depth, columns))?;
        let left = checked("a factor", Stored::either(problem.left, factors, rows, depth))?;
        Ok(Self([right, left, checked("the addend", addend)?, out]))
    }

    pub(super) fn describe(&self, api: &Api, problem: &Problem) -> Result<Descriptors> {
        let (compute, scale) = match problem.factors {
            DType::F64 => (CUBLAS_COMPUTE_64F, CUDA_R_64F),
            DType::F32 if problem.allow_tf32 => (CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F),
            _ => (CUBLAS_COMPUTE_32F, CUDA_R_32F),
        };
        let mut operation = Descriptor::BLANK;
        let mut layouts = [Descriptor::BLANK; 4];
        let (batches, room) = (problem.sizes[0], size_of::<Descriptor>());
        // SAFETY: each descriptor has the room that is claimed, and is initialised before its attributes are set.
        unsafe {
            api.check((api.cublasLtMatmulDescInit_internal)(operation.handle_mut(), room, compute, scale))?;
            let setter = api.cublasLtMatmulDescSetAttribute;
            api.set(setter, &mut operation, CUBLASLT_MATMUL_DESC_TRANSA, self.0[0].transpose)?;
            api.set(setter, &mut operation, CUBLASLT_MATMUL_DESC_TRANSB, self.0[1].transpose)?;
            if let Addend::Bias(_) = problem.addend {
                api.set(setter, &mut operation, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS)?;
                api.set(setter, &mut operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, SOME_BIAS)?;
            }
            let init = api.cublasLtMatrixLayoutInit_internal;
            let setter = api.cublasLtMatrixLayoutSetAttribute;
            for (layout, Stored { matrix, dtype, length, lines, pitch, .. }) in layouts.iter_mut().zip(self.0) {
                api.check(init(layout.handle_mut(), room, in_cuda(dtype)?, length as u64, lines as u64, pitch as i64))?;
                if batches > 1 {
                    api.set(setter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batches as i32)?;
                    api.set(setter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch as i64)?;
                }
            }
        }
        Ok(Descriptors { operation, layouts })
    }

    /// Allows only algorithms that suit the alignments, and that merge a split depth unrounded and in a fixed order.
    pub(super) fn preference(&self, api: &Api, max_workspace: usize) -> Result<Descriptor> {
        const ALIGNMENTS: [c_int; 4] = [
            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
        ];
        let mut preference = Descriptor::BLANK;
        let setter = api.cublasLtMatmulPreferenceSetAttribute;
        // SAFETY: as in `describe`.
        unsafe {
            api.check((api.cublasLtMatmulPreferenceInit_internal)(preference.handle_mut(), size_of::<Descriptor>()))?;
            api.set(setter, &mut preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, max_workspace as u64)?;
            let scheme = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
            api.set(setter, &mut preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, scheme)?;
            for (attribute, stored) in ALIGNMENTS.into_iter().zip(self.0) {
                api.set(setter, &mut preference, attribute, stored.alignment())?;
            }
        }
        Ok(preference)
    }
}

fn in_cuda(dtype: DType) -> Result<c_int> {
    match dtype {
        DType::F64 => Ok(CUDA_R_64F),
        DType::F32 => Ok(CUDA_R_32F),
        DType::F16 => Ok(CUDA_R_16F),
        DType::BF16 => Ok(CUDA_R_16BF),
        _ => Err(Error::unsupported(format!("it does not take {dtype}"))),
    }
}
