//! The sort family. A task takes whole lines, and sorts each as integers that hold a key and an index. Where few are
//! kept, a vector loop first skips every group of values that cannot beat the worst of those kept so far.

mod keys;

use std::ops::Range;

use fearless_simd::dispatch;
use gemcut_ops::common::lines::Lines;
use gemcut_ops::sort::Selection;
use gemcut_runtime::{Backend, DType, Invocation, Memory, Override, Planner, Result};

use self::keys::{Order, Word};
use crate::convert::Run;
use crate::simd::LEVEL;
use crate::threads::share;

const STRIP: usize = 512;
/// The values that are tested together.
const GROUP: usize = 32;

pub(crate) fn add(backend: Backend) -> Backend {
    backend
        .kernel(crate::threads::chunked("cpu_sort", "sort"))
        .heuristics("backends/cpu/heuristics/sort.yaml", include_str!("../../heuristics/sort.yaml"))
        .with_override(Override::new("sort", "cpu simd", plan))
        .with_override(Override::new("topk", "cpu simd", plan))
}

/// The entries of a line that may yet be among the best `kept`.
struct Candidates<W: Word> {
    entries: Vec<W::Entry>,
    kept: usize,
    /// The key to beat. A tie does not, since its index is higher.
    threshold: Option<W>,
}

impl<W: Word> Candidates<W> {
    fn trim(&mut self) {
        self.threshold = Some(W::parts(*self.entries.select_nth_unstable(self.kept - 1).1).0);
        self.entries.truncate(self.kept);
    }

    #[inline(always)]
    fn offer(&mut self, values: &[W], first: usize, order: Order) {
        for (group, values) in values.chunks(GROUP).enumerate() {
            let keys = values.iter().map(|value| value.key(order));
            let indexed = keys.clone().enumerate().map(|(i, key)| (key, first + group * GROUP + i));
            match self.threshold {
                None => self.entries.extend(indexed.map(|(key, index)| key.entry(index))),
                Some(threshold) if keys.fold(threshold, W::min) == threshold => continue,
                Some(threshold) => indexed
                    .filter(|pair| pair.0 < threshold)
                    .for_each(|(key, index)| self.entries.push(key.entry(index))),
            }
            if self.entries.len() >= 2 * self.kept + GROUP / 4 {
                self.trim();
            }
        }
    }

    fn sorted(&mut self) -> &[W::Entry] {
        if self.entries.len() > self.kept + GROUP / 2 {
            self.trim();
        }
        self.entries.sort_unstable();
        &self.entries[..self.kept]
    }
}

/// # Safety
/// `call` has the planned tensors, whose values are the size of a `W`, and no other thread has the lines in `range`.
unsafe fn run<W: Word>(
    call: &Invocation<'_>,
    input: Memory,
    lines: &Lines<3>,
    kept: usize,
    order: Order,
    range: Range<usize>,
) {
    let [input, values, indices] = [input, Memory::Output(0), Memory::Output(1)].map(|at| call.address(at));
    let entries = Vec::with_capacity(lines.length.min(2 * (kept + GROUP)));
    let mut candidates = Candidates::<W> { entries, kept, threshold: None };
    let mut spare = [W::default(); STRIP];
    for line in range {
        let starts = lines.starts.offsets(line);
        let row = Run::new(input, W::DTYPE, starts[0], lines.steps[0]);
        candidates.entries.clear();
        candidates.threshold = None;
        for first in (0..lines.length).step_by(STRIP) {
            // SAFETY: these are elements of the line.
            let strip = unsafe { row.skip(first).view(&mut spare[..STRIP.min(lines.length - first)]) };
            dispatch!(*LEVEL, _ => candidates.offer(strip, first, order));
        }
        for (rank, &entry) in candidates.sorted().iter().enumerate() {
            let (_, index) = W::parts(entry);
            let at = |tensor: usize| starts[tensor] + rank as isize * lines.steps[tensor];
            // SAFETY: the index is within the input's line, and the rank within the outputs'.
            unsafe {
                values.cast::<W>().offset(at(1)).write(row.skip(index).data.cast::<W>().read());
                indices.cast::<i64>().offset(at(2)).write(index as i64);
            }
        }
    }
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let selection @ Selection { input, kept, descending, .. } = Selection::new(planner.op, planner.args)?;
    let lines = selection.lines(planner.outputs)?;
    let [chunk] = planner.choose("cpu_sort", &[("N", input.numel())], ["CHUNK"])?;
    let count = lines.starts.count();
    let in_task = chunk.div_ceil(lines.length);
    let order = Order::new(input.dtype(), descending);
    let cost = in_task * (lines.length + 20 * kept);
    let run = match input.dtype() {
        DType::U8 | DType::Bool => run::<u8>,
        DType::I8 => run::<i8>,
        DType::I16 | DType::F16 | DType::BF16 => run::<i16>,
        DType::I32 | DType::F32 => run::<i32>,
        _ => run::<i64>,
    };
    let input = input.memory();
    let step = move |call: &Invocation<'_>| {
        share(call.stream(), count.div_ceil(in_task), cost, &|tasks| {
            // SAFETY: the word is of the dtype's size, and each task has its own lines.
            unsafe { run(call, input, &lines, kept, order, tasks.start * in_task..count.min(tasks.end * in_task)) }
        });
        Ok(())
    };
    // SAFETY: the tasks cover both outputs.
    unsafe { planner.call(step) }
}
