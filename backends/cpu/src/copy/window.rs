//! The ops that are windows. A task takes a range of the output's memory, and writes each line of it as background,
//! source and background again, so copy or fill bandwidth bounds it.

use std::ops::Range;

use fearless_simd::dispatch;
use gemcut_ops::copy::{Axis, Background, Window};
use gemcut_runtime::{Element, Invocation, Memory, Planner, Result, Scalar, with_element};

use crate::convert::{Run, convert};
use crate::simd::LEVEL;
use crate::threads::share;

/// Rows shorter than this are written a column at a time, in tiles of `TILE_ROWS`.
const SHORT_ROW: usize = 32;
const TILE_ROWS: usize = 256;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let Window { axes, source, origin, diagonal, background } = Window::new(planner)?;
    let out = &planner.outputs[0];
    let (count, dtype) = (out.numel(), out.dtype());
    let (source, source_dtype) = (source.memory(), source.dtype());
    let (background_tensor, background_number) = match background {
        Background::Zero => (None, None),
        Background::Number(value) => (None, Some(value)),
        Background::Tensor(tensor) => (Some(tensor.memory()), None),
    };
    let [chunk] = planner.choose("cpu_copy", &[("N", count)], ["CHUNK"])?;
    let step = move |call: &Invocation<'_>| {
        share(call.stream(), count.div_ceil(chunk), chunk * dtype.size() / 10, &|tasks| {
            let number = background_number.map_or(Scalar::Int(0), |value| call.scalar(value.position));
            let mut storage = 0u64;
            let element = (&raw mut storage).cast::<u8>();
            // SAFETY: no element is larger than a u64, or more aligned.
            with_element!(dtype, T => unsafe { element.cast::<T>().write(T::from_scalar(number)) });
            let background = background_tensor.map_or(element, |memory| call.address(memory));
            let writer = Writer {
                axes: &axes,
                diagonal,
                out: Run::new(call.address(Memory::Output(0)), dtype, 0, 0),
                background: Run::new(background, dtype, 0, 0),
                source: Run::new(call.address(source), source_dtype, origin, 0),
            };
            // SAFETY: these are the window's tensors, and each task has its own range of the output.
            unsafe { writer.range(tasks.start * chunk..count.min(tasks.end * chunk)) };
        });
        Ok(())
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}

struct Writer<'a> {
    axes: &'a [Axis],
    diagonal: isize,
    out: Run,
    background: Run,
    source: Run,
}

impl Writer<'_> {
    /// # Safety
    /// The axes describe the three runs, and no other thread writes these positions.
    unsafe fn range(&self, mut positions: Range<usize>) {
        let width = self.axes[0].size;
        let height = self.axes.get(1).map_or(1, |axis| axis.size);
        while !positions.is_empty() {
            let (first, column) = (positions.start, positions.start % width);
            let rows = match width < SHORT_ROW && column == 0 {
                true => (height - first / width % height).min(positions.len() / width).min(TILE_ROWS),
                false => 0,
            };
            let (along, lines, length) =
                if rows > width { (1, width, rows) } else { (0, 1, (width - column).min(positions.len())) };
            // SAFETY: passed on from the caller.
            (first..first + lines).for_each(|position| unsafe { self.line(position, along, length) });
            positions.start += lines * length;
        }
    }

    /// Writes `length` elements along an axis.
    ///
    /// # Safety
    /// As for [`Self::range`].
    unsafe fn line(&self, mut position: usize, along: usize, length: usize) {
        let (mut out, mut background, mut source) = (0, 0, 0);
        let (mut first, mut diagonal, mut is_inside) = (0, self.diagonal, true);
        for (number, axis) in self.axes.iter().enumerate() {
            let index = position % axis.size;
            position /= axis.size;
            out += index as isize * axis.out_stride;
            background += index as isize * axis.background_stride;
            diagonal += index as isize * axis.slope;
            match index.wrapping_sub(axis.start) {
                _ if number == along => first = index as isize,
                past if past < axis.span && axis.step == 1 => source += past as isize * axis.source_stride,
                past if past < axis.span && past % axis.step == 0 => {
                    source += (past / axis.step) as isize * axis.source_stride
                }
                _ => is_inside = false,
            }
        }
        // The window's part of the line, counted from the line's start.
        let axis = &self.axes[along];
        let start = axis.start as isize - first;
        let low = start.max(0);
        let high = (start + axis.span as isize).min(length as isize);
        let (low, high) = match axis.slope {
            1 => (low.max(-diagonal), high),
            -1 => (low, high.min(diagonal + 1)),
            _ => (low, if diagonal < 0 { low } else { high }),
        };
        let run_at = |base: Run, offset, stride| Run::new(base.data, base.dtype, offset, stride);
        let out = run_at(self.out, out, axis.out_stride);
        let background = run_at(self.background, background, axis.background_stride);
        let source = run_at(self.source, source, axis.source_stride);
        // SAFETY: passed on from the caller, and the source is read only inside the window.
        unsafe {
            if !is_inside || low >= high {
                return copy(out, background, length);
            }
            let [low, high, past] = [low, high, low - start].map(|count| count as usize);
            if axis.step == 1 {
                copy(out, background, low);
                copy(out.skip(low), source.skip(past), high - low);
                return copy(out.skip(high), background.skip(high), length - high);
            }
            copy(out, background, length);
            let [skipped, end] = [past, past + high - low].map(|past| past.div_ceil(axis.step));
            let out = out.skip(low + skipped * axis.step - past);
            copy(Run { stride: out.stride * axis.step as isize, ..out }, source.skip(skipped), end - skipped);
        }
    }
}

/// # Safety
/// Both runs have `count` valid elements, and either are the same or do not overlap.
#[inline]
unsafe fn copy(to: Run, from: Run, count: usize) {
    if count == 0 || to.data == from.data {
        return;
    }
    // SAFETY: passed on from the caller, and each type has its dtype's size.
    unsafe {
        match (to.dtype == from.dtype && to.stride == 1 && matches!(from.stride, -1 | 0)).then(|| to.dtype.size()) {
            Some(1) => repeat_or_reverse::<u8>(to, from, count),
            Some(2) => repeat_or_reverse::<u16>(to, from, count),
            Some(4) => repeat_or_reverse::<u32>(to, from, count),
            Some(8) => repeat_or_reverse::<u64>(to, from, count),
            _ => convert(to, from, count),
        }
    }
}

/// # Safety
/// As for [`convert`]. The runs hold `T`s, `to` has stride 1, and `from` has stride 0 or -1.
unsafe fn repeat_or_reverse<T: Copy>(to: Run, from: Run, count: usize) {
    let (to_data, from_data) = (to.data.cast::<T>(), from.data.cast::<T>());
    // SAFETY: passed on from the caller.
    unsafe {
        let first = from_data.read();
        match from.stride {
            0 => dispatch!(*LEVEL, _ => (0..count).for_each(|i| to_data.add(i).write(first))),
            _ => dispatch!(*LEVEL, _ => (0..count).for_each(|i| to_data.add(i).write(from_data.sub(i).read()))),
        }
    }
}
