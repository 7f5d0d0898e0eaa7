//! Chooses and fills in the portable kernel of a scan.

use gemcut_runtime::{DType, Kernel, KernelSpec, Layout, Memory, Planner, Result, Scalar, Schema};

use super::{Lines, Scan};
use crate::common::staging::{self, Staging};

pub(super) fn declare(schema: Schema) -> Schema {
    let tiled = |name, most_items| {
        let kernel = KernelSpec::new(name, "scan", &["LINES", "N", "VEC"]).pow2_param("BLOCK", 64, 512);
        kernel.pow2_param("ITEMS", 1, most_items).pow2_param("SPLITS", 1, 4096)
    };
    schema
        .kernel(tiled("scan_rows", 8).pow2_param("LANES", 1, 512))
        .kernel(tiled("scan_columns", 16).pow2_param("ACROSS", 1, 512))
        .kernel(staging::kernel_spec("scan_short", "scan"))
        .heuristics("core/ops/src/scan/scan.yaml", include_str!("scan.yaml"))
}

/// How lines lie in the input and the output. As in `scan_rows.cu`.
#[derive(Clone, Copy)]
enum Access {
    Vectorized,
    Ragged,
    Strided,
}

/// How a kernel divides the work.
struct Tiling {
    entry: &'static str,
    source: &'static str,
    access: Access,
    block: usize,
    items: usize,
    vector_width: usize,
    splits: usize,
    /// The threads that share a line.
    lanes: usize,
    lines_in_block: usize,
    /// The elements of a line that a block takes at once.
    tile: usize,
    /// The elements that the tiles of a line must cover.
    span: usize,
    /// The totals that its warps exchange.
    shared_totals: usize,
}

fn is_aligned(layout: &Layout, vector_width: usize) -> bool {
    layout.alignment() >= vector_width * layout.dtype().size()
}

fn rows(planner: &mut Planner<'_>, lines: &Lines<2>, vector_width: usize) -> Result<Tiling> {
    let is_vectorized = |tensor: usize, layout: &Layout| {
        is_aligned(layout, vector_width)
            && lines.starts.dims().iter().all(|dim| dim.1[tensor] % vector_width as isize == 0)
    };
    let (input_vectorized, out_vectorized) =
        (is_vectorized(0, planner.args.tensor(0)), is_vectorized(1, &planner.outputs[0]));
    let access = match lines.steps {
        [1, 1] if input_vectorized && out_vectorized && lines.length.is_multiple_of(vector_width) => Access::Vectorized,
        [1, 1] => Access::Ragged,
        _ => Access::Strided,
    };
    let span = lines.length + if out_vectorized || lines.steps[1] != 1 { 0 } else { vector_width - 1 };
    let inputs = [("LINES", lines.starts.count()), ("N", span), ("VEC", vector_width)];
    let [block, items, splits, lanes] = planner.choose("scan_rows", &inputs, ["BLOCK", "ITEMS", "SPLITS", "LANES"])?;
    let (entry, source, lanes) = ("scan_rows", include_str!("kernels/scan_rows.cu"), lanes.min(block));
    let (lines_in_block, tile) = (block / lanes, lanes * items * vector_width);
    let shared_totals = block / planner.device.warp_size;
    Ok(Tiling {
        entry,
        source,
        access,
        block,
        items,
        vector_width,
        splits,
        lanes,
        lines_in_block,
        tile,
        span,
        shared_totals,
    })
}

fn columns(planner: &mut Planner<'_>, lines: &Lines<2>, vector_width: usize) -> Result<Tiling> {
    let (count, span) = (lines.starts.count(), lines.length);
    let takes_vectors = |(tensor, layout): (usize, &Layout)| {
        let steps_fit = span == 1 || lines.steps[tensor] % vector_width as isize == 0;
        is_aligned(layout, vector_width) && lines.starts.is_vectorizable(tensor, vector_width) && steps_fit
    };
    let tensors = [planner.args.tensor(0), &planner.outputs[0]];
    let vector_width =
        if count % vector_width == 0 && tensors.into_iter().enumerate().all(takes_vectors) { vector_width } else { 1 };
    let inputs = [("LINES", count), ("N", span), ("VEC", vector_width)];
    let [block, items, splits, across] =
        planner.choose("scan_columns", &inputs, ["BLOCK", "ITEMS", "SPLITS", "ACROSS"])?;
    let (entry, source, lanes) = ("scan_columns", include_str!("kernels/scan_columns.cu"), (block / across).max(1));
    let (lines_in_block, tile) = (block / lanes * vector_width, lanes * items);
    let warps = lanes.min(block / planner.device.warp_size);
    let (access, shared_totals) = (Access::Vectorized, if warps > 1 { warps * lines_in_block } else { 0 });
    Ok(Tiling {
        entry,
        source,
        access,
        block,
        items,
        vector_width,
        splits,
        lanes,
        lines_in_block,
        tile,
        span,
        shared_totals,
    })
}

/// The type that totals are kept in, and its name in a kernel, where integers are unsigned so that they may wrap.
fn total_type(out: DType) -> (DType, &'static str) {
    match out {
        _ if out.is_float() => (out.accumulator(), out.accumulator().name()),
        DType::I64 => (DType::I64, "u64"),
        _ => (DType::I32, "u32"),
    }
}

/// A kernel that has the formula and the tensors.
fn begin<'a>(planner: &Planner<'a>, scan: Scan, entry: &'static str, sources: [&'static str; 2]) -> Kernel<'a> {
    let (from, to) = (planner.args.tensor(0).dtype(), planner.outputs[0].dtype());
    let mut kernel = planner.kernel(entry, &[include_str!("kernels/combine.cuh"), sources[0], sources[1]]);
    kernel.alias("In", from).alias("Out", to).define("Total", total_type(to).1);
    kernel.define("FORMULA", scan.entry().formula).define("IDENTITY", scan.entry().identity);
    kernel.reads("input", from, Memory::Input(0)).writes("out", to, Memory::Output(0));
    kernel
}

pub(super) fn plan(scan: Scan, planner: &mut Planner<'_>) -> Result<()> {
    let (input, out) = (planner.args.tensor(0), &planner.outputs[0]);
    let lines = Lines::new([input, out], planner.args.int(1))?;
    let (from, to, count) = (input.dtype(), out.dtype(), lines.starts.count());
    if lines.steps == [1, 1]
        && lines.starts.dims() == [(count, [lines.length as isize; 2])]
        && let Some(staging) = Staging::choose(planner, "scan_short", [input, out], [count, lines.length])?
    {
        let kernel = begin(planner, scan, "scan_short", [staging::SOURCE, include_str!("kernels/scan_short.cu")]);
        // SAFETY: it touches only its rows.
        return unsafe { staging.launch(planner, kernel) };
    }
    let vector_width = (16 / from.size().max(to.size())).min(8);
    let tiling =
        if lines.are_columns() { columns(planner, &lines, vector_width) } else { rows(planner, &lines, vector_width) }?;

    let part_length = tiling.span.div_ceil(tiling.splits).next_multiple_of(tiling.tile);
    let parts = tiling.span.div_ceil(part_length);
    let blocks = count.div_ceil(tiling.lines_in_block) * parts;
    let total = total_type(to).0;
    // A line in one part has no totals, and the kernel ignores the pointer.
    let totals = if parts > 1 { planner.workspace(count * parts * total.size())? } else { Memory::Output(0) };
    for only_totals in [true, false].into_iter().skip(usize::from(parts == 1)) {
        let mut kernel = begin(planner, scan, tiling.entry, [include_str!("kernels/scan.cuh"), tiling.source]);
        kernel.constant("VEC", tiling.vector_width).constant("ITEMS", tiling.items).constant("LANES", tiling.lanes);
        kernel.constant("ACCESS", tiling.access as usize).constant("SPLIT", (parts > 1).into());
        kernel.constant("IS_FLOAT_SUM", (scan == Scan::Sum && to.is_float()).into());
        kernel.shared_memory(tiling.shared_totals * total.size());
        kernel.writes("totals", total, totals).number("only_totals", DType::I32, Scalar::Int(only_totals.into()));
        kernel.size("blocks", blocks).size("lines", count).size("length", lines.length).size("span", tiling.span);
        kernel.size("part_length", part_length).divisor("parts", parts);
        kernel.stride("input_step", lines.steps[0]).stride("out_step", lines.steps[1]);
        kernel.walk("starts", &lines.starts.clone().padded(2));
        // SAFETY: the parts cover each line and stop at its ends, and vectors are used only where they are aligned.
        unsafe { planner.launch(kernel, blocks, tiling.block) }?;
    }
    Ok(())
}
