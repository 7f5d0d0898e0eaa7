//! Plans the portable kernels of a write. A block sorts a short list for itself, and a long one is sorted first.

use gemcut_runtime::{DType, Error, Kernel, Layout, Memory, OperandArg, Planner, Result, Scalar, TensorArg, Walk};

use super::call::selection::{Selection, Write};
use super::call::walks::Scattering;
use super::plan::{SUBSCRIPTS_SOURCE, add_subscripts, in_words, runs_by, steps_by, with_even_rank, word_type};
use crate::common::{LANES_SOURCE, vector};

/// As in `scatter.cu`: the entries that a block sorts and applies at once.
pub(super) const CAPACITY: usize = 2048;
/// A block owns neighbouring slots that make up at least this many words, so that its accesses fill sectors.
const GRANULE_WORDS: usize = 8;
/// One thread joins this many spans in the time that a launch takes.
const MOST_UNGROUPED: usize = 128;

/// Makes the output a copy of the input, or zeros.
fn start(planner: &mut Planner<'_>, input: TensorArg<'_>, write: Write, full: &Walk<2>) -> Result<()> {
    let out = &planner.outputs[0];
    let read = if write.from_zeros { out } else { input.layout };
    let width = vector::largest_width(&[out, read], |width| runs_by(full, width));
    let (count, bytes) = (out.numel() / width, width * out.dtype().size());
    let [block, items, waves] =
        planner.choose("scatter_start", &[("N", count), ("BYTES", bytes)], ["BLOCK", "ITEMS", "WAVES"])?;
    let blocks = count.div_ceil(block * items).min(waves * planner.device.units);

    let (dtype, vector_width) = word_type(bytes);
    let mut kernel = planner.kernel("scatter_start", &[include_str!("kernels/scatter_start.cu")]);
    kernel.alias("T", dtype).constant("VEC", vector_width).constant("ITEMS", items);
    add_input_and_output(&mut kernel, input, write, dtype);
    kernel.size("count", count).size("blocks", blocks).walk("full", &with_even_rank(in_words(full, width, true)));
    // SAFETY: the blocks step through `count` words and stop there, and words are aligned.
    unsafe { planner.launch(kernel, blocks, block) }
}

fn add_input_and_output(kernel: &mut Kernel<'_>, input: TensorArg<'_>, write: Write, dtype: DType) {
    kernel.writes("out", dtype, Memory::Output(0));
    kernel.reads("input", dtype, if write.from_zeros { Memory::Output(0) } else { input.memory() });
    kernel.size("from_zeros", write.from_zeros.into());
}

fn bits(count: usize) -> usize {
    count.next_power_of_two().ilog2() as usize
}

struct Launches<'a> {
    selection: &'a Selection<'a>,
    write: Write,
    scattering: Scattering,
    /// The elements in a word.
    width: usize,
}

impl Launches<'_> {
    /// The lists, and the words that an entry moves.
    fn counts(&self) -> [usize; 2] {
        [self.scattering.entries.count() / self.scattering.list, self.scattering.columns.count() / self.width]
    }

    fn begin<'a>(&self, planner: &Planner<'a>, entry: &'static str, source: &'static str) -> Kernel<'a> {
        let (Self { selection, write, scattering, width }, out) = (self, planner.outputs[0].dtype());
        let (dtype, vector_width) = if write.adds { (out, *width) } else { word_type(width * out.size()) };
        let mut kernel =
            planner.kernel(entry, &[LANES_SOURCE, SUBSCRIPTS_SOURCE, include_str!("kernels/source.cuh"), source]);
        kernel.alias("T", dtype).constant("VEC", vector_width).constant("ADDS", write.adds.into());
        kernel.define("Sum", if dtype.is_float() { dtype.accumulator().name() } else { "u64" }).shared_memory(0);
        add_input_and_output(&mut kernel, selection.input, *write, dtype);
        match selection.source.expect("a write has a source") {
            OperandArg::Tensor(source) => kernel.define("FILLS", "0").reads("source", dtype, source.memory()),
            OperandArg::Number(value, _) => {
                kernel.define("FILLS", "1").alias("Value", out).scalar("value", out, value.position)
            }
        };
        match write.alpha {
            Some(alpha) => kernel.scalar("alpha", dtype.accumulator(), alpha.position),
            None => kernel.number("alpha", dtype.accumulator(), Scalar::Int(1)),
        };
        kernel
            .stride("skipped", write.skipped.map_or(-1, |slot| slot as isize))
            .size("slot_count", scattering.slots.count());
        kernel.walk("entries", &with_even_rank(in_words(&scattering.entries, *width, false)));
        kernel.walk("columns", &with_even_rank(in_words(&scattering.columns, *width, true)));
        add_subscripts(&mut kernel, selection, &in_words(&scattering.slots, *width, false));
        kernel
    }

    fn by_blocks(&self, planner: &mut Planner<'_>, inputs: &[(&str, usize)]) -> Result<()> {
        let ([batch, words], Scattering { list, slots, full, is_regular, .. }) = (self.counts(), &self.scattering);
        let [block, tile, group, parts, fused] =
            planner.choose("scatter", inputs, ["BLOCK", "WIDTH", "GROUP", "PARTS", "FUSED"])?;
        let (list, slots, fused) = (*list, slots.count(), fused == 1 && *is_regular);
        if !fused {
            start(planner, self.selection.input, self.write, full)?;
        }
        // Lists that share a block are applied at once, so that how they are grouped never changes the rounding.
        let group_bits = bits(group.min(batch)).min(bits(CAPACITY).saturating_sub(bits(list)));
        let tile_bits = bits(tile.min(words));
        let granule_bits = bits(GRANULE_WORDS >> tile_bits).min(bits(slots));
        let part_bits = bits(parts).min(bits(slots) - granule_bits);
        let tiles = words.div_ceil(1 << tile_bits);

        let mut kernel = self.begin(planner, "scatter", include_str!("kernels/scatter.cu"));
        kernel.shared_memory(CAPACITY * size_of::<u64>() + block.div_ceil(planner.device.warp_size) * size_of::<i32>());
        kernel
            .size("starts", fused.into())
            .size("batch", batch)
            .size("words", words)
            .divisor("list", list)
            .divisor("tiles", tiles);
        let counts = [("list", bits(list)), ("group", group_bits), ("tile", tile_bits), ("granule", granule_bits)];
        for (name, value) in counts.into_iter().chain([("part", part_bits), ("owned", bits(slots) - part_bits)]) {
            kernel.number(&[name, "_bits"].concat(), DType::I32, Scalar::Int(value as i64));
        }
        // SAFETY: this launch or the one before starts every element, each has one owner, and every index is checked.
        unsafe { planner.launch(kernel, (batch.div_ceil(1 << group_bits) * tiles) << part_bits, block) }
    }

    fn by_segments(&self, planner: &mut Planner<'_>, inputs: &[(&str, usize)]) -> Result<()> {
        let ([batch, words], Scattering { list, slots, full, .. }) = (self.counts(), &self.scattering);
        let [block, span] = planner.choose("scatter_segments", inputs, ["BLOCK", "SPAN"])?;
        // A sort makes a pass for each byte of its keys.
        let key =
            [(DType::U8, 8), (DType::I16, 15), (DType::I32, 31)].into_iter().find(|key| slots.count() < 1 << key.1);
        let keys = planner.scratch(key.map_or(DType::I64, |key| key.0), &[batch, *list])?;
        let mut kernel = self.begin(planner, "scatter_slots", include_str!("kernels/scatter_slots.cu"));
        kernel.writes("keys", keys.layout().dtype(), keys.memory()).size("count", batch * list);
        // SAFETY: a thread for each entry, which checks its index and writes its key before the sort reads it.
        let sorted = unsafe {
            planner.launch(kernel, (batch * list).div_ceil(block), block)?;
            planner.op("sort", &[(&keys).into()], &[])?
        };
        start(planner, self.selection.input, self.write, full)?;

        let (spans, dtype) = (list.div_ceil(span), planner.outputs[0].dtype());
        let (tasks, sum_bytes) = (batch * spans * words, if dtype.is_float() { dtype.accumulator().size() } else { 8 });
        let partials = planner.workspace(if self.write.adds { 2 * tasks * self.width * sum_bytes } else { 0 })?;
        let group = if spans > MOST_UNGROUPED { spans.isqrt() } else { 1 };
        let stages = [true, self.write.adds && group > 1, self.write.adds && spans > 1];
        for stage in (0..stages.len()).filter(|&stage| stages[stage]) {
            let mut kernel = self.begin(planner, "scatter_segments", include_str!("kernels/scatter_segments.cu"));
            kernel.reads("keys", keys.layout().dtype(), sorted[0].memory()).reads(
                "order",
                DType::I64,
                sorted[1].memory(),
            );
            kernel
                .writes("partials", DType::U8, partials)
                .constant("STAGE", stage)
                .size("tasks", tasks)
                .size("group", group);
            kernel.size("list", *list).size("span", span).divisor("spans", spans).divisor("words", words);
            // SAFETY: one thread applies each word of each segment, whose slot was checked.
            unsafe { planner.launch(kernel, tasks.div_ceil(block), block) }?;
        }
        Ok(())
    }
}

pub(super) fn plan(planner: &mut Planner<'_>, selection: &Selection<'_>, write: Write) -> Result<()> {
    let (args, out, input) = (planner.args, &planner.outputs[0], selection.input);
    let scattering = selection.scattering(args, write, out);
    let Scattering { entries, list, columns, slots, full, .. } = &scattering;
    if scattering.is_empty() {
        return start(planner, input, write, full);
    }
    let largest = args.tensors().map(Layout::numel).fold(1 << 30, usize::max);
    if entries.count() > largest || bits(slots.count()) + bits(*list.max(&CAPACITY)) > 63 {
        return Err(Error::unsupported("there are too many indices once they are broadcast"));
    }
    let source = selection.source_tensor().map_or(out, |source| source.layout);
    // Sums are compiled for each dtype, so they come in fewer widths.
    let is_compiled = |width| !write.adds || out.dtype().is_float() && width * out.dtype().size() == 16;
    let fits = |width| runs_by(columns, width) && steps_by(entries.dims(), width) && steps_by(slots.dims(), width);
    let width = vector::largest_width(&[out, &input, source], |width| is_compiled(width) && fits(width));
    let run = if let (size, [_, 1]) = columns.dims()[0] { size / width } else { 1 };
    let (batch, words) = (entries.count() / list, columns.count() / width);
    let inputs = [("BATCH", batch), ("LIST", *list), ("SLOTS", slots.count()), ("COLUMNS", words), ("RUN", run)];
    // The sort and the threads count in 32 bits.
    let may_sort = *list <= u32::MAX as usize && entries.count().saturating_mul(words) <= largest;
    let launches = Launches { selection, write, scattering, width };
    match may_sort && planner.choose("scatter_segments", &inputs, ["USE"])? == [1] {
        true => launches.by_segments(planner, &inputs),
        false => launches.by_blocks(planner, &inputs),
    }
}
