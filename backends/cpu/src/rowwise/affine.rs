//! The gradients of a norm's weight and bias. A task takes some features down the whole batch, with its sums in f64.

use std::ops::Range;

use fearless_simd::dispatch;
use gemcut_ops::rowwise::{Pass, Slot};
use gemcut_runtime::Invocation;

use super::lines::{Buffer, Tensors};
use super::real::Real;
use crate::simd::LEVEL;

/// # Safety
/// `call` has the planned tensors, and no other thread has these features.
pub(super) unsafe fn run<T: Real>(pass: &Pass, call: &Invocation<'_>, features: Range<usize>, in_band: usize) {
    let tensors = Tensors::new(pass, call);
    let mut inputs = [Slot::Input, Slot::Other].map(Buffer::<T>::new);
    let [mut weights, mut biases] = [(); 2].map(|()| vec![0.0; features.len()]);
    let [mut means, mut rstds] = [(); 2].map(|()| vec![T::default(); in_band]);
    let spans = [0..pass.columns.count(), features.clone()];
    // SAFETY: passed on from the caller; the walks stay within the tensors, and no output overlaps an input.
    tensors.for_each_band([&pass.columns, &pass.rows], spans, in_band, |band| unsafe {
        let [Some(x), Some(grad)] = inputs.each_mut().map(|buffer| buffer.read(band)) else { return };
        if let Some(from) = band.numbers(Slot::Addend) {
            from.read(&mut means[..band.lines]);
        }
        if let Some(from) = band.numbers(Slot::Weight) {
            from.read(&mut rstds[..band.lines]);
        }
        dispatch!(*LEVEL, _ => for i in 0..band.lines {
            accumulate([&mut weights, &mut biases], x.line(i), grad.line(i), means[i], rstds[i]);
        });
    });
    let mut done = 0;
    // SAFETY: as above.
    tensors.for_each_band([&pass.rows, &pass.columns], [features, 0..0], usize::MAX, |band| unsafe {
        if let Some(to) = band.numbers(Slot::First) {
            to.write(&weights[done..done + band.lines]);
        }
        if let Some(to) = band.numbers(Slot::Second) {
            to.write(&biases[done..done + band.lines]);
        }
        done += band.lines;
    });
}

#[inline(always)]
fn accumulate<T: Real>([weights, biases]: [&mut [f64]; 2], x: &[T], grad: &[T], mean: T, rstd: T) {
    for (((weight, bias), &x), &grad) in weights.iter_mut().zip(biases).zip(x).zip(grad) {
        *weight += (grad * ((x - mean) * rstd)).into();
        *bias += grad.into();
    }
}
