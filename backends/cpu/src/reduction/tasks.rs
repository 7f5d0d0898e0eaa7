//! A task takes a tile of results and a part of their elements, and hands them to a method in blocks: where they lie
//! if it can, else converted into a buffer. Several parts go through the workspace and are merged pairwise.

use std::mem::MaybeUninit;
use std::ops::{Range, RangeInclusive};

use gemcut_ops::reduction::{Finish, Geometry, Method as Kind, Reduction};
use gemcut_runtime::{DType, Element, Invocation, Memory, Planner, Result};

use super::method::{Block, LANES, Loops, Method};
use crate::convert::{Run, convert};
use crate::scaling::{safe_sums, scale_for};
use crate::threads::share;

/// The most results in a tile.
const TILE: usize = 512;
/// The elements of a block along a row.
const STRIP: usize = 32 * LANES;
/// The rows of a block down columns.
const DEPTH: usize = 16;
/// The most blocks that are merged one after another, whatever the heuristics say. It bounds the rounding error.
const LONGEST_CHAIN: usize = 256;

pub(super) fn schedule<M: Method>(planner: &mut Planner<'_>, call: &Reduction<'_>, method: M) -> Result<()> {
    Tasks::schedule(planner, call, method.identity(), Box::new(method))
}

struct Tasks<A, Other, State> {
    loops: Box<dyn Loops<A, Other, State>>,
    identity: State,
    geometry: Geometry,
    input: Memory,
    stored: DType,
    /// What elements are rounded to on their way to `A`, if that changes them.
    through: Option<DType>,
    /// Where the values and the others go.
    outputs: [Option<(usize, DType)>; 2],
    is_along: bool,
    /// The results in a tile, and the elements in a part.
    tile: usize,
    part: usize,
    /// The parts' states, unless there is only one part.
    parts: Option<Memory>,
    rescaling: Option<Rescaling>,
}

/// No vector of it straddles two cache lines.
#[repr(C, align(64))]
struct Aligned<T>(T);

/// When a result is computed again from scaled elements, and how.
struct Rescaling {
    safe_sums: RangeInclusive<f64>,
    /// The order of a norm, if that is not 2.
    power: Option<f64>,
}

impl Rescaling {
    fn new(call: &Reduction<'_>, dtype: DType) -> Self {
        let (lowest, highest) = safe_sums(dtype).into_inner();
        let is = |finish| matches!(call.method, Kind::Fold(_, _, own) if own == finish);
        // A plain sum loses nothing to underflow.
        let lowest = if is(Finish::Divide) { 0.0 } else { lowest };
        Self { safe_sums: lowest..=highest, power: is(Finish::Root).then_some(call.ord) }
    }
}

impl<A: Element, Other: Element, State: Copy + Send + Sync + 'static> Tasks<A, Other, State> {
    fn schedule(
        planner: &mut Planner<'_>,
        call: &Reduction<'_>,
        identity: State,
        loops: Box<dyn Loops<A, Other, State>>,
    ) -> Result<()> {
        let geometry = Geometry::new(call, planner.outputs);
        let [rows, chunk] = planner.choose("cpu_reduce", &geometry.facts(), ["ROWS", "CHUNK"])?;
        let (results, inner, count) = (geometry.kept.count(), geometry.kept.dims()[0].0, call.count);
        // Down columns, a block also ends where a run does.
        let deepest = LONGEST_CHAIN / 2 * geometry.reduced.dims()[0].0.clamp(1, DEPTH);
        let (tile, part) = match rows {
            1 => ((chunk / count.max(1)).clamp(1, TILE), chunk.min(LONGEST_CHAIN * STRIP)),
            _ => (TILE, (chunk / inner.min(TILE)).next_multiple_of(DEPTH).clamp(8 * DEPTH, deepest)),
        };
        let splits = count.div_ceil(part).max(1);
        let bytes = (splits * results).saturating_mul(size_of::<State>());
        let parts = if splits > 1 { Some(planner.workspace(bytes)?) } else { None };
        let output = |position: usize| planner.outputs.get(position).map(|out| (position, out.dtype()));
        let outputs = if call.is_index(0) { [None, output(0)] } else { [output(0), output(1)] };
        // Only whether a bool's byte is zero matters to a comparison.
        let is_bytes = (call.input.dtype(), A::DTYPE) == (DType::Bool, DType::U8);
        let stored = if is_bytes { DType::U8 } else { call.input.dtype() };
        let through = (![call.input.dtype(), A::DTYPE].contains(&call.rounded)).then_some(call.rounded);
        let input = call.input.memory();
        let is_along = rows == 1;
        let rescaling = call.needs_rescaling().then(|| Rescaling::new(call, A::DTYPE));
        let tasks =
            Self { loops, identity, geometry, input, stored, through, outputs, is_along, tile, part, parts, rescaling };

        let tiles = results / inner * inner.div_ceil(tile);
        let cost = tile.min(inner) * (part.min(count) / 4 + 4);
        let step = move |call: &Invocation<'_>| {
            // SAFETY: each task has its own results and part, and all parts are written before any is merged.
            unsafe {
                share(call.stream(), tiles * splits, cost, &|own| tasks.reduce(call, own, tiles));
                if let Some(parts) = tasks.parts {
                    let cost = 2 * tile.min(inner) * splits;
                    share(call.stream(), tiles, cost, &|own| tasks.merge(call, own, parts, splits));
                }
            }
            Ok(())
        };
        // SAFETY: the tiles cover the results.
        unsafe { planner.call(step) }
    }

    /// A tile stays within the innermost dimension, so its results start a fixed stride apart.
    fn results_of(&self, tile: usize) -> Range<usize> {
        let inner = self.geometry.kept.dims()[0].0;
        let tiles = inner.div_ceil(self.tile);
        let (line, first) = (tile / tiles * inner, tile % tiles * self.tile);
        line + first..line + inner.min(first + self.tile)
    }

    /// # Safety
    /// `call` has the planned tensors and workspace, and no other thread has these tasks.
    unsafe fn reduce(&self, call: &Invocation<'_>, tasks: Range<usize>, tiles: usize) {
        let Geometry { kept, reduced, .. } = &self.geometry;
        let mut states = [self.identity; TILE];
        for task in tasks {
            let (results, split) = (self.results_of(task % tiles), task / tiles);
            let elements = split * self.part..reduced.count().min((split + 1) * self.part);
            let [first] = kept.offsets(results.start);
            let starts = Run::new(call.address(self.input), self.stored, first, kept.dims()[0].1[0]);
            // SAFETY: passed on from the caller. `starts` has the first element of each result.
            unsafe {
                if self.is_along {
                    for (result, state) in states[..results.len()].iter_mut().enumerate() {
                        *state = self.along(starts.skip(result).data, elements.clone(), None);
                    }
                } else {
                    self.down(starts, results.len(), elements, states.as_chunks_mut().0);
                }
                let Some(parts) = self.parts else {
                    self.write(call, results, &states);
                    continue;
                };
                let to = call.address(parts).cast::<State>().add(split * kept.count() + results.start);
                to.copy_from_nonoverlapping(states.as_ptr(), results.len());
            }
        }
    }

    /// # Safety
    /// `from` has `count` elements, at most `STRIP`, and `to` has room for them.
    unsafe fn fetch(&self, to: *mut A, from: Run, count: usize) {
        let to = Run::new(to.cast(), A::DTYPE, 0, 1);
        let mut between = MaybeUninit::<[u64; STRIP]>::uninit();
        let between = self.through.map(|dtype| Run::new(between.as_mut_ptr().cast(), dtype, 0, 1));
        // SAFETY: passed on from the caller.
        unsafe {
            convert(between.unwrap_or(to), from, count);
            if let Some(between) = between {
                convert(to, between, count);
            }
        }
    }

    fn is_usable_in_place(&self, stride: isize) -> bool {
        self.stored == A::DTYPE && self.through.is_none() && stride == 1
    }

    /// With a `scale`, of the elements divided by it.
    ///
    /// # Safety
    /// `start` is the first element of a result.
    unsafe fn along(&self, start: *mut u8, elements: Range<usize>, scale: Option<f64>) -> State {
        let (reduced, mut states) = (&self.geometry.reduced, [self.identity; LANES]);
        let mut buffer = MaybeUninit::<Aligned<[A; STRIP]>>::uninit();
        let (buffer, stride) = (buffer.as_mut_ptr().cast::<A>(), reduced.dims()[0].1[0]);
        for first in elements.clone().step_by(STRIP) {
            let length = STRIP.min(elements.end - first);
            let mut data = buffer.cast_const();
            let mut done = 0;
            let (rows, rest) = (length / LANES, length % LANES);
            // SAFETY: the runs are the result's own, and add up to `length`, which the buffer holds.
            unsafe {
                reduced.for_each_run(first..first + length, |[offset], count| {
                    let run = Run::new(start, self.stored, offset, stride);
                    match count == length && self.is_usable_in_place(stride) && scale.is_none() {
                        true => data = run.data.cast(),
                        false => self.fetch(buffer.add(done), run, count),
                    }
                    done += count;
                });
                if let Some(scale) = scale {
                    for value in std::slice::from_raw_parts_mut(buffer, length) {
                        *value = A::from_scalar((value.to_scalar().to_f64() / scale).into());
                    }
                }
                if rows > 0 {
                    self.loops.absorb(&mut states, &Block::new(data, LANES as isize, rows, first, true), LANES);
                }
                if rest > 0 {
                    let mut padded = [A::default(); LANES];
                    padded.as_mut_ptr().copy_from_nonoverlapping(data.add(rows * LANES), rest);
                    self.loops.absorb(
                        &mut states,
                        &Block::new(padded.as_ptr(), 0, 1, first + rows * LANES, true),
                        rest,
                    );
                }
            }
        }
        self.loops.merge_lanes(&mut states)
    }

    /// # Safety
    /// `starts` has the first element of each of `width` results, at most `TILE`.
    unsafe fn down(&self, starts: Run, width: usize, elements: Range<usize>, states: &mut [[State; LANES]]) {
        let (reduced, states) = (&self.geometry.reduced, &mut states[..width.div_ceil(LANES)]);
        let mut buffer = MaybeUninit::<[A; DEPTH * TILE]>::uninit();
        let (buffer, stride) = (buffer.as_mut_ptr().cast::<A>(), reduced.dims()[0].1[0]);
        let in_place = if self.is_usable_in_place(starts.stride) { width / LANES * LANES } else { 0 };
        let pitch = (width - in_place).next_multiple_of(LANES);
        states.fill([self.identity; LANES]);
        // SAFETY: the rows are the results' own. The buffer holds `DEPTH` of them, each padded here to `pitch`.
        unsafe {
            for row in 0..DEPTH.min(elements.len()) {
                buffer.add(row * pitch + width - in_place).write_bytes(0, pitch - (width - in_place));
            }
            let mut position = elements.start;
            for first in elements.clone().step_by(DEPTH) {
                reduced.for_each_run(first..elements.end.min(first + DEPTH), |[offset], rows| {
                    let row =
                        |row: usize| Run::new(starts.data, self.stored, offset + row as isize * stride, starts.stride);
                    if in_place < width {
                        (0..rows)
                            .for_each(|i| self.fetch(buffer.add(i * pitch), row(i).skip(in_place), width - in_place));
                    }
                    for (column, states) in (0..).step_by(LANES).zip(&mut *states) {
                        let block = match column < in_place {
                            true => Block::new(row(0).skip(column).data.cast(), stride, rows, position, false),
                            false => Block::new(buffer.add(column - in_place), pitch as isize, rows, position, false),
                        };
                        self.loops.absorb(states, &block, LANES);
                    }
                    position += rows;
                });
            }
        }
    }

    /// # Safety
    /// As for [`Self::reduce`], which has written all `splits` parts.
    unsafe fn merge(&self, call: &Invocation<'_>, tiles: Range<usize>, parts: Memory, splits: usize) {
        let (parts, pitch) = (call.address(parts).cast::<State>(), self.geometry.kept.count());
        for results in tiles.map(|tile| self.results_of(tile)) {
            // SAFETY: passed on from the caller; these results' states are this thread's alone.
            unsafe {
                let part =
                    |split| std::slice::from_raw_parts_mut(parts.add(split * pitch + results.start), results.len());
                for apart in (0..splits.next_power_of_two().ilog2()).map(|level| 1 << level) {
                    for split in (0..splits - apart).step_by(2 * apart) {
                        let pairs = part(split).iter_mut().zip(part(split + apart));
                        pairs.for_each(|(a, b)| *a = self.loops.merge_two(*a, *b));
                    }
                }
                self.write(call, results.clone(), part(0));
            }
        }
    }

    /// The results of the elements from `start`, divided by their dominant one on the way. There are none if that is
    /// zero or infinite, which no scaling changes.
    ///
    /// # Safety
    /// `start` is the first element of a result.
    #[cold]
    unsafe fn rescaled(&self, start: *mut u8, power: Option<f64>) -> Option<(A, Other)> {
        let (reduced, mut strip) = (&self.geometry.reduced, [A::default(); STRIP]);
        let (count, mut smallest, mut largest) = (reduced.count(), f64::INFINITY, 0.0f64);
        for first in (0..count).step_by(STRIP) {
            reduced.for_each_run(first..count.min(first + STRIP), |[offset], length| {
                let run = Run::new(start, self.stored, offset, reduced.dims()[0].1[0]);
                // SAFETY: the run is the result's own, and no longer than the strip.
                unsafe { self.fetch(strip.as_mut_ptr(), run, length) };
                for magnitude in strip[..length].iter().map(|value| value.to_scalar().to_f64().abs()) {
                    (smallest, largest) = (smallest.min(magnitude), largest.max(magnitude));
                }
            });
        }
        // Under a negative power it is the smallest element that dominates, and a large power needs it to be exactly 1.
        let dominant = if power.is_some_and(|power| power < 0.0) { smallest } else { largest };
        if dominant == 0.0 || dominant.is_infinite() {
            return None;
        }
        let scale = if power.is_some() { dominant } else { scale_for(dominant, A::DTYPE) };
        let part = LONGEST_CHAIN * STRIP;
        // SAFETY: passed on from the caller.
        let of_part = |first: usize| unsafe { self.along(start, first..count.min(first + part), Some(scale)) };
        let state = (0..count).step_by(part).map(of_part).reduce(|a, b| self.loops.merge_two(a, b))?;
        Some(self.loops.finish_rescaled(state, A::from_scalar(scale.into())))
    }

    /// # Safety
    /// `call` has the planned outputs, and no other thread has these results.
    unsafe fn write(&self, call: &Invocation<'_>, results: Range<usize>, states: &[State]) {
        let (mut values, mut others, mut done) = ([A::default(); TILE], [Other::default(); TILE], 0);
        self.loops.finish_all(&states[..results.len()], &mut values, &mut others);
        if let Some(Rescaling { safe_sums, power }) = &self.rescaling {
            let mut next = 0;
            while let Some(skipped) = self.loops.first_out_of_range(&states[next..results.len()], safe_sums) {
                let own = next + skipped;
                let [offset] = self.geometry.kept.offsets(results.start + own);
                let start = Run::new(call.address(self.input), self.stored, offset, 0).data;
                // SAFETY: that is the first element of this result.
                if let Some(rescaled) = unsafe { self.rescaled(start, *power) } {
                    (values[own], others[own]) = rescaled;
                }
                next = own + 1;
            }
        }
        let strides = self.geometry.results.dims()[0].1;
        self.geometry.results.for_each_run(results, |offsets, count| {
            let run = |(at, dtype): (usize, DType)| {
                Run::new(call.address(Memory::Output(at)), dtype, offsets[at], strides[at])
            };
            // SAFETY: passed on from the caller.
            unsafe {
                if let Some(out) = self.outputs[0] {
                    run(out).write(&values[done..done + count]);
                }
                if let Some(out) = self.outputs[1] {
                    run(out).write(&others[done..done + count]);
                }
            }
            done += count;
        });
    }
}
