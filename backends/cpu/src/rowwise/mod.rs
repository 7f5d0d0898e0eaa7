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
use self::lines::{Buffer, Lines, Tensors};
use crate::simd::LEVEL;
use crate::threads::share;

/// The elements in a band of short rows, which stays in L1.
const BAND: usize = 2048;

/// Takes a task's rows, and the most lines in a band.
type Kernel = unsafe fn(&Pass, &Invocation<'_>, Range<usize>, usize);

pub(crate) fn add(backend: Backend) -> Backend {
    backend
        .kernel(crate::threads::chunked("cpu_rowwise", "rowwise"))
        .kernel(KernelSpec::new("cpu_rowwise_across", "rowwise", &["M", "N"]).pow2_param("ROWS", 1, 128))
        .kernel(KernelSpec::new("cpu_rowwise_affine", "rowwise", &["M", "N"]).pow2_param("FEATURES", 16, 4096))
        .heuristics("backends/cpu/heuristics/rowwise.yaml", include_str!("../../heuristics/rowwise.yaml"))
        .with_override(Override::new("rowwise", "cpu simd", plan))
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    for pass in passes(planner)? {
        let (count, width) = (pass.rows.count(), pass.columns.count());
        let facts = [("M", count), ("N", width)];
        let run = if pass.compute == DType::F64 { kernel::<f64>(pass.formula) } else { kernel::<f32>(pass.formula) };
        let (rows, in_band) = if pass.formula == Formula::AffineBackward {
            let [features] = planner.choose("cpu_rowwise_affine", &facts, ["FEATURES"])?;
            (features, (BAND / features).max(1))
        } else {
            let [chunk] = planner.choose("cpu_rowwise", &[("N", count * width)], ["CHUNK"])?;
            let [together] =
                if rows_interleave(&pass) { planner.choose("cpu_rowwise_across", &facts, ["ROWS"])? } else { [1] };
            let in_band = (BAND / width.max(1)).max(1).next_multiple_of(together).min(count.max(1));
            (chunk.div_ceil(width.max(1)).next_multiple_of(in_band), in_band)
        };
        let step = move |call: &Invocation<'_>| {
            // SAFETY: each task has its own rows.
            let work = |tasks: Range<usize>| unsafe {
                run(&pass, call, tasks.start * rows..count.min(tasks.end * rows), in_band)
            };
            share(call.stream(), count.div_ceil(rows), rows * width.max(1), &work);
            Ok(())
        };
        // SAFETY: the tasks cover the rows, and the passes between them cover the outputs.
        unsafe { planner.call(step)? };
    }
    Ok(())
}

fn kernel<T: Real>(formula: Formula) -> Kernel {
    if formula == Formula::AffineBackward { affine::run::<T> } else { run::<T> }
}

/// Whether in some tensor a row's elements are far apart, and each lies beside the same element of the next row.
fn rows_interleave(pass: &Pass) -> bool {
    let [down, along] = [&pass.rows, &pass.columns].map(|walk| walk.dims()[0].1);
    down.iter().zip(along).any(|(&down, along)| down == 1 && along.abs() > 1)
}

/// # Safety
/// `call` has the planned tensors, and no other thread has these rows.
unsafe fn run<T: Real>(pass: &Pass, call: &Invocation<'_>, rows: Range<usize>, in_band: usize) {
    let mut inputs = [Slot::Input, Slot::Other, Slot::Weight, Slot::Addend].map(Buffer::<T>::new);
    let [mut outs, mut sums] = [Slot::Out, Slot::Sum].map(Buffer::<T>::new);
    let mut numbers = vec![T::default(); 4 * in_band];
    let spans = [rows, 0..pass.columns.count()];
    // SAFETY: passed on from the caller; the walks stay within the tensors, and no output overlaps an input.
    Tensors::new(pass, call).for_each_band([&pass.rows, &pass.columns], spans, in_band, |band| unsafe {
        let [mut x, other, weight, addend] = inputs.each_mut().map(|buffer| buffer.read(band));
        let mut parts = numbers.chunks_exact_mut(in_band).map(|part| &mut part[..band.lines]);
        let [mean, rstd, firsts, seconds] = [(); 4].map(|()| parts.next().unwrap_or_default());
        let [mean, rstd] =
            [(Slot::Mean, mean), (Slot::Rstd, rstd)].map(|(slot, spare)| Some(band.numbers(slot)?.view(spare)));
        if let (Formula::RmsNorm, Some(input), Some(residual)) = (pass.formula, x, other) {
            let sum = sums.room(band);
            dispatch!(*LEVEL, _ => for i in 0..band.lines {
                formulas::add(sum.line_mut(i), input.line(i), residual.line(i));
            });
            sums.write(band);
            // The norm is that of the sum as it was rounded.
            x = sums.read(band);
        }
        let out = outs.room(band);
        dispatch!(*LEVEL, _ => for i in 0..band.lines {
            let line = |lines: Option<Lines<T>>| lines.map(|lines| lines.line(i));
            let row = Row {
                x: line(x).unwrap_or_default(),
                other: line(other),
                weight: line(weight),
                addend: line(addend),
                mean: mean.map(|mean| mean[i]),
                rstd: rstd.map(|rstd| rstd[i]),
                eps: pass.eps,
            };
            [firsts[i], seconds[i]] = formulas::apply(pass.formula, &row, out.line_mut(i));
        });
        outs.write(band);
        if let Some(to) = band.numbers(Slot::First) {
            to.write(firsts);
        }
        if let Some(to) = band.numbers(Slot::Second) {
            to.write(seconds);
        }
    });
}
