//! The scan family. A task takes whole lines, a strip at a time, and keeps its totals in f64 or i64. Columns advance
//! side by side in vectors; along a row, the latency of the running total bounds it.

use std::ops::Range;

use fearless_simd::dispatch;
use gemcut_ops::common::lines::Lines;
use gemcut_ops::scan::{Scan, ScanCall};
use gemcut_runtime::{Backend, DType, Element, Invocation, Memory, Override, Planner, Result, Scalar};

use crate::convert::{Run, convert};
use crate::simd::LEVEL;
use crate::threads::share;

const STRIP: usize = 512;
/// Fewer neighbouring columns than this are taken one at a time.
const FEWEST_COLUMNS: usize = 8;
/// A task takes at least this many columns, so that it uses whole cache lines.
const COLUMNS_IN_TASK: usize = 128;

pub(crate) fn add(backend: Backend) -> Backend {
    backend
        .kernel(crate::threads::chunked("cpu_scan", "scan"))
        .heuristics("backends/cpu/heuristics/scan.yaml", include_str!("../../heuristics/scan.yaml"))
        .with_override(Override::new("scan", "cpu simd", plan))
}

#[inline(always)]
fn cast<To: Element>(value: impl Element) -> To {
    To::from_scalar(value.to_scalar())
}

struct Work {
    scan: Scan,
    input: Memory,
    lines: Lines<2>,
    /// The input's and the output's.
    dtypes: [DType; 2],
    by_columns: bool,
}

impl Work {
    /// Has `change` turn `count` inputs into as many results.
    ///
    /// # Safety
    /// Both runs have `count` valid elements, at most `STRIP`, and no other thread has them.
    #[inline(always)]
    unsafe fn strip<S: Element>(
        [mut from, to]: [Run; 2],
        count: usize,
        [inputs, results]: &mut [[S; STRIP]; 2],
        change: impl FnOnce(&[S], &mut [S]),
    ) {
        // SAFETY: passed on from the caller. `results` has room for the half type, and is read before it is reused.
        unsafe {
            if from.dtype != to.dtype && matches!(to.dtype, DType::F16 | DType::BF16) {
                let rounded = Run::new(results.as_mut_ptr().cast(), to.dtype, 0, 1);
                convert(rounded, from, count);
                from = rounded;
            }
            change(from.view(&mut inputs[..count]), &mut results[..count]);
            to.write(&results[..count]);
        }
    }

    /// Returns the total after `values`. Groups of four are summed apart from it, which shortens the chain of dependent
    /// additions.
    #[inline(always)]
    fn along<S: Element, A: Element>(
        &self,
        mut total: A,
        values: &[S],
        results: &mut [S],
        combine: impl Fn(A, A) -> A,
    ) -> A {
        let grouped = if self.scan == Scan::LogSumExp { 0 } else { values.len() / 4 * 4 };
        for (values, results) in values[..grouped].chunks_exact(4).zip(results.chunks_exact_mut(4)) {
            let mut running: [A; 4] = std::array::from_fn(|i| cast(values[i]));
            (1..4).for_each(|i| running[i] = combine(running[i - 1], running[i]));
            (0..4).for_each(|i| results[i] = cast(combine(total, running[i])));
            total = combine(total, running[3]);
        }
        for (&value, result) in values[grouped..].iter().zip(&mut results[grouped..]) {
            total = combine(total, cast(value));
            *result = cast(total);
        }
        total
    }

    /// Scans the lines in `range`, as `S`s with totals of type `A`.
    ///
    /// # Safety
    /// `call` has the planned tensors, and no other thread has these lines.
    unsafe fn run<S: Element, A: Element>(
        &self,
        call: &Invocation<'_>,
        range: Range<usize>,
        combine: impl Fn(A, A) -> A + Copy,
    ) {
        let Lines { ref starts, length, steps } = self.lines;
        let identity = A::from_scalar(Scalar::Float(self.scan.identity()));
        let beside = starts.dims()[0].1;
        let bases = [self.input, Memory::Output(0)].map(|memory| call.address(memory));
        let mut spare = [[S::default(); STRIP]; 2];
        // Short rows that follow each other share a strip.
        let rows_in_strip =
            if beside == steps.map(|step| step * length as isize) { (STRIP / length).max(1) } else { 1 };
        starts.for_each_run(range, |offsets, count| {
            let at = |line: usize, position: usize, strides: [isize; 2]| {
                let offset = |i: usize| offsets[i] + line as isize * beside[i] + position as isize * steps[i];
                [0, 1].map(|i| Run::new(bases[i], self.dtypes[i], offset(i), strides[i]))
            };
            if self.by_columns {
                for line in (0..count).step_by(STRIP) {
                    let mut totals = [identity; STRIP];
                    let mut advance = |values: &[S], results: &mut [S]| {
                        dispatch!(*LEVEL, _ => for ((total, &x), result) in totals.iter_mut().zip(values).zip(results) {
                            *total = combine(*total, cast(x));
                            *result = cast(*total);
                        })
                    };
                    for position in 0..length {
                        let runs = at(line, position, beside);
                        // SAFETY: these are elements of this task's lines.
                        unsafe { Self::strip(runs, STRIP.min(count - line), &mut spare, &mut advance) };
                    }
                }
                return;
            }
            for line in (0..count).step_by(rows_in_strip) {
                let elements = rows_in_strip.min(count - line) * length;
                let mut carry = identity;
                for position in (0..elements).step_by(STRIP) {
                    let advance = |values: &[S], results: &mut [S]| {
                        for (values, results) in values.chunks(length).zip(results.chunks_mut(length)) {
                            carry = self.along(if position == 0 { identity } else { carry }, values, results, combine);
                        }
                    };
                    let runs = at(line, position, steps);
                    // SAFETY: these are elements of this task's lines.
                    unsafe { Self::strip(runs, STRIP.min(elements - position), &mut spare, advance) };
                }
            }
        });
    }

    /// # Safety
    /// As for [`Work::run`].
    unsafe fn run_typed(&self, call: &Invocation<'_>, range: Range<usize>) {
        // Each scan gets loops of its own.
        macro_rules! each_scan {
            ($stored:ty, $formula:ident) => {
                match self.scan {
                    Scan::Sum => self.run::<$stored, _>(call, range, |a, b| Scan::Sum.$formula(a, b)),
                    Scan::Product => self.run::<$stored, _>(call, range, |a, b| Scan::Product.$formula(a, b)),
                    scan => self.run::<$stored, _>(call, range, move |a, b| scan.$formula(a, b)),
                }
            };
        }
        // SAFETY: passed on from the caller.
        unsafe {
            match self.dtypes[1].accumulator() {
                DType::F64 => each_scan!(f64, combine_floats),
                DType::F32 => each_scan!(f32, combine_floats),
                _ => each_scan!(i64, combine_integers),
            }
        }
    }
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let call @ ScanCall { scan, input, .. } = ScanCall::new(planner.op, planner.args)?;
    let out = &planner.outputs[0];
    let lines = call.lines(out)?;
    let [chunk] = planner.choose("cpu_scan", &[("N", out.numel())], ["CHUNK"])?;
    let count = lines.starts.count();
    let by_columns = lines.are_columns() && lines.starts.dims()[0].0 >= FEWEST_COLUMNS;
    let in_task = chunk.div_ceil(lines.length).next_multiple_of(if by_columns { COLUMNS_IN_TASK } else { 1 });
    let cost = in_task.min(count) * lines.length * if scan == Scan::LogSumExp { 20 } else { 1 };
    let work = Work { scan, input: input.memory(), lines, dtypes: [input.dtype(), out.dtype()], by_columns };
    let step = move |call: &Invocation<'_>| {
        // SAFETY: each task has its own lines.
        let run = |tasks: Range<usize>| unsafe {
            work.run_typed(call, tasks.start * in_task..count.min(tasks.end * in_task))
        };
        share(call.stream(), count.div_ceil(in_task), cost, &run);
        Ok(())
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}
