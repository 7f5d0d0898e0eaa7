//! Compares an output with the reference, element by element.

use gemcut_runtime::{Expected, Reference, Sample, Scalar};
use rayon::prelude::*;

use crate::catalog::mix;
use crate::storage::unravel;

/// The positions to judge among `count`: all of them, or about `most`, at both ends, around each multiple of 2^30 and
/// at random.
pub(crate) fn positions(count: usize, most: usize) -> Vec<usize> {
    if count <= most {
        return (0..count).collect();
    }
    let marks: Vec<_> = (0..count).step_by(1 << 30).chain([count]).collect();
    let reach = most / (4 * marks.len());
    let near = marks.into_iter().flat_map(|mark| mark.saturating_sub(reach)..count.min(mark + reach));
    near.chain((0..most as u64 / 2).map(|draw| mix(draw) as usize % count)).collect()
}

struct Miss {
    position: usize,
    expected: Expected,
    actual: Scalar,
    /// The error over the tolerance. A wrong NaN or infinity is the worst there is.
    badness: f64,
}

/// Says how many of `positions` are wrong, and which is worst.
pub(crate) fn judge(
    reference: &Reference<'_>,
    output: usize,
    actual: &Sample,
    positions: &[usize],
) -> Result<(), String> {
    let (shape, dtype) = (actual.layout().shape(), actual.layout().dtype());
    let miss = |&position: &usize| {
        let index = unravel(position, shape);
        let (expected, actual) = (reference(output, &index), actual.at(&index));
        let badness = (actual.to_f64() - expected.value.to_f64()).abs() / expected.tolerance.max(1e-300);
        let badness = if badness.is_nan() { f64::INFINITY } else { badness };
        (!expected.admits(actual, dtype)).then_some((1usize, Miss { position, expected, actual, badness }))
    };
    let worse = |(m, a): (usize, Miss), (n, b): (usize, Miss)| (m + n, if b.badness > a.badness { b } else { a });
    // Where few are judged, each may take seconds.
    let Some((count, worst)) =
        positions.par_iter().with_min_len((positions.len() / 16).clamp(1, 16)).filter_map(miss).reduce_with(worse)
    else {
        return Ok(());
    };
    Err(format!(
        "{count} of {} elements are wrong; the worst is at {:?}: expected {} within {:.2e}, got {}",
        positions.len(),
        unravel(worst.position, shape),
        worst.expected.value,
        worst.expected.tolerance,
        worst.actual
    ))
}
