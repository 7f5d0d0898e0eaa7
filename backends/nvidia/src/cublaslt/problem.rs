//! The product that cuBLASLt is asked for.

use gemcut_ops::matmul::Matrix;
use gemcut_runtime::{DType, Memory};

/// What is added to the product. It has the result's dtype.
#[derive(Clone, Copy)]
pub(crate) enum Addend {
    None,
    /// One contiguous row, aligned to 16 bytes and apart from the output, that is added as it is to every row.
    Bias(Memory),
    /// A row-major matrix or one repeated row, times `beta`. It may be the output.
    Scaled(Matrix),
}

/// `out = alpha * left @ right + addend`, summed in f32, or in f64 if the factors are. `out` is row-major.
pub(crate) struct Problem {
    /// Batches, rows, columns and depth.
    pub sizes: [usize; 4],
    pub factors: DType,
    /// That of the factors, or f32 if they are a half type.
    pub result: DType,
    pub allow_tf32: bool,
    pub left: Matrix,
    pub right: Matrix,
    pub addend: Addend,
    pub out: Matrix,
}
