//! Tensors seen as lines along one dimension, which is how scans and sorts work.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use gemcut_runtime::{Dims, Layout, Result, Sample, Scalar, Walk, wrap_dim};

/// The dimension that `dim` names, and its length. A 0-d tensor is one line of one element.
pub(crate) fn dim_of(input: &Layout, dim: i64) -> Result<(usize, usize)> {
    let dim = wrap_dim("dim", dim, input.rank().max(1))?;
    Ok((dim, input.shape().get(dim).copied().unwrap_or(1)))
}

/// The lines of an input and of its outputs, in that order.
#[derive(Clone, Debug)]
pub struct Lines<const N: usize> {
    /// Over the first element of each line, in the order of the first output's memory.
    pub starts: Walk<N>,
    /// The elements in a line of the input.
    pub length: usize,
    /// Each tensor's stride along a line.
    pub steps: [isize; N],
}

impl<const N: usize> Lines<N> {
    /// From checked arguments.
    pub fn new(tensors: [&Layout; N], dim: i64) -> Result<Self> {
        let (dim, length) = dim_of(tensors[0], dim)?;
        let strides = |dim: usize| tensors.map(|tensor| tensor.strides().get(dim).copied().unwrap_or(1));
        let others = tensors[1].order().into_iter().filter(|&other| other != dim);
        let starts = Walk::new(others.map(|other| (tensors[0].shape()[other], strides(other))));
        Ok(Self { starts, length, steps: strides(dim) })
    }

    /// Whether neighbouring lines lie closer in the first output than a line's own elements do.
    pub fn are_columns(&self) -> bool {
        let (size, strides) = self.starts.dims()[0];
        size > 1 && (self.length == 1 || strides[1].abs() < self.steps[1].abs())
    }
}

/// For references: looks results up by index, and calls `solve` for a line when one of its results is first needed.
pub(crate) fn by_line<'a, T: Copy + Send + 'a>(
    input: &'a Sample,
    dim: i64,
    solve: impl Fn(Vec<Scalar>) -> Vec<T> + Sync + 'a,
) -> impl Fn(&[usize]) -> T + Sync + 'a {
    let (dim, length) = dim_of(input.layout(), dim).expect("the arguments were checked");
    let solved = Mutex::new(HashMap::new());
    move |index| {
        let at = |position: usize| -> Dims {
            (0..index.len()).map(|d| if d == dim { position } else { index[d] }).collect()
        };
        let mut solved = solved.lock().unwrap_or_else(PoisonError::into_inner);
        let line = solved.entry(at(0)).or_insert_with(|| solve((0..length).map(|i| input.at(&at(i))).collect()));
        line[index.get(dim).copied().unwrap_or(0)]
    }
}
