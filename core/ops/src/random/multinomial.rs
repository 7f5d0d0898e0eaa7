//! A checked call of `multinomial`, and what it makes of a weight.

use gemcut_runtime::{Args, DType, Dims, Error, GeneratorArg, Layout, Result, TensorArg, arguments};

use super::transforms::standard_exponential;
use crate::common::require_float;

/// With more, a row's quantized weights could overflow their sum.
const MAX_CATEGORIES: usize = 1 << 24;

arguments! {
    pub(super) struct MultinomialArgs<'a> {
        input: TensorArg<'a>,
        num_samples: i64,
        generator: GeneratorArg,
        replacement: bool = false,
    }
}

/// A vector of weights counts as one row.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Multinomial<'a> {
    pub input: TensorArg<'a>,
    pub generator: GeneratorArg,
    pub rows: usize,
    pub categories: usize,
    pub samples: usize,
    /// One sample is always drawn so, which is quicker.
    pub replaces: bool,
}

impl<'a> Multinomial<'a> {
    /// Checks a call.
    pub fn new(args: &'a Args) -> Result<Self> {
        let MultinomialArgs { input, num_samples, generator, replacement } = args.read();
        require_float("input", input.dtype())?;
        let (rows, categories) = match *input.shape() {
            [categories @ 1..=MAX_CATEGORIES] => (1, categories),
            [rows, categories @ 1..=MAX_CATEGORIES] => (rows, categories),
            ref shape => {
                let problem = format!("must be a vector or a matrix, with 1 to 2^24 weights in a row, got {shape:?}");
                return Err(Error::invalid("input", problem));
            }
        };
        if num_samples < 1 || (!replacement && num_samples > categories as i64) {
            let problem = format!("must be positive, and without replacement at most {categories}, got {num_samples}");
            return Err(Error::invalid("num_samples", problem));
        }
        let samples = num_samples as usize;
        Ok(Self { input, generator, rows, categories, samples, replaces: replacement || samples == 1 })
    }

    pub(super) fn output(&self) -> Result<Layout> {
        let mut shape = Dims::from_slice(self.input.shape());
        shape[self.input.rank() - 1] = self.samples;
        Layout::contiguous("num_samples", DType::I64, &shape)
    }

    /// The elements of the stream that a row takes: one for each sample, or without replacement, for each category.
    pub fn draws_per_row(&self) -> usize {
        if self.replaces { self.samples } else { self.categories }
    }
}

/// A weight over the largest of its row, divided in f64 or else in f32.
#[inline(always)]
fn ratio(dtype: DType, weight: f64, largest: f64) -> f64 {
    if dtype == DType::F64 { weight / largest } else { (weight as f32 / largest as f32).into() }
}

/// A weight as an integer, on a scale where the largest of its row is 2^38.
#[inline(always)]
pub fn quantized(dtype: DType, weight: f64, largest: f64) -> u64 {
    (ratio(dtype, weight, largest) * (1u64 << 38) as f64) as i64 as u64
}

/// Without replacement, categories are drawn in descending order of this. It is 0 only for a weight of 0.
#[inline(always)]
pub fn ranking_key(dtype: DType, weight: f64, largest: f64, word: u32) -> f64 {
    let ratio =
        if weight > 0.0 { ratio(dtype, weight, largest).max(dtype.accumulator().smallest_subnormal()) } else { 0.0 };
    let (scaled, exponential) = (ratio * (1u128 << 64) as f64, standard_exponential(word));
    if dtype == DType::F64 { scaled / f64::from(exponential) } else { (scaled as f32 / exponential).into() }
}
