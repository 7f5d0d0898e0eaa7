//! The row-wise family. A task takes whole rows, each of which stays in cache between the loops of its formula.

mod affine;
mod formulas;
mod lines;
mod real;

use std::ops::Range;

use fearless_simd::dispatch;
use gemcut_ops::rowwise::{Formula, Pass, Slot, passes};
use gemcut_runtime::{Backend, DType, Invocation, KernelSpec, Override, Planner, Result};
pub(crate) use real::Real;

use self::formulas::Row;
use self::lines::{Line, Tensors};
use crate::LEVEL;
use crate::threads::share;

type Kernel = unsafe fn(&Pass, &Invocation<'_>, Range<usize>);

pub(crate) fn add(backend: Backend) -> Backend {
    backend
        .kernel(crate::chunked("cpu_rowwise", "rowwise"))
        .kernel(KernelSpec::new("cpu_rowwise_affine", "rowwise", &["M", "N"]).pow2_param("FEATURES", 16, 4096))
        .heuristics("backends/cpu/heuristics/rowwise.yaml", include_str!("../../heuristics/rowwise.yaml"))
        .with_override(Override::new("rowwise", "cpu simd", plan))
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    for pass in passes(planner)? {
        let (count, width, is_wide) = (pass.rows.count(), pass.columns.count(), pass.compute == DType::F64);
        let (rows, run): (usize, Kernel) = match pass.formula {
            Formula::AffineBackward => {
                let [features] = planner.choose("cpu_rowwise_affine", &[("M", count), ("N", width)], ["FEATURES"])?;
                (features, if is_wide { affine::run::<f64> } else { affine::run::<f32> })
            }
            _ => {
                let [chunk] = planner.choose("cpu_rowwise", &[("N", count * width)], ["CHUNK"])?;
                (chunk.div_ceil(width.max(1)), if is_wide { run::<f64> } else { run::<f32> })
            }
        };
        let step = move |call: &Invocation<'_>| {
            // SAFETY: each task has its own rows.
            let work =
                |tasks: Range<usize>| unsafe { run(&pass, call, tasks.start * rows..count.min(tasks.end * rows)) };
            share(call.stream(), count.div_ceil(rows), rows * width.max(1), &work);
            Ok(())
        };
        // SAFETY: the tasks cover the rows, and the passes between them cover the outputs.
        unsafe { planner.call(step)? };
    }
    Ok(())
}

/// # Safety
/// `call` has the planned tensors, and no other thread has these rows.
unsafe fn run<T: Real>(pass: &Pass, call: &Invocation<'_>, rows: Range<usize>) {
    let (tensors, width) = (Tensors::new(pass, call), pass.columns.count());
    let mut lines = [Slot::Input, Slot::Other, Slot::Weight, Slot::Addend].map(Line::<T>::new);
    let (mut out, mut sum) =
        (vec![T::default(); width], vec![T::default(); if tensors.has(Slot::Sum) { width } else { 0 }]);
    for row in rows {
        let at = pass.rows.offsets(row);
        // SAFETY: passed on from the caller; the walks stay within the tensors, and no output overlaps an input.
        unsafe {
            let [x, other, weight, addend] =
                lines.each_mut().map(|line| line.read(&tensors, &pass.columns, 0..width, &at));
            let [mean, rstd] = [Slot::Mean, Slot::Rstd].map(|slot| tensors.number::<T>(slot, &at));
            let mut row = Row { x: x.unwrap_or_default(), other, weight, addend, mean, rstd, eps: pass.eps };
            if let (Formula::RmsNorm, Some(residual)) = (pass.formula, other) {
                dispatch!(*LEVEL, _ => formulas::add(&mut sum, row.x, residual));
                tensors.write(Slot::Sum, &pass.columns, 0, &at, &sum);
                // The norm is that of the sum as it was rounded.
                tensors.read(Slot::Sum, &pass.columns, 0, &at, &mut sum);
                row.x = &sum;
            }
            let [first, second] = dispatch!(*LEVEL, _ => formulas::apply(pass.formula, &row, &mut out));
            tensors.write(Slot::Out, &pass.columns, 0, &at, &out);
            tensors.put_number(Slot::First, &at, first);
            tensors.put_number(Slot::Second, &at, second);
        }
    }
}
