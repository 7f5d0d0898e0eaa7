//! Each formula on one row, as a few plain loops that the compiler turns into vector code.

use gemcut_ops::rowwise::Formula;

use super::real::Real;
use crate::scaling::{safe_sums, scale_for};

const LANES: usize = 16;
/// The terms that are summed in the row's own type before they join a total in f64.
const BLOCK: usize = 32 * LANES;

/// A row's slots.
pub(super) struct Row<'a, T> {
    pub x: &'a [T],
    pub other: Option<&'a [T]>,
    pub weight: Option<&'a [T]>,
    pub addend: Option<&'a [T]>,
    pub mean: Option<T>,
    pub rstd: Option<T>,
    pub eps: f64,
}

/// Folds `term` of each pair in independent lanes, and then folds those.
#[inline(always)]
fn fold<T: Real>(a: &[T], b: &[T], start: T, term: impl Fn(T, T) -> T, combine: impl Fn(T, T) -> T) -> T {
    let (a, a_rest) = a.as_chunks::<LANES>();
    let (b, b_rest) = b.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] = combine(lanes[lane], term(a[lane], b[lane]));
        }
    }
    let mut rest = start;
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        rest = combine(rest, term(a, b));
    }
    if a.is_empty() {
        return rest;
    }
    for apart in [8, 4, 2, 1] {
        for lane in 0..apart {
            lanes[lane] = combine(lanes[lane], lanes[lane + apart]);
        }
    }
    combine(lanes[0], rest)
}

#[inline(always)]
fn sum<T: Real>(a: &[T], b: &[T], term: impl Fn(T, T) -> T + Copy) -> f64 {
    let mut total = 0.0;
    for (a, b) in a.chunks(BLOCK).zip(b.chunks(BLOCK)) {
        total += fold(a, b, T::default(), term, |x, y| x + y).into();
    }
    total
}

/// Fills `out` with `value` of each pair. It never reads `out`, which may be fresh memory.
#[inline(always)]
fn set<T: Real>(out: &mut [T], a: &[T], b: &[T], value: impl Fn(T, T) -> T) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = value(a, b);
    }
}

/// Replaces each of `out` with `value` of it and of the same element of `a` and `b`.
#[inline(always)]
fn update<T: Real>(out: &mut [T], a: &[T], b: &[T], value: impl Fn(T, T, T) -> T) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = value(*out, a, b);
    }
}

#[inline(always)]
pub(super) fn add<T: Real>(out: &mut [T], a: &[T], b: &[T]) {
    set(out, a, b, |a, b| a + b);
}

/// Fills `out`, and gives the row's `First` and `Second`.
#[inline(always)]
pub(super) fn apply<T: Real>(formula: Formula, row: &Row<'_, T>, out: &mut [T]) -> [T; 2] {
    let (x, grad) = (row.x, row.other.unwrap_or_default());
    match formula {
        Formula::Softmax | Formula::SafeSoftmax | Formula::LogSoftmax => softmax(formula, x, out),
        Formula::SoftmaxBackward => {
            let total = T::of(sum(grad, x, |g, y| g * y));
            set(out, grad, x, |g, y| y * (g - total));
        }
        Formula::LogSoftmaxBackward => {
            let total = T::of(sum(grad, grad, |g, _| g));
            set(
                out,
                grad,
                x,
                #[inline(always)]
                |g, y| g - y.exp() * total,
            );
        }
        Formula::LayerNorm => return layer_norm(row, out),
        Formula::RmsNorm => {
            let rstd = inverse_rms(row);
            scale_and_shift(row, out, |x| x * rstd);
            return [T::default(), rstd];
        }
        Formula::NormBackward => return [T::default(), norm_backward(row, grad, out)],
        Formula::AffineBackward => unreachable!("it has a kernel of its own"),
    }
    [T::default(); 2]
}

#[inline(always)]
fn softmax<T: Real>(formula: Formula, x: &[T], out: &mut [T]) {
    // The peak is finite even if all is masked, and a NaN is skipped here but reaches the total.
    let peak = fold(x, x, T::LOWEST, |x, _| x, |peak, x| if x > peak { x } else { peak });
    set(
        out,
        x,
        x,
        #[inline(always)]
        |x, _| (x - peak).exp(),
    );
    let total = sum(out, out, |power, _| power);
    if formula == Formula::LogSoftmax {
        let log = T::of(total.ln());
        set(out, x, x, |x, _| x - peak - log);
    } else if formula == Formula::Softmax || total != 0.0 {
        let scale = T::of(1.0 / total);
        update(out, x, x, |power, _, _| power * scale);
    }
}

#[inline(always)]
fn scale_and_shift<T: Real>(row: &Row<'_, T>, out: &mut [T], normal: impl Fn(T) -> T) {
    match (row.weight, row.addend) {
        (Some(weight), Some(addend)) => {
            for (((out, &x), &weight), &addend) in out.iter_mut().zip(row.x).zip(weight).zip(addend) {
                *out = normal(x) * weight + addend;
            }
        }
        (Some(weight), None) => set(out, row.x, weight, |x, weight| normal(x) * weight),
        (None, Some(addend)) => set(out, row.x, addend, |x, addend| normal(x) + addend),
        (None, None) => set(out, row.x, row.x, |x, _| normal(x)),
    }
}

/// What to divide a row by, if `squares` of it are out of range. What underflows does not count beside any usual eps.
#[inline(always)]
fn scale_if_needed<T: Real>(row: &Row<'_, T>, squares: f64) -> Option<f64> {
    if safe_sums(T::DTYPE).contains(&(squares + row.eps)) {
        return None;
    }
    let largest = row.x.iter().fold(row.eps.sqrt(), |largest, &x| largest.max(x.into().abs()));
    (largest > 0.0 && largest.is_finite()).then(|| scale_for(largest, T::DTYPE))
}

#[cold]
fn divided<T: Real>(x: &[T], scale: f64) -> Vec<T> {
    x.iter().map(|&x| x * T::of(1.0 / scale)).collect()
}

#[inline(always)]
fn inverse_rms<T: Real>(row: &Row<'_, T>) -> T {
    let count = row.x.len() as f64;
    let squares = sum(row.x, row.x, |x, _| x * x);
    let Some(scale) = scale_if_needed(row, squares) else { return T::of(1.0 / (squares / count + row.eps).sqrt()) };
    let x = divided(row.x, scale);
    T::of(1.0 / (sum(&x, &x, |x, _| x * x) / count + row.eps / scale / scale).sqrt() / scale)
}

/// An estimate of the mean, its correction, and the sum of the squared deviations.
#[inline(always)]
fn moments<T: Real>(x: &[T]) -> (T, T, f64) {
    let share = 1.0 / x.len().max(1) as f64;
    let centre = T::of(sum(x, x, |x, _| x) * share);
    let rest = T::of(sum(x, x, |x, _| x - centre) * share);
    (centre, rest, sum(x, x, |x, _| (x - centre - rest) * (x - centre - rest)))
}

#[inline(always)]
fn layer_norm<T: Real>(row: &Row<'_, T>, out: &mut [T]) -> [T; 2] {
    let (centre, rest, squares) = moments(row.x);
    if let Some(scale) = scale_if_needed(row, squares) {
        return scaled_layer_norm(row, out, scale);
    }
    let rstd = T::of(1.0 / (squares / row.x.len() as f64 + row.eps).sqrt());
    scale_and_shift(row, out, |x| (x - centre - rest) * rstd);
    [centre + rest, rstd]
}

#[cold]
fn scaled_layer_norm<T: Real>(row: &Row<'_, T>, out: &mut [T], scale: f64) -> [T; 2] {
    let x = divided(row.x, scale);
    let (centre, rest, squares) = moments(&x);
    // In a row of equal numbers eps is all there is, and scaled down it might underflow.
    let eps_scale = if squares == 0.0 { scale.min(1.0) } else { scale };
    let slope = 1.0 / (squares / x.len() as f64 + row.eps / eps_scale / eps_scale).sqrt();
    scale_and_shift(&Row { x: &x, ..*row }, out, |x| (x - centre - rest) * T::of(slope));
    [(centre + rest) * T::of(scale), T::of(slope / eps_scale)]
}

/// Gives the rstd that it used.
#[inline(always)]
fn norm_backward<T: Real>(row: &Row<'_, T>, grad: &[T], out: &mut [T]) -> T {
    let (x, mean, share) = (row.x, row.mean.unwrap_or_default(), 1.0 / row.x.len() as f64);
    let rstd = if let Some(rstd) = row.rstd { rstd } else { inverse_rms(row) };
    match row.weight {
        Some(weight) => set(out, grad, weight, |grad, weight| grad * weight),
        None => out.copy_from_slice(grad),
    }
    let level = if row.mean.is_some() { T::of(sum(out, out, |g, _| g) * share) } else { T::default() };
    // Normalised first, so that the sum cannot overflow.
    let normal = |x: T| (x - mean) * rstd;
    let slope = T::of(sum(out, x, |g, x| g * normal(x)) * share);
    match row.addend {
        Some(addend) => update(out, x, addend, |g, x, addend| (g - level - normal(x) * slope) * rstd + addend),
        None => update(out, x, x, |g, x, _| (g - level - normal(x) * slope) * rstd),
    }
    rstd
}
