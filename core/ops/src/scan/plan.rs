//! Chooses and fills in the portable kernel of a scan.

use gemcut_runtime::{DType, Kernel, Layout, Memory, Planner, Result};

use super::call::ScanCall;
use super::table::Scan;
use crate::common::lines::Lines;
use crate::common::staging::{self, Staging};
use crate::common::vector;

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

fn rows(planner: &mut Planner<'_>, input: &Layout, lines: &Lines<2>, vector_width: usize) -> Result<Tiling> {
    let input_aligned = vector::is_aligned_throughout(input, &lines.starts, 0, vector_width);
    let out_aligned = vector::is_aligned_throughout(&planner.outputs[0], &lines.starts, 1, vector_width);
    let access = match lines.steps {
        [1, 1] if input_aligned && out_aligned && lines.length.is_multiple_of(vector_width) => Access::Vectorized,
        [1, 1] => Access::Ragged,
        _ => Access::Strided,
    };
    let span = lines.length + if out_aligned || lines.steps[1] != 1 { 0 } else { vector_width - 1 };
    let inputs = [("LINES", lines.starts.count()), ("N", span), ("VEC", vector_width)];
    let [block, items, splits, lanes] = planner.choose("scan_rows", &inputs, ["BLOCK", "ITEMS", "SPLITS", "LANES"])?;
    let lanes = lanes.min(block);
    Ok(Tiling {
        entry: "scan_rows",
        source: include_str!("kernels/scan_rows.cu"),
        access,
        block,
        items,
        vector_width,
        splits,
        lanes,
        lines_in_block: block / lanes,
        tile: lanes * items * vector_width,
        span,
        shared_totals: block / planner.device.warp_size,
    })
}

fn columns(planner: &mut Planner<'_>, input: &Layout, lines: &Lines<2>, vector_width: usize) -> Result<Tiling> {
    let (count, span) = (lines.starts.count(), lines.length);
    let takes_vectors = |tensor: &Layout, slot: usize| {
        let steps_fit = span == 1 || lines.steps[slot] % vector_width as isize == 0;
        vector::is_vectorizable(tensor, &lines.starts, slot, vector_width) && steps_fit
    };
    let is_vectorized = count % vector_width == 0 && takes_vectors(input, 0) && takes_vectors(&planner.outputs[0], 1);
    let vector_width = if is_vectorized { vector_width } else { 1 };
    let inputs = [("LINES", count), ("N", span), ("VEC", vector_width)];
    let [block, items, splits, across] =
        planner.choose("scan_columns", &inputs, ["BLOCK", "ITEMS", "SPLITS", "ACROSS"])?;
    let lanes = (block / across).max(1);
    let lines_in_block = block / lanes * vector_width;
    let warps = lanes.min(block / planner.device.warp_size);
    Ok(Tiling {
        entry: "scan_columns",
        source: include_str!("kernels/scan_columns.cu"),
        access: Access::Vectorized,
        block,
        items,
        vector_width,
        splits,
        lanes,
        lines_in_block,
        tile: lanes * items,
        span,
        shared_totals: if warps > 1 { warps * lines_in_block } else { 0 },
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
fn begin<'a>(planner: &Planner<'a>, call: ScanCall<'_>, entry: &'static str, sources: [&'static str; 2]) -> Kernel<'a> {
    let ScanCall { scan, input, dtype: to, .. } = call;
    let from = input.dtype();
    let mut kernel = planner.kernel(entry, &[include_str!("kernels/combine.cuh"), sources[0], sources[1]]);
    kernel.alias("In", from).alias("Out", to).define("Total", total_type(to).1);
    kernel.define("FORMULA", scan.entry().formula).define("IDENTITY", scan.entry().identity);
    kernel.reads("input", from, input.memory()).writes("out", to, Memory::Output(0));
    kernel
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let call @ ScanCall { scan, input, dtype: to, .. } = ScanCall::new(planner.op, planner.args)?;
    let out = &planner.outputs[0];
    let lines = call.lines(out)?;
    let count = lines.starts.count();
    if lines.steps == [1, 1]
        && lines.starts.dims() == [(count, [lines.length as isize; 2])]
        && let Some(staging) = Staging::choose(planner, "scan_short", [&input, out], [count, lines.length])?
    {
        let kernel = begin(planner, call, "scan_short", [staging::SOURCE, include_str!("kernels/scan_short.cu")]);
        // SAFETY: it touches only its rows.
        return unsafe { staging.launch(planner, kernel) };
    }
    let vector_width = vector::compute_width([input.dtype(), to]);
    let tile = if lines.are_columns() { columns } else { rows };
    let tiling = tile(planner, &input, &lines, vector_width)?;

    let part_length = tiling.span.div_ceil(tiling.splits).next_multiple_of(tiling.tile);
    let parts = tiling.span.div_ceil(part_length);
    let blocks = count.div_ceil(tiling.lines_in_block) * parts;
    let total = total_type(to).0;
    // A line in one part has no totals, and the kernel ignores the pointer.
    let totals = if parts > 1 { planner.workspace(count * parts * total.size())? } else { Memory::Output(0) };
    let launches: &[bool] = if parts > 1 { &[true, false] } else { &[false] };
    for &only_totals in launches {
        let mut kernel = begin(planner, call, tiling.entry, [include_str!("kernels/scan.cuh"), tiling.source]);
        kernel.constant("VEC", tiling.vector_width).constant("ITEMS", tiling.items).constant("LANES", tiling.lanes);
        kernel.constant("ACCESS", tiling.access as usize).constant("SPLIT", (parts > 1).into());
        kernel.constant("IS_FLOAT_SUM", (scan == Scan::Sum && to.is_float()).into());
        kernel.shared_memory(tiling.shared_totals * total.size());
        kernel.writes("totals", total, totals).constant("ONLY_TOTALS", only_totals.into());
        kernel.size("blocks", blocks).size("lines", count).size("length", lines.length).size("span", tiling.span);
        kernel.size("part_length", part_length).divisor("parts", parts);
        kernel.stride("input_step", lines.steps[0]).stride("out_step", lines.steps[1]);
        kernel.walk("starts", &lines.starts.clone().padded(2));
        // SAFETY: the parts cover each line and stop at its ends, and vectors are used only where they are aligned.
        unsafe { planner.launch(kernel, blocks, tiling.block) }?;
    }
    Ok(())
}
