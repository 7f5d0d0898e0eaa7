//! Plans the launches of a sort or a selection. Between launches, each line is a row of entries in the workspace.

use gemcut_runtime::{DType, Kernel, Memory, Planner, Result, Scalar, TensorRef};

use super::call::Selection;
use crate::common::compose::op;
use crate::common::lines::Lines;
use crate::common::{LANES_SOURCE, vector};

/// The shared memory that a tile's entries may take.
const TILE_BYTES: usize = 32 << 10;
/// The elements that one entry stands for in `prefilter.cuh`, which are a whole number of vectors in any dtype.
const GROUP: usize = 16;

/// As in `digits.cuh`, and the longest line whose counts fit an i32.
const DIGITS: usize = 256;
const MAX_BY_DIGITS: usize = 1 << 30;

/// `length` entries for each line, or else the call's own tensors.
#[derive(Clone, Copy)]
struct Rows {
    entries: Option<Memory>,
    length: usize,
}

struct Launches<'a> {
    lines: Lines<3>,
    selection: Selection<'a>,
    /// The 32-bit words in an entry.
    words: usize,
    block: usize,
    items: usize,
    prefilters: bool,
}

impl Launches<'_> {
    fn tile(&self) -> usize {
        self.block * self.items
    }

    fn results(&self) -> Rows {
        Rows { entries: None, length: self.selection.kept }
    }

    fn reserve(&self, planner: &mut Planner<'_>, length: usize) -> Result<Rows> {
        Ok(Rows { entries: Some(planner.workspace(self.lines.starts.count() * length * self.words * 4)?), length })
    }

    fn kernel<'a>(
        &self,
        planner: &Planner<'a>,
        entry: &'static str,
        own: &[&'static str],
        from: Rows,
        to: Rows,
    ) -> Kernel<'a> {
        let shared = [
            LANES_SOURCE,
            include_str!("kernels/keys.cuh"),
            include_str!("kernels/bitonic.cuh"),
            include_str!("kernels/results.cuh"),
        ];
        let mut kernel = planner.kernel(entry, &[&shared, own].concat());
        let input = self.selection.input;
        let dtype = input.dtype();
        kernel.alias("T", dtype).constant("WORDS", self.words).constant("ITEMS", self.items);
        kernel.reads("input", dtype, input.memory()).writes("values", dtype, Memory::Output(0));
        kernel.writes("indices", DType::I64, Memory::Output(1));
        // The first launch ignores one of these pointers, and the last the other.
        kernel.reads("from", DType::I32, from.entries.unwrap_or(input.memory()));
        kernel.writes("to", DType::I32, to.entries.unwrap_or(Memory::Output(1)));
        let flags = [from.entries.is_none(), to.entries.is_none(), self.selection.descending];
        for (name, flag) in ["is_first", "is_last", "descending"].into_iter().zip(flags) {
            kernel.number(name, DType::I32, Scalar::Int(flag.into()));
        }
        kernel.size("lines", self.lines.starts.count()).size("from_length", from.length).size("to_length", to.length);
        for (name, step) in ["input_step", "values_step", "indices_step"].into_iter().zip(self.lines.steps) {
            kernel.stride(name, step);
        }
        // The padded entries of a tile, and an entry and a word more for each thread.
        kernel.shared_memory((self.items + 1) * (self.block * self.words * 4 + 16) + self.block * 4);
        kernel.walk("starts", &self.lines.starts.clone().padded(2));
        kernel
    }

    /// Keeps the best of each of up to `splits` parts of a row. Those are the results, if there is one part.
    fn select(&self, planner: &mut Planner<'_>, from: Rows, lanes: usize, splits: usize) -> Result<Rows> {
        let kept = self.selection.kept.min(self.tile());
        let run = kept.div_ceil(self.items).next_power_of_two();
        let lanes = lanes.min(from.length.div_ceil(self.items).next_power_of_two()).clamp(run, self.block);
        let part_length = from.length.div_ceil(splits).next_multiple_of(lanes * self.items);
        let parts = from.length.div_ceil(part_length);
        let to = if parts == 1 { self.results() } else { self.reserve(planner, parts * kept)? };
        let sources = [include_str!("kernels/prefilter.cuh"), include_str!("kernels/sort_select.cu")];
        let mut kernel = self.kernel(planner, "sort_select", &sources, from, to);
        let prefilters = self.prefilters && from.entries.is_none() && self.lines.steps[0] == 1 && kept <= lanes;
        // A part that does not start on a vector may reach into one more group.
        let groups = (part_length.min(from.length) + GROUP / 2 - 1).div_ceil(GROUP);
        kernel.constant("PREFILTER", prefilters.into()).constant("GROUP", GROUP).size("groups", groups);
        kernel.constant("VEC", vector::compute_width([self.selection.input.dtype()]));
        kernel.size("run", run).size("part_length", part_length);
        kernel.divisor("lanes", lanes).divisor("parts", parts).divisor("kept", kept);
        let blocks = self.lines.starts.count().div_ceil(self.block / lanes) * parts;
        // SAFETY: each part reads its own elements and writes `kept` entries, which between them fill `to`.
        unsafe { planner.launch(kernel, blocks, self.block) }?;
        Ok(to)
    }

    /// Merges pairs of sorted runs, which are tiles at first, until one is left.
    fn merge(&self, planner: &mut Planner<'_>, mut from: Rows) -> Result<()> {
        let limit = self.selection.kept.next_multiple_of(self.tile());
        let mut run = self.tile();
        let mut spare = None;
        while from.entries.is_some() {
            let pairs = from.length.div_ceil(2 * run);
            let to = if pairs == 1 {
                self.results()
            } else {
                spare.map_or_else(|| self.reserve(planner, from.length), Ok)?
            };
            let tiles = limit.min(2 * run) / self.tile();
            let mut kernel = self.kernel(planner, "sort_merge", &[include_str!("kernels/sort_merge.cu")], from, to);
            kernel.size("run", run).size("wanted", limit.min(run)).divisor("tiles", tiles).divisor("pairs", pairs);
            // SAFETY: it reads only the start of each run, which the launch before wrote, and stops at `to`'s end.
            unsafe { planner.launch(kernel, self.lines.starts.count() * pairs * tiles, self.block) }?;
            spare = Some(from);
            from = to;
            run *= 2;
        }
        Ok(())
    }

    /// A pass for each byte of the keys, from the lowest. Each counts the digits, sums the counts, and moves the entries.
    fn by_digits<'a>(&self, planner: &mut Planner<'a>, mut from: Rows, resident: usize) -> Result<()> {
        let (lines, tiles) = (self.lines.starts.count(), from.length.div_ceil(self.tile()));
        let [counts, sums] = [(); 2].map(|()| planner.scratch(DType::I32, &[lines, tiles, DIGITS]));
        let (counts, sums, passes) = (counts?, sums?, self.selection.input.dtype().size());
        let mut spare = None;
        for pass in 0..passes {
            let to = if pass + 1 == passes {
                self.results()
            } else {
                spare.map_or_else(|| self.reserve(planner, from.length), Ok)?
            };
            let begin = |planner: &Planner<'a>, entry, source, counts: &TensorRef| {
                let mut kernel = self.kernel(planner, entry, &[include_str!("kernels/digits.cuh"), source], from, to);
                kernel.writes("counts", DType::I32, counts.memory()).divisor("tiles", tiles).size("shift", 8 * pass);
                let warps = self.block / planner.device.warp_size;
                kernel
                    .constant("RESIDENT", resident)
                    .shared_memory(4 * self.words * self.tile() + DIGITS * (2 * warps + 4) + 8 * warps);
                kernel
            };
            // SAFETY: each block reads its own tile and writes its own counts, whose sums give each entry its own place.
            unsafe {
                let kernel = begin(planner, "radix_count", include_str!("kernels/radix_count.cu"), &counts);
                planner.launch(kernel, lines * tiles, self.block)?;
                op!(planner, "cumsum", &counts, 1, DType::I32 => &sums)?;
                let kernel = begin(planner, "radix_move", include_str!("kernels/radix_move.cu"), &sums);
                planner.launch(kernel, lines * tiles, self.block)?;
            }
            spare = from.entries.map(|_| from);
            from = to;
        }
        Ok(())
    }
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let selection = Selection::new(planner.op, planner.args)?;
    let lines = selection.lines(planner.outputs)?;
    let inputs = [("LINES", lines.starts.count()), ("N", lines.length), ("K", selection.kept)];
    let words: usize = match selection.input.dtype().size() {
        8 => 3,
        1 | 2 if lines.length <= 1 << 16 => 1,
        _ => 2,
    };
    let unsorted = Rows { entries: None, length: lines.length };
    let inputs = [&inputs[..], &[("BYTES", selection.input.dtype().size())]].concat();
    if lines.length <= MAX_BY_DIGITS && planner.choose("radix_sort", &inputs, ["USE"])? == [1] {
        let [items, resident] = planner.choose("radix_sort", &inputs, ["ITEMS", "RESIDENT"])?;
        let block = DIGITS.min(8 * planner.device.warp_size);
        let items = items.min(TILE_BYTES / (4 * words.next_power_of_two() * block));
        return Launches { lines, selection, words, block, items, prefilters: false }
            .by_digits(planner, unsorted, resident);
    }
    let [block, items, lanes, splits, prefilter] =
        planner.choose("sort", &inputs[..3], ["BLOCK", "ITEMS", "LANES", "SPLITS", "PREFILTER"])?;
    let block = block.min(TILE_BYTES / (4 * words.next_power_of_two() * items));
    let launches = Launches { lines, selection, words, block, items, prefilters: prefilter == 1 };
    if selection.kept > launches.tile() {
        let tiles = launches.select(planner, unsorted, block, unsorted.length.div_ceil(launches.tile()))?;
        return launches.merge(planner, tiles);
    }
    let candidates = launches.select(planner, unsorted, lanes, splits)?;
    if candidates.entries.is_some() {
        launches.select(planner, candidates, block, 1)?;
    }
    Ok(())
}
