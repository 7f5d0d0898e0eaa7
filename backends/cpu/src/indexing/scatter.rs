//! Any write by indices. After the indices are checked and the output is started, a task takes some lists and a piece
//! of their columns, and applies the entries in order. So one list of short rows runs on one thread.

use std::num::Wrapping;
use std::ops::{Add, Mul, Range};

use fearless_simd::dispatch;
use gemcut_ops::common::vector::word;
use gemcut_ops::indexing::{Selection, Write};
use gemcut_runtime::{DType, Element, Invocation, Memory, Planner, Result, Scalar, ScalarArg, Walk, with_element};

use super::subscripts::Subscripts;
use crate::convert::{Run, convert, copy_row};
use crate::simd::LEVEL;
use crate::threads::{share, try_share};

/// The columns of a half type that are summed in f32 at once.
const STRIP: usize = 256;

struct Scatter {
    subscripts: Subscripts,
    /// Over the source and the output.
    columns: Walk<2>,
    write: Write,
    dtype: DType,
    /// The source, unless it is a number.
    source: Option<Memory>,
    number: Option<ScalarArg>,
}

/// Applies some entries to some columns.
///
/// # Safety
/// The call has the planned tensors, and no other thread has the same column of any of these entries' lists.
type Apply = unsafe fn(&Scatter, &Invocation<'_>, Range<usize>, Range<usize>) -> Result<()>;

impl Scatter {
    fn alpha(&self, call: &Invocation<'_>) -> Scalar {
        self.write.alpha.map_or(Scalar::Int(1), |alpha| call.scalar(alpha.position))
    }

    fn source(&self) -> Memory {
        self.source.expect("the source is not a number")
    }

    /// Calls `row(to, from, steps, count)` with offsets in the output and the source.
    ///
    /// # Safety
    /// `call` has the planned tensors.
    #[inline(always)]
    unsafe fn for_each_row(
        &self,
        call: &Invocation<'_>,
        entries: Range<usize>,
        columns: Range<usize>,
        row: impl Fn(isize, isize, [isize; 2], usize),
    ) -> Result<()> {
        let [from_step, to_step] = self.columns.dims()[0].1;
        let skipped = self.skipped();
        // SAFETY: passed on from the caller.
        unsafe {
            self.subscripts.for_each_strip(call, entries, |strip| {
                self.columns.for_each_run(columns.clone(), |[from, to], count| {
                    for (&slot, i) in strip.table.iter().zip(0..).filter(|entry| Some(*entry.0) != skipped) {
                        row(slot as isize + to, strip.plain + i * strip.step + from, [to_step, from_step], count);
                    }
                })
            })
        }
    }

    /// The skipped slot's offset. An op that has one has only one list.
    fn skipped(&self) -> Option<i64> {
        self.write.skipped.map(|slot| self.subscripts.slots.offsets(slot)[0] as i64)
    }

    /// # Safety
    /// As for [`Apply`], and elements are the size of `T`.
    unsafe fn replace<T: Copy>(
        &self,
        call: &Invocation<'_>,
        entries: Range<usize>,
        columns: Range<usize>,
    ) -> Result<()> {
        let (out, mut number) = (call.address(Memory::Output(0)).cast::<T>(), 0u64);
        // SAFETY: passed on from the caller; `number` has room for any element.
        unsafe {
            if let Some(source) = self.number {
                let given = call.scalar(source.position);
                with_element!(self.dtype, E => (&raw mut number).cast::<E>().write(E::from_scalar(given)));
                let value = (&raw const number).cast::<T>();
                return self.for_each_row(call, entries, columns, |to, _, [step, _], count| {
                    copy_row(out.offset(to), value, [step, 0], count)
                });
            }
            let source = call.address(self.source()).cast::<T>();
            self.for_each_row(call, entries, columns, |to, from, steps, count| {
                copy_row(out.offset(to), source.offset(from), steps, count)
            })
        }
    }

    /// # Safety
    /// As for [`Apply`], and elements are laid out as `T`.
    #[inline(always)]
    unsafe fn combine<T: Copy>(
        &self,
        call: &Invocation<'_>,
        entries: Range<usize>,
        columns: Range<usize>,
        sum: impl Fn(T, T) -> T,
    ) -> Result<()> {
        let [out, source] = [Memory::Output(0), self.source()].map(|memory| call.address(memory).cast::<T>());
        // SAFETY: passed on from the caller, and the offsets come from checked indices.
        unsafe {
            let one =
                |to: isize, from: isize| out.offset(to).write(sum(out.offset(to).read(), source.offset(from).read()));
            self.for_each_row(call, entries, columns, |to, from, steps, count| match (steps, count as isize) {
                ([1, 1], count @ 8..) => dispatch!(*LEVEL, _ => (0..count).for_each(|i| one(to + i, from + i))),
                (_, count) => (0..count).for_each(|i| one(to + i * steps[0], from + i * steps[1])),
            })
        }
    }

    /// # Safety
    /// As for [`Apply`], and elements are `T`s.
    unsafe fn add_floats<T: Element + Add<Output = T> + Mul<Output = T>>(
        &self,
        call: &Invocation<'_>,
        entries: Range<usize>,
        columns: Range<usize>,
    ) -> Result<()> {
        let alpha = T::from_scalar(self.alpha(call));
        // SAFETY: passed on from the caller.
        unsafe { self.combine(call, entries, columns, |sum: T, term| sum + alpha * term) }
    }

    /// # Safety
    /// As for [`Apply`], and elements are integers of the size of `T`.
    unsafe fn add_integers<T: Element>(
        &self,
        call: &Invocation<'_>,
        entries: Range<usize>,
        columns: Range<usize>,
    ) -> Result<()>
    where
        Wrapping<T>: Add<Output = Wrapping<T>> + Mul<Output = Wrapping<T>>,
    {
        let alpha = Wrapping(T::from_scalar(self.alpha(call)));
        // SAFETY: passed on from the caller.
        unsafe { self.combine(call, entries, columns, |sum: Wrapping<T>, term| sum + alpha * term) }
    }

    /// # Safety
    /// As for [`Apply`], and elements are bools.
    unsafe fn add_bools(&self, call: &Invocation<'_>, entries: Range<usize>, columns: Range<usize>) -> Result<()> {
        let alpha = bool::from_scalar(self.alpha(call));
        // SAFETY: passed on from the caller.
        unsafe { self.combine(call, entries, columns, |sum: u8, term| u8::from(sum != 0 || alpha && term != 0)) }
    }

    /// Brings each destination's entries together, so that its sum is rounded once.
    ///
    /// # Safety
    /// As for [`Apply`].
    unsafe fn add_halves(&self, call: &Invocation<'_>, entries: Range<usize>, columns: Range<usize>) -> Result<()> {
        let alpha = f32::from_scalar(self.alpha(call));
        let skipped = self.skipped();
        let mut moves = Vec::with_capacity(entries.len());
        let [from_step, to_step] = self.columns.dims()[0].1;
        let [mut sums, mut spare] = [[0f32; STRIP]; 2];
        let [out, source] = [Memory::Output(0), self.source()].map(|memory| call.address(memory));
        // SAFETY: passed on from the caller, and the offsets come from checked indices.
        unsafe {
            self.subscripts.for_each_strip(call, entries, |strip| {
                moves.extend(strip.table.iter().zip(0..).map(|(&to, i)| (to, strip.plain + i * strip.step)));
            })?;
            moves.sort_by_key(|entry| entry.0);
            for run in moves.chunk_by(|a, b| a.0 == b.0).filter(|run| Some(run[0].0) != skipped) {
                self.columns.for_each_run(columns.clone(), |[from, to], count| {
                    for first in (0..count).step_by(STRIP) {
                        let sums = &mut sums[..STRIP.min(count - first)];
                        let destination = Run::new(out, self.dtype, run[0].0 as isize + to, to_step).skip(first);
                        destination.read(sums);
                        for &(_, entry) in run {
                            let terms = Run::new(source, self.dtype, entry + from, from_step).skip(first);
                            let terms = terms.view(&mut spare[..sums.len()]);
                            dispatch!(*LEVEL, _ => for (sum, term) in sums.iter_mut().zip(terms) {
                            *sum += alpha * term;
                            });
                        }
                        destination.write(sums);
                    }
                });
            }
        }
        Ok(())
    }
}

/// Makes the output a copy of `input`, or zeros if there is none.
///
/// # Safety
/// `full` describes the output and the input of `call`, and no other thread has these positions.
unsafe fn start(call: &Invocation<'_>, full: &Walk<2>, dtype: DType, input: Option<Memory>, positions: Range<usize>) {
    let out = call.address(Memory::Output(0));
    let input = input.map(|memory| call.address(memory));
    let [to_step, from_step] = full.dims()[0].1;
    let zero = 0u64;
    full.for_each_run(positions, |[to, from], count| {
        let from = match input {
            Some(input) => Run::new(input, dtype, from, from_step),
            None => Run::new((&raw const zero).cast_mut().cast(), dtype, 0, 0),
        };
        // SAFETY: passed on from the caller.
        unsafe { convert(Run::new(out, dtype, to, to_step), from, count) }
    });
}

pub(super) fn plan(planner: &mut Planner<'_>, selection: &Selection<'_>, write: Write) -> Result<()> {
    let out = &planner.outputs[0];
    let walks = selection.scattering(planner.args, write, out);
    let (dtype, elements) = (out.dtype(), out.numel());
    let entries = if walks.is_empty() { 0 } else { walks.entries.count() };
    let list = walks.list.max(1);
    let columns = walks.columns.count().max(1);
    let [chunk, width] = planner.choose("cpu_scatter", &[("N", elements), ("COLUMNS", columns)], ["CHUNK", "WIDTH"])?;
    let apply: Apply = match dtype {
        _ if !write.adds => with_element!(word(dtype.size()), T => Scatter::replace::<T>),
        DType::F64 => Scatter::add_floats::<f64>,
        DType::F32 => Scatter::add_floats::<f32>,
        DType::F16 | DType::BF16 => Scatter::add_halves,
        DType::I64 => Scatter::add_integers::<i64>,
        DType::I32 => Scatter::add_integers::<i32>,
        DType::I16 => Scatter::add_integers::<i16>,
        DType::I8 | DType::U8 => Scatter::add_integers::<u8>,
        _ => Scatter::add_bools,
    };
    let subscripts = Subscripts { each: selection.subscripts.to_vec(), positions: walks.entries, slots: walks.slots };
    let source = selection.source_tensor().map(|source| source.memory());
    let number = selection.source_number();
    let scatter = Scatter { subscripts, columns: walks.columns, write, dtype, source, number };
    let full = walks.full;
    let input = (!write.from_zeros).then(|| selection.input.memory());
    let (pieces, width) = (columns.div_ceil(width), width.min(columns));
    let taken = chunk.div_ceil(list * width) * list;
    // SAFETY: in each phase, every task has its own positions, or its own columns of entire lists.
    let step = move |call: &Invocation<'_>| unsafe {
        let range = |tasks: Range<usize>, each: usize, count: usize| tasks.start * each..count.min(tasks.end * each);
        // First, so that a call in place which fails has changed nothing.
        try_share(call.stream(), entries.div_ceil(chunk), chunk, &|tasks| {
            scatter.subscripts.for_each_strip(call, range(tasks, chunk, entries), |_| {})
        })?;
        if input.is_none_or(|input| call.address(input) != call.address(Memory::Output(0))) {
            share(call.stream(), elements.div_ceil(chunk), chunk * dtype.size() / 10, &|tasks| {
                start(call, &full, dtype, input, range(tasks, chunk, elements))
            });
        }
        try_share(
            call.stream(),
            entries.div_ceil(taken) * pieces,
            taken.min(entries) * (2 + width / 2),
            &|mut tasks| {
                tasks.try_for_each(|task| {
                    let (lists, piece) = (task / pieces, task % pieces);
                    apply(
                        &scatter,
                        call,
                        range(lists..lists + 1, taken, entries),
                        range(piece..piece + 1, width, columns),
                    )
                })
            },
        )
    };
    // SAFETY: every element of the output is started, or is the input's already.
    unsafe { planner.call(step) }
}
