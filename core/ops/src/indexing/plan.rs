//! Chooses and fills in the portable kernels of a [`Selection`]. They move words of up to 16 bytes, and count in words.

use gemcut_runtime::{DType, Error, Kernel, Layout, Memory, OperandArg, Planner, Result, Scalar, TensorArg, Walk};

use super::call::selection::{Selection, Write};
use super::call::walks::{FIRST_INDEX, Gathering, Scattering};
use crate::common::vector;

const SUBSCRIPTS_SOURCE: &str = include_str!("kernels/subscripts.cuh");
/// As in `scatter.cu`: the entries that a block sorts and applies at once.
pub(super) const CAPACITY: usize = 2048;
/// A block owns neighbouring slots that make up at least this many words, so that its accesses fill sectors.
const GRANULE_WORDS: usize = 8;

/// Whether each stride of the tensors that are copied is a multiple of `width`.
fn steps_by<const N: usize>(dims: &[(usize, [isize; N])], width: usize) -> bool {
    dims.iter().all(|dim| dim.1.iter().take(FIRST_INDEX).all(|stride| stride % width as isize == 0))
}

/// Whether the innermost dimension is made of words in both tensors, with the same indices throughout.
fn runs_by<const N: usize>(walk: &Walk<N>, width: usize) -> bool {
    let (size, strides) = walk.dims()[0];
    let is_run = strides.iter().enumerate().all(|(tensor, &stride)| stride == isize::from(tensor < FIRST_INDEX));
    is_run && size % width == 0 && steps_by(&walk.dims()[1..], width)
}

/// `walk` in words. They lie along its innermost dimension if it `holds_words`.
fn in_words<const N: usize>(walk: &Walk<N>, width: usize, holds_words: bool) -> Walk<N> {
    Walk::new(walk.dims().iter().enumerate().map(|(dim, &(size, mut strides))| {
        if holds_words && dim == 0 {
            return (size / width, strides);
        }
        strides.iter_mut().take(FIRST_INDEX).for_each(|stride| *stride /= width as isize);
        (size, strides)
    }))
}

/// With an even rank, so that two compiles serve the usual layouts.
fn with_even_rank<const N: usize>(walk: Walk<N>) -> Walk<N> {
    let rank = walk.dims().len().next_multiple_of(2);
    walk.padded(rank)
}

/// The dtype and the count of them that stand for any word of `bytes` that is only copied.
fn word_type(bytes: usize) -> (DType, usize) {
    (vector::word(bytes.min(8)), bytes.div_ceil(8))
}

/// What `subscripts.cuh` needs.
fn add_subscripts(kernel: &mut Kernel<'_>, selection: &Selection<'_>, slots: &Walk<1>) {
    let mut each = String::new();
    for (number, subscript) in selection.subscripts.iter().enumerate() {
        kernel.reads(&format!("index{number}"), subscript.dtype, subscript.memory());
        kernel
            .size(&format!("size{number}"), subscript.size)
            .stride(&format!("lowest{number}"), subscript.lowest as isize);
        kernel.size(&format!("argument{number}"), subscript.position);
        each += &format!("X({number}) ");
    }
    kernel.define("SUBSCRIPTS(X)", &each).fault("fault").walk("slots", slots);
}

pub(super) fn gather(planner: &mut Planner<'_>, selection: &Selection<'_>) -> Result<()> {
    let (table, out) = (selection.input, &planner.outputs[0]);
    let Gathering { positions, slots } = selection.gathering(planner.args, out);
    let width =
        vector::largest_width(&[out, &table], |width| runs_by(&positions, width) && steps_by(slots.dims(), width));
    let (count, bytes) = (out.numel() / width, width * out.dtype().size());
    let [block, items] = planner.choose("gather", &[("N", count), ("BYTES", bytes)], ["BLOCK", "ITEMS"])?;

    let (dtype, vector_width) = word_type(bytes);
    let mut kernel = planner.kernel("gather", &[SUBSCRIPTS_SOURCE, include_str!("kernels/gather.cu")]);
    kernel.alias("T", dtype).constant("VEC", vector_width).constant("ITEMS", items);
    kernel.reads("table", dtype, table.memory()).writes("out", dtype, Memory::Output(0));
    kernel.size("count", count).walk("positions", &with_even_rank(in_words(&positions, width, true)));
    add_subscripts(&mut kernel, selection, &in_words(&slots, width, false));
    // SAFETY: the threads cover `count` words and stop there, words are aligned, and every index is checked.
    unsafe { planner.launch(kernel, count.div_ceil(block * items), block) }
}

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

pub(super) fn scatter(planner: &mut Planner<'_>, selection: &Selection<'_>, write: Write) -> Result<()> {
    let (args, out) = (planner.args, &planner.outputs[0]);
    let input = selection.input;
    let scattering = selection.scattering(args, write, out);
    if scattering.is_empty() {
        return start(planner, input, write, &scattering.full);
    }
    let Scattering { entries, list, columns, slots, full, is_regular } = scattering;
    let largest = args.tensors().map(Layout::numel).fold(1 << 30, usize::max);
    if entries.count() > largest || bits(slots.count()) + bits(list.max(CAPACITY)) > 63 {
        return Err(Error::unsupported("there are too many indices once they are broadcast"));
    }
    let source = selection.source_tensor().map_or(out, |source| source.layout);
    // Sums are compiled for each dtype, so they come in fewer widths.
    let is_compiled = |width| !write.adds || out.dtype().is_float() && width * out.dtype().size() == 16;
    let fits = |width| runs_by(&columns, width) && steps_by(entries.dims(), width) && steps_by(slots.dims(), width);
    let width = vector::largest_width(&[out, &input, source], |width| is_compiled(width) && fits(width));
    let (batch, words) = (entries.count() / list, columns.count() / width);
    let run = if let (size, [_, 1]) = columns.dims()[0] { size / width } else { 1 };
    let inputs = [("BATCH", batch), ("LIST", list), ("SLOTS", slots.count()), ("COLUMNS", words), ("RUN", run)];
    let [block, tile, group, parts, fused] =
        planner.choose("scatter", &inputs, ["BLOCK", "WIDTH", "GROUP", "PARTS", "FUSED"])?;
    let fused = fused == 1 && is_regular;
    if !fused {
        start(planner, input, write, &full)?;
    }
    // Lists that share a block are applied at once, so that how they are grouped never changes the rounding.
    let group_bits = bits(group.min(batch)).min(bits(CAPACITY).saturating_sub(bits(list)));
    let tile_bits = bits(tile.min(words));
    let granule_bits = bits(GRANULE_WORDS >> tile_bits).min(bits(slots.count()));
    let part_bits = bits(parts).min(bits(slots.count()) - granule_bits);
    let tiles = words.div_ceil(1 << tile_bits);

    let (dtype, vector_width) = if write.adds { (out.dtype(), width) } else { word_type(width * out.dtype().size()) };
    let mut kernel = planner.kernel("scatter", &[SUBSCRIPTS_SOURCE, include_str!("kernels/scatter.cu")]);
    kernel.alias("T", dtype).constant("VEC", vector_width).constant("ADDS", write.adds.into());
    kernel.define("Sum", if dtype.is_float() { dtype.accumulator().name() } else { "u64" });
    kernel.shared_memory(CAPACITY * size_of::<u64>() + block.div_ceil(planner.device.warp_size) * size_of::<i32>());
    add_input_and_output(&mut kernel, input, write, dtype);
    match selection.source.expect("a write has a source") {
        OperandArg::Tensor(source) => kernel.define("FILLS", "0").reads("source", dtype, source.memory()),
        OperandArg::Number(value, _) => {
            kernel.define("FILLS", "1").alias("Value", out.dtype()).scalar("value", out.dtype(), value.position)
        }
    };

    match write.alpha {
        Some(alpha) => kernel.scalar("alpha", dtype.accumulator(), alpha.position),
        None => kernel.number("alpha", dtype.accumulator(), Scalar::Int(1)),
    };
    kernel.size("starts", fused.into()).stride("skipped", write.skipped.map_or(-1, |slot| slot as isize));
    kernel.size("batch", batch).size("words", words).size("slot_count", slots.count());
    kernel.divisor("list", list).divisor("tiles", tiles);
    let counts = [("list", bits(list)), ("group", group_bits), ("tile", tile_bits), ("granule", granule_bits)];
    for (name, value) in counts.into_iter().chain([("part", part_bits), ("owned", bits(slots.count()) - part_bits)]) {
        kernel.number(&[name, "_bits"].concat(), DType::I32, Scalar::Int(value as i64));
    }
    kernel
        .walk("entries", &with_even_rank(in_words(&entries, width, false)))
        .walk("columns", &with_even_rank(in_words(&columns, width, true)));
    add_subscripts(&mut kernel, selection, &in_words(&slots, width, false));
    // SAFETY: this launch or the one before starts every element, each has one owner, and every index is checked.
    unsafe { planner.launch(kernel, (batch.div_ceil(1 << group_bits) * tiles) << part_bits, block) }
}
