//! What the references share: a walk along a row, sums that lose nothing, and a cache by row.

use std::ops::Range;
use std::sync::OnceLock;

use gemcut_runtime::{DType, Dims};

/// The roundings that a sum over a row may gather, in epsilons of the sum of its terms' sizes.
pub(super) const SUM_EPSILONS: f64 = 16.0;

/// What a result may lose to rounding among the subnormals, in the arithmetic of `dtype`.
pub(crate) fn tiny(dtype: DType) -> f64 {
    4.0 * dtype.accumulator().smallest_subnormal()
}

/// The root of the mean of the squares of `terms` and of `eps`, which neither overflows nor underflows on the way.
pub(super) fn root_mean_square(terms: impl Iterator<Item = f64>, eps: f64) -> f64 {
    let terms: Vec<_> = terms.collect();
    let largest = terms.iter().fold(eps.sqrt(), |largest, term| largest.max(term.abs()));
    let unit = if largest.is_normal() { largest } else { 1.0 };
    let squares = crate::common::compensated_sum(terms.iter().map(|term| (term / unit).powi(2)));
    (squares / terms.len() as f64 + eps / unit / unit).sqrt() * unit
}

/// The rows of a shape, each of which spans `dims`, and `N` numbers for each that are found when first needed.
pub(super) struct Rows<'a, const N: usize> {
    shape: &'a [usize],
    dims: Range<usize>,
    known: Vec<OnceLock<[f64; N]>>,
}

impl<'a, const N: usize> Rows<'a, N> {
    pub(super) fn new(shape: &'a [usize], dims: Range<usize>) -> Self {
        let count = shape[..dims.start].iter().chain(&shape[dims.end..]).product();
        Self { shape, dims, known: vec![OnceLock::new(); count] }
    }

    pub(super) fn width(&self) -> f64 {
        self.shape[self.dims.clone()].iter().product::<usize>() as f64
    }

    /// The numbers of the row through `index`.
    pub(super) fn cached(&self, index: &[usize], find: impl FnOnce() -> [f64; N]) -> [f64; N] {
        let outside = (0..self.shape.len()).filter(|dim| !self.dims.contains(dim));
        *self.known[outside.fold(0, |row, dim| row * self.shape[dim] + index[dim])].get_or_init(find)
    }

    /// `term` at each index of the row through `index`.
    pub(super) fn terms(&self, index: &[usize], term: impl Fn(&[usize]) -> f64) -> impl Iterator<Item = f64> {
        let mut index = Dims::from_slice(index);
        (0..self.width() as usize).map(move |mut rest| {
            self.dims.clone().for_each(|dim| (index[dim], rest) = (rest % self.shape[dim], rest / self.shape[dim]));
            term(&index)
        })
    }

    /// The sum of the terms, with what each addition rounds away put back, and the sum of their sizes.
    pub(super) fn sum(&self, index: &[usize], term: impl Fn(&[usize]) -> f64) -> [f64; 2] {
        let mut size = 0.0;
        let sum = crate::common::compensated_sum(self.terms(index, term).inspect(|term| size += term.abs()));
        [sum, size]
    }

    /// As [`Self::sum`], over the width.
    pub(super) fn mean(&self, index: &[usize], term: impl Fn(&[usize]) -> f64) -> [f64; 2] {
        self.sum(index, term).map(|sum| sum / self.width())
    }
}
