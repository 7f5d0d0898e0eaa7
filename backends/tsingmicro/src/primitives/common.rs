//! What the simulated routines share: queueing, walks through tensors, and arithmetic.

use gemcut_plugin::{Chip, DType, Layout, Planner, Result, Scalar, Walk};

use crate::driver::SIMULATOR;

/// # Safety
/// The routine writes every element of every output, and nothing else.
pub(super) unsafe fn queue(
    planner: &mut Planner<'_>,
    routine: impl Fn(&Chip) + Clone + Send + Sync + 'static,
) -> Result<()> {
    // SAFETY: passed on from the caller.
    unsafe { SIMULATOR.plan_routine(planner, None, routine) }
}

/// Steps in row-major order through those dimensions of `shape` that `keep` accepts. A tensor broadcasts to it.
pub(super) fn walk<const N: usize>(shape: &[usize], tensors: [&Layout; N], keep: impl Fn(usize) -> bool) -> Walk<N> {
    let strides = tensors.map(|tensor| tensor.broadcast_strides(tensor.rank(), shape.len().max(tensor.rank())));
    Walk::new(
        (0..shape.len())
            .rev()
            .filter(|&dim| keep(dim))
            .map(|dim| (shape[dim], strides.each_ref().map(|own| own.get(dim).copied().unwrap_or(0)))),
    )
}

/// Calls `visit` with the offsets of some positions, in order.
pub(super) fn for_each<const N: usize>(
    walk: &Walk<N>,
    positions: std::ops::Range<usize>,
    mut visit: impl FnMut([isize; N]),
) {
    walk.for_each_run(positions, |first, length| {
        (0..length as isize).for_each(|i| visit(std::array::from_fn(|own| first[own] + i * walk.dims()[0].1[own])));
    });
}

/// The size and the stride along `dim`. A 0-d tensor has one element there.
pub(super) fn along(tensor: &Layout, dim: usize) -> (usize, isize) {
    tensor.shape().get(dim).map_or((1, 0), |&size| (size, tensor.strides()[dim]))
}

pub(super) fn wrapped(dim: i64, tensor: &Layout) -> usize {
    dim.rem_euclid(tensor.rank().max(1) as i64) as usize
}

/// The chip's arithmetic for `dtype`: integers wrap, and each result of a half type is an f32.
pub(super) fn arithmetic(
    dtype: DType,
    [a, b]: [Scalar; 2],
    integer: fn(i64, i64) -> i64,
    float: fn(f64, f64) -> f64,
) -> Scalar {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(integer(a, b)),
        _ if dtype == DType::F64 => float(a.to_f64(), b.to_f64()).into(),
        _ => f64::from(float(a.to_f64(), b.to_f64()) as f32).into(),
    }
}

pub(super) fn add(dtype: DType, a: Scalar, b: Scalar) -> Scalar {
    arithmetic(dtype, [a, b], i64::wrapping_add, |a, b| a + b)
}

pub(super) fn multiply(dtype: DType, a: Scalar, b: Scalar) -> Scalar {
    arithmetic(dtype, [a, b], i64::wrapping_mul, |a, b| a * b)
}

/// NaN is the largest value, and -0 equals 0.
pub(super) fn compare(a: Scalar, b: Scalar) -> std::cmp::Ordering {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => a.cmp(&b),
        _ => a.to_f64().partial_cmp(&b.to_f64()).unwrap_or(a.to_f64().is_nan().cmp(&b.to_f64().is_nan())),
    }
}
