//! The arguments of each op.

use gemcut_runtime::{DType, ScalarArg, TensorArg, TensorList, arguments};

arguments! {
    pub struct ArangeArgs { start: f64, end: f64, step: f64, dtype: DType }
    pub struct CatArgs<'a> { dim: i64, tensors: TensorList<'a> }
    pub struct SelectScatterArgs<'a> { input: TensorArg<'a>, src: TensorArg<'a>, dim: i64, index: i64 }
    pub struct PadArgs<'a> { input: TensorArg<'a>, pad: &'a [i64], value: ScalarArg = 0 }
    pub struct FlipArgs<'a> { input: TensorArg<'a>, dims: &'a [i64] }
    pub struct TriangleArgs<'a> { input: TensorArg<'a>, diagonal: i64 = 0 }
    pub struct SelectBackwardArgs<'a> { grad_output: TensorArg<'a>, input_sizes: &'a [i64], dim: i64, index: i64 }

    pub struct SliceBackwardArgs<'a> {
        grad_output: TensorArg<'a>,
        input_sizes: &'a [i64],
        dim: i64,
        start: i64,
        end: i64,
        step: i64,
    }

    pub struct SliceScatterArgs<'a> {
        input: TensorArg<'a>,
        src: TensorArg<'a>,
        dim: i64 = 0,
        start: Option<i64>,
        end: Option<i64>,
        step: i64 = 1,
    }
}

/// Python's `start:end:step` along `dim`.
#[derive(Clone, Copy)]
pub struct Slice {
    pub dim: i64,
    pub start: Option<i64>,
    pub end: Option<i64>,
    pub step: i64,
}

impl SliceBackwardArgs<'_> {
    pub fn slice(self) -> Slice {
        Slice { dim: self.dim, start: Some(self.start), end: Some(self.end), step: self.step }
    }
}

impl SliceScatterArgs<'_> {
    pub fn slice(self) -> Slice {
        Slice { dim: self.dim, start: self.start, end: self.end, step: self.step }
    }
}
