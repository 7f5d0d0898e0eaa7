//! `cdist_backward`. A task takes some own rows by some features, and passes a run of the other rows over each in a
//! fixed order, with vectors along the features. The vector units bound it.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use gemcut_ops::distance::{Backward, Gradient, Matrices, Power};
use gemcut_runtime::{Invocation, Planner, Result};

use super::sums::{RUN, integer_power, lanes};
use crate::convert::Run;
use crate::math::{Real, Vector};
use crate::scratch::with_scratch;
use crate::simd::LEVEL;
use crate::threads::share;

pub(super) fn plan<A: Real>(planner: &mut Planner<'_>, call: Backward) -> Result<()> {
    let call = call.with_precise_distances(planner, super::forward::plan::<A>)?;
    for gradient in call.gradients(planner.outputs) {
        let [rows, depth] = planner.choose("cpu_cdist_backward", &gradient.facts(), ["ROWS", "DEPTH"])?;
        let (rows, depth) = (rows.min(gradient.m), depth.min(gradient.k.next_multiple_of(lanes::<A>())));
        let tasks = gradient.kept.count() * gradient.m.div_ceil(rows) * gradient.k.div_ceil(depth);
        let cost = (rows * (depth + 16)).saturating_mul(gradient.n * gradient.summed.count() + 1) / 8;
        let step = move |call: &Invocation<'_>| {
            share(call.stream(), tasks, cost, &|tasks| tiles::<A>(&gradient, [rows, depth], call, tasks));
            Ok(())
        };
        // SAFETY: the tasks cover the output.
        unsafe { planner.call(step) }?;
    }
    Ok(())
}

fn tiles<A: Real>(gradient: &Gradient, [rows, depth]: [usize; 2], call: &Invocation<'_>, tasks: Range<usize>) {
    let Gradient { m, n, k, .. } = *gradient;
    let run = |tensor: &Matrices, offset: isize, row: usize, column: usize| {
        let start = offset + row as isize * tensor.strides[0];
        Run::new(call.address(tensor.memory), tensor.dtype(), start, tensor.strides[1]).skip(column)
    };
    let (down, across) = (m.div_ceil(rows), k.div_ceil(depth));
    let batches = if gradient.norm.power == Power::Count { 0 } else { gradient.summed.count() };
    let lengths = [rows * depth, rows * depth, rows * depth, RUN * depth, RUN, RUN];
    with_scratch::<A, 6>(lengths, |[own, totals, carries, others, grads, distances]| {
        for task in tasks {
            let (top, left) = (task / across % down * rows, task % across * depth);
            let (height, width) = (rows.min(m - top), depth.min(k - left));
            let kept = gradient.kept.offsets(task / across / down);
            totals.fill(A::default());
            carries.fill(A::default());
            // SAFETY: every row and feature is within the planned tensors, and no other task has this tile.
            unsafe {
                let gather = |to: &mut [A], tensor, offset, rows: Range<usize>| {
                    for (row, to) in rows.zip(to.chunks_exact_mut(depth)) {
                        run(tensor, offset, row, left).read(&mut to[..width]);
                        to[width..].fill(A::default());
                    }
                };
                gather(own, &gradient.own, kept[3], top..top + height);
                for (batch, first) in
                    (0..batches).flat_map(|batch| (0..n).step_by(RUN).map(move |first| (batch, first)))
                {
                    let (summed, count) = (gradient.summed.offsets(batch), RUN.min(n - first));
                    gather(others, &gradient.other, kept[0] + summed[0], first..first + count);
                    for i in 0..height {
                        let pairs = |tensor, number: usize| run(tensor, kept[number] + summed[number], top + i, first);
                        let row = i * depth..(i + 1) * depth;
                        let work = Work {
                            own: &own[row.clone()],
                            others,
                            grads: pairs(&gradient.grad, 1).view(&mut grads[..count]),
                            distances: pairs(&gradient.distances, 2).view(&mut distances[..count]),
                            totals: &mut totals[row.clone()],
                            carries: &mut carries[row],
                        };
                        dispatch!(*LEVEL, simd => add_slopes(simd, gradient, work));
                    }
                }
                totals.iter_mut().zip(&*carries).for_each(|(total, carry)| *total += carry);
                for (i, totals) in totals.chunks_exact(depth).take(height).enumerate() {
                    run(&gradient.out, kept[4], top + i, left).write(&totals[..width]);
                }
            }
        }
    });
}

/// One own row against a run of other rows. Every row is as long as `own`, in whole vectors.
struct Work<'a, A> {
    own: &'a [A],
    others: &'a [A],
    grads: &'a [A],
    distances: &'a [A],
    totals: &'a mut [A],
    carries: &'a mut [A],
}

#[inline(always)]
fn add_slopes<A: Real, S: Simd>(simd: S, gradient: &Gradient, work: Work<'_, A>) {
    let (zero, one) = (Vector::<A, S>::splat(simd, A::default()), Vector::<A, S>::splat(simd, A::from(true)));
    let limit = Vector::<A, S>::splat(simd, A::from_f64(gradient.norm.ratio_limit()));
    let exponent = A::from_f64(gradient.norm.p - 1.0);
    let Work { own, others, grads, distances, totals, carries } = work;

    // The inverse of a subnormal distance overflows, so such a pair is scaled up first.
    let (mut scales, mut inverses) = ([A::default(); RUN], [A::default(); RUN]);
    for ((scale, inverse), &distance) in scales.iter_mut().zip(&mut inverses).zip(distances) {
        *scale = A::from(true) / if distance < A::SMALLEST_NORMAL { A::SMALLEST_NORMAL } else { A::from(true) };
        *inverse = if distance == A::default() { distance } else { A::from(true) / (distance * *scale) };
    }

    // A macro, because a closure would not inherit the instruction set.
    macro_rules! add {
        ($j:ident, $d:ident => $slope:expr) => {{
            let lanes = Vector::<A, S>::LEN;
            for at in (0..own.len()).step_by(lanes).map(|start| start..start + lanes) {
                let mine = Vector::<A, S>::from_slice(simd, &own[at.clone()]);
                let mut runs = [Vector::<A, S>::from_slice(simd, &carries[at.clone()]), zero];
                for ($j, (other, &grad)) in others.chunks_exact(own.len()).zip(grads).enumerate().take(RUN) {
                    let $d = mine - Vector::<A, S>::from_slice(simd, &other[at.clone()]);
                    runs = [runs[1], $slope.mul_add(Vector::<A, S>::splat(simd, grad), runs[0])];
                }
                let (before, run) = (Vector::<A, S>::from_slice(simd, &totals[at.clone()]), runs[0] + runs[1]);
                let total = before + run;
                total.store_slice(&mut totals[at.clone()]);
                total.is_finite().select(run - (total - before), zero).store_slice(&mut carries[at]);
            }
        }};
    }
    macro_rules! sign {
        ($d:ident) => {
            $d.abs().simd_gt(zero).select(one.copysign($d), $d)
        };
    }
    macro_rules! add_powers {
        ($ratio:ident => $power:expr) => {
            add!(j, d => {
                let $ratio = (d * scales[j] * inverses[j]).abs();
                let $ratio = $ratio.simd_gt(limit).select(limit, $ratio);
                $power.copysign(d)
            })
        };
    }
    match gradient.norm.power {
        Power::Count => {}
        Power::One => add!(_j, d => sign!(d)),
        Power::Two => add!(j, d => d * scales[j] * inverses[j]),
        Power::Largest => {
            add!(j, d => sign!(d) * d.abs().simd_eq(Vector::<A, S>::splat(simd, distances[j])).select(one, zero))
        }
        Power::Integer(n) => add_powers!(ratio => integer_power(ratio, n - 1)),
        Power::Half(_) | Power::General | Power::Fraction
            if gradient.norm.p < 2.0 && may_underflow(own, others, distances) =>
        {
            add!(j, d => Vector::<A, S>::from_fn(simd, |lane| root_slope(d[lane], distances[j], gradient.norm.p)))
        }
        Power::Half(_) | Power::General | Power::Fraction => {
            add_powers!(ratio => ratio.simd_eq(zero).select(zero, A::pow(simd, ratio, exponent)))
        }
    }
}

/// Whether some difference's ratio to its distance could underflow. The root of such a ratio is not small.
#[inline(always)]
fn may_underflow<A: Real>(own: &[A], others: &[A], distances: &[A]) -> bool {
    let (zero, small, large) = (A::default(), A::from_f64(1e-18), A::from_f64(1e12));
    let is_small = |any: bool, &value: &A| any | ((value != zero) & (value < small) & (zero - value < small));
    let others = &others[..own.len() * distances.len()];
    own.iter().chain(others).fold(false, is_small) || distances.iter().any(|&distance| distance > large)
}

/// The slope of a distance along the difference `d`, without their ratio.
#[cold]
fn root_slope<A: Real>(d: A, distance: A, p: f64) -> A {
    let (d, distance) = (d.to_f64(), distance.to_f64());
    let slope = (d.abs().powf(p - 1.0) / distance.powf(p - 1.0)).copysign(d);
    let is_flat = distance == 0.0 || (d.abs() / distance == 0.0 && (d == 0.0 || distance.is_infinite()));
    A::from_f64(if is_flat { 0.0 } else { slope })
}
