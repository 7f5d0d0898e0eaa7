//! What the families share.

pub(crate) mod compose;
pub(crate) mod cpp;
pub(crate) mod formula;
pub mod lines;
pub(crate) mod lists;
pub(crate) mod slices;
pub(crate) mod staging;
pub(crate) mod statistics;
pub mod strides;
pub(crate) mod tiles;
pub mod values;
pub mod vector;

use gemcut_runtime::{DType, Dims, Error, Input, Layout, Operator, Result};

/// What a family's folder gives the library.
pub(crate) struct Family {
    pub ops: fn() -> Vec<Box<dyn Operator>>,
}

/// `reduce_lanes` and its kin, for kernels whose threads combine their values.
pub(crate) const LANES_SOURCE: &str = include_str!("kernels/lanes.cuh");

/// `Scaled`, for kernels that sum powers.
pub(crate) const SCALED_SOURCE: &str = include_str!("kernels/scaled.cuh");

pub(crate) fn require_float(name: &str, dtype: DType) -> Result<()> {
    match dtype.is_float() {
        true => Ok(()),
        false => Err(Error::invalid(name, format!("must be f64, f32, f16 or bf16, got {dtype}"))),
    }
}

pub(crate) fn require_like(name: &str, given: &Layout, dtype: DType, shape: &[usize]) -> Result<()> {
    if given.dtype() == dtype && given.shape() == shape {
        return Ok(());
    }
    Err(Error::invalid(name, format!("must be {dtype}{shape:?}, got {}{:?}", given.dtype(), given.shape())))
}

/// For cases: a name such as `f32/3x200/contiguous`.
pub(crate) fn name_of(input: &Input) -> String {
    let sizes: Vec<_> = input.shape.iter().map(usize::to_string).collect();
    let shape = if sizes.is_empty() { "0-d".into() } else { sizes.join("x") };
    format!("{}/{shape}/{}", input.dtype, input.arrangement.name())
}

/// For cases: the same tensor with its second dimension innermost.
pub(crate) fn channels_last(input: Input) -> Input {
    let layout = Layout::dense("a case", input.dtype, &input.shape, &strides::channels_innermost(input.shape.len()));
    input.strided(layout.expect("it is small").strides(), false)
}

/// For references: what a result may lose to rounding among the subnormals, in the arithmetic of `dtype`.
pub(crate) fn tiny(dtype: DType) -> f64 {
    4.0 * dtype.accumulator().smallest_subnormal()
}

/// For references: the error of a sum of so many products, relative to their magnitudes. Roundings to nearest add up as
/// a random walk. Matrix units, which take the half types, instead truncate the sum once for every few terms.
pub(crate) fn sum_error(dtype: DType, terms: usize) -> f64 {
    let truncations = if dtype.size() == 2 { terms as f64 / 8.0 } else { 0.0 };
    (4.0 + (terms as f64).sqrt() + truncations) * dtype.accumulator().epsilon()
}

/// For references: the index of the element that is `number` in row-major order.
pub(crate) fn unravel(mut number: usize, shape: &[usize]) -> Dims {
    let mut coordinates = Dims::from_elem(0, shape.len());
    for (digit, &size) in coordinates.iter_mut().zip(shape).rev() {
        *digit = number % size;
        number /= size;
    }
    coordinates
}

/// For references: exact enough to judge a sum in f64.
pub(crate) fn compensated_sum(values: impl Iterator<Item = f64>) -> f64 {
    let (total, lost) = values.fold((0.0_f64, 0.0), |(total, lost), x| {
        let next = total + x;
        let taken = next - total;
        (next, lost + (total - (next - taken)) + (x - taken))
    });
    if total.is_finite() { total + lost } else { total }
}
