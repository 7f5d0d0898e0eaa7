//! The checks that several row-wise ops make.

use std::ops::Range;

use gemcut_runtime::{DType, Dims, Error, Layout, Result, TensorArg};

use crate::common::{require_float, require_like};

/// `given`, if it is `dtype` or the type that `dtype` is computed in.
pub(super) fn same_or_accumulator(name: &str, given: DType, dtype: DType) -> Result<DType> {
    let accumulator = dtype.accumulator();
    match given {
        _ if given == dtype || given == accumulator => Ok(given),
        _ if accumulator == dtype => Err(Error::invalid(name, format!("must be {dtype}, got {given}"))),
        _ => Err(Error::invalid(name, format!("must be {dtype} or {accumulator}, got {given}"))),
    }
}

/// A tensor whose dimensions from `axis` on are normalised.
#[derive(Clone, Copy)]
pub(crate) struct Normalized<'a> {
    pub input: TensorArg<'a>,
    pub axis: usize,
}

impl<'a> Normalized<'a> {
    pub(super) fn over(input: TensorArg<'a>, normalized: &[i64]) -> Result<Self> {
        require_float(input.name, input.dtype())?;
        let matches =
            |&axis: &usize| input.shape()[axis..].iter().map(|&size| size as i64).eq(normalized.iter().copied());
        let axis = input.rank().checked_sub(normalized.len()).filter(|_| !normalized.is_empty()).filter(matches);
        let problem = || format!("must be the last one or more sizes of {:?}, got {normalized:?}", input.shape());
        Ok(Self { input, axis: axis.ok_or_else(|| Error::invalid("normalized_shape", problem()))? })
    }

    pub(super) fn over_last(input: TensorArg<'a>) -> Result<Self> {
        require_float(input.name, input.dtype())?;
        let axis = input.rank().checked_sub(1);
        Ok(Self { input, axis: axis.ok_or_else(|| Error::invalid(input.name, "must have at least one dimension"))? })
    }

    /// The dimensions that a row spans.
    pub(crate) fn dims(self) -> Range<usize> {
        self.axis..self.input.rank()
    }

    /// That of the RMS norms, as in PyTorch.
    pub(super) fn default_eps(self) -> f64 {
        self.input.dtype().accumulator().epsilon()
    }

    /// The shape of one number for each row.
    pub(super) fn stats_shape(self) -> Dims {
        self.input.shape().iter().enumerate().map(|(dim, &size)| if dim < self.axis { size } else { 1 }).collect()
    }

    pub(super) fn like_input(self, name: &str) -> Result<Layout> {
        Layout::contiguous(name, self.input.dtype(), self.input.shape())
    }

    pub(super) fn check_like_input(self, given: TensorArg<'_>) -> Result<()> {
        require_like(given.name, &given, self.input.dtype(), self.input.shape())
    }

    /// Checks a weight or a bias, if there is one.
    pub(super) fn check_parameter(self, given: Option<TensorArg<'_>>) -> Result<()> {
        given.map_or(Ok(()), |given| self.check(given, &self.input.shape()[self.axis..]))
    }

    /// Checks a saved mean or rstd.
    pub(super) fn check_stats(self, given: TensorArg<'_>) -> Result<()> {
        self.check(given, &self.stats_shape())
    }

    fn check(self, given: TensorArg<'_>, shape: &[usize]) -> Result<()> {
        require_like(given.name, &given, same_or_accumulator(given.name, given.dtype(), self.input.dtype())?, shape)
    }
}
