//! The gradients of a norm's weight and bias. A task takes some features down the whole batch, with its sums in f64.

use std::ops::Range;

use fearless_simd::dispatch;
use gemcut_ops::rowwise::{Pass, SLOTS, Slot};
use gemcut_runtime::Invocation;

use super::Real;
use super::lines::{Line, Tensors};
use crate::LEVEL;

/// # Safety
/// `call` has the planned tensors, and no other thread has these features.
pub(super) unsafe fn run<T: Real>(pass: &Pass, call: &Invocation<'_>, features: Range<usize>) {
    let tensors = Tensors::new(pass, call);
    let mut lines = [Slot::Input, Slot::Other].map(Line::<T>::new);
    let [mut weights, mut biases] = [(); 2].map(|()| vec![0.0; features.len()]);
    // SAFETY: passed on from the caller; the walks stay within the tensors, and no output overlaps an input.
    unsafe {
        for sample in 0..pass.columns.count() {
            let at = pass.columns.offsets(sample);
            let [x, grad] =
                lines.each_mut().map(|line| line.read(&tensors, &pass.rows, features.clone(), &at).unwrap_or_default());
            let [mean, rstd] =
                [Slot::Addend, Slot::Weight].map(|slot| tensors.number::<T>(slot, &at).unwrap_or_default());
            dispatch!(*LEVEL, _ => accumulate([&mut weights, &mut biases], x, grad, mean, rstd));
        }
        tensors.write(Slot::First, &pass.rows, features.start, &[0; SLOTS], &weights);
        tensors.write(Slot::Second, &pass.rows, features.start, &[0; SLOTS], &biases);
    }
}

#[inline(always)]
fn accumulate<T: Real>([weights, biases]: [&mut [f64]; 2], x: &[T], grad: &[T], mean: T, rstd: T) {
    for (((weight, bias), &x), &grad) in weights.iter_mut().zip(biases).zip(x).zip(grad) {
        *weight += (grad * ((x - mean) * rstd)).into();
        *bias += grad.into();
    }
}
