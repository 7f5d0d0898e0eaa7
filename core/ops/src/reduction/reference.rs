//! Each result computed plainly in f64, with a bound on what rounding may add.

use gemcut_runtime::{Dims, Expected, Sample, Scalar};

use super::call::Reduction;
use super::table::{Combine, Finish, Method, Transform};
use crate::common::compensated_sum as sum;

/// No element passes through more roundings than this: its batch, a chain of batches, and the trees above them.
const DEEPEST: usize = 400;

pub(super) fn expected(call: &Reduction<'_>, input: &Sample, output: usize, index: &[usize]) -> Expected {
    let elements = || elements(call, input, index);
    let floats = || elements().map(Scalar::to_f64);
    let epsilon = call.accumulator().epsilon();
    let error = (call.count.min(DEEPEST) / 2 + 2) as f64 * epsilon;
    let tiny = 2.0 * call.accumulator().smallest_subnormal();
    let within = |value: f64, tolerance: f64| Expected::within(value, tolerance + tiny);
    // Either zero may win a tie between the two.
    let either_zero = |value: Scalar| if value == 0.0.into() { within(0.0, 0.0) } else { Expected::exactly(value) };
    match call.method {
        Method::Position { largest } => match extreme(elements(), largest) {
            Some((position, _)) if call.is_index(output) => Expected::exactly(Scalar::Int(position as i64)),
            found => Expected::exactly(found.expect("an empty choice is refused").1),
        },
        Method::Range => either_zero(extreme(elements(), output == 1).expect("an empty choice is refused").1),
        Method::Fold(transform, combine @ (Combine::Larger | Combine::Smaller), _) => {
            let transformed =
                elements().map(|x| if transform == Transform::Magnitude { x.to_f64().abs().into() } else { x });
            either_zero(
                extreme(transformed, combine == Combine::Larger).map_or(call.identity(combine), |found| found.1),
            )
        }
        Method::Fold(_, combine, _) if !call.rounded.is_float() => {
            let integers = elements().map(|x| if let Scalar::Int(x) = x { x } else { x.to_f64() as i64 });
            Expected::exactly(Scalar::Int(match combine {
                Combine::Multiply => integers.fold(1, i64::wrapping_mul),
                _ => integers.fold(0, i64::wrapping_add),
            }))
        }
        Method::Fold(_, Combine::Multiply, _) => {
            let product: f64 = floats().product();
            within(product, call.count as f64 * (epsilon * product.abs()).max(tiny))
        }
        Method::Fold(transform, _, finish) => {
            let magnitudes = || floats().map(f64::abs);
            let scale = match finish {
                Finish::Same => 1.0,
                _ if call.ord < 0.0 => scale_for(magnitudes().fold(f64::INFINITY, f64::min)),
                _ => scale_for(magnitudes().fold(0.0, f64::max)),
            };
            let floats = || floats().map(|x| x / scale);
            let transformed = |x: f64| match transform {
                Transform::NanToZero if x.is_nan() => 0.0,
                Transform::Same | Transform::NanToZero => x,
                Transform::Magnitude => x.abs(),
                Transform::Square | Transform::Power => x.abs().powf(call.ord),
            };
            let (total, size) = (sum(floats().map(transformed)), sum(floats().map(|x| transformed(x).abs())));
            let norm = total.powf(1.0 / call.ord) * scale;
            match finish {
                Finish::Same => within(total, error * size),
                Finish::Divide => within(total / call.divisor * scale, error * size / call.divisor * scale),
                Finish::SquareRoot => within(norm, error * norm),
                // The order and its reciprocal are rounded too, which counts for more the further a power is from 1.
                Finish::Root => {
                    let powers = 4.0 + 4.0 / call.ord.abs() + norm.max(tiny).ln().abs();
                    within(norm, (error / call.ord.abs() + powers * epsilon) * norm)
                }
            }
        }
        Method::Moments { root } => {
            let scale = scale_for(floats().fold(0.0, |largest, x| largest.max(x.abs())));
            let floats = || floats().map(|x| x / scale);
            let centre = floats().next().unwrap_or(0.0);
            let rest = sum(floats().map(|x| x - centre)) / call.count as f64;
            let deviations = || floats().map(|x| (x - centre - rest).abs());
            if output == 1 {
                // It is NaN if any element is infinite, as PyTorch's is unless that element comes last.
                let mean = if floats().all(f64::is_finite) { centre + rest } else { f64::NAN };
                let tolerance = epsilon * mean.abs() + 2.0 * error * deviations().fold(0.0, f64::max);
                return within(mean * scale, tolerance * scale);
            }
            let variance = sum(deviations().map(|deviation| deviation * deviation)) / call.divisor;
            let spread = if root { variance.sqrt() * scale } else { variance * scale * scale };
            within(spread, 2.0 * error * spread)
        }
        Method::LogSumExp => {
            let peak = floats().fold(f64::MIN, f64::max).min(f64::MAX);
            let value = peak + sum(floats().map(|x| (x - peak).exp())).ln();
            within(value, 2.0 * error + epsilon * value.abs())
        }
    }
}

/// The elements behind the result at `index`, in row-major order.
fn elements(call: &Reduction<'_>, input: &Sample, index: &[usize]) -> impl Iterator<Item = Scalar> {
    let shape = call.input.shape();
    let mut at = Dims::from_elem(0, shape.len());
    call.output_dims().zip(index).for_each(|(dim, &i)| at[dim] = i);
    (0..call.count).map(move |_| {
        let element = call.rounded.round(input.at(&at));
        for dim in (0..shape.len()).rev().filter(|&dim| call.reduces(dim)) {
            at[dim] = (at[dim] + 1) % shape[dim];
            if at[dim] > 0 {
                break;
            }
        }
        element
    })
}

/// A power of two near `magnitude`. Elements are divided by it, so that f64 holds their sums and powers.
fn scale_for(magnitude: f64) -> f64 {
    let scale = f64::from_bits(magnitude.to_bits() >> 52 << 52).max(f64::MIN_POSITIVE);
    if scale.is_finite() { scale } else { 1.0 }
}

fn extreme(values: impl Iterator<Item = Scalar>, largest: bool) -> Option<(usize, Scalar)> {
    let beats = |new: Scalar, old: Scalar| match (new, old) {
        (Scalar::Int(new), Scalar::Int(old)) => new != old && (new > old) == largest,
        _ if new.to_f64().is_nan() || old.to_f64().is_nan() => !old.to_f64().is_nan(),
        _ => new != old && (new.to_f64() > old.to_f64()) == largest,
    };
    values.enumerate().reduce(|old, new| if beats(new.1, old.1) { new } else { old })
}
