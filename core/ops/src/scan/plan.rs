//! Chooses and fills in the portable kernel of a scan.

use gemcut_runtime::{DType, KernelSpec, Layout, Memory, Planner, Result, Scalar, Schema};

use super::{Lines, Scan};

pub(super) fn declare(schema: Schema) -> Schema {
    let shared = |kernel: KernelSpec| {
        kernel.pow2_param("BLOCK", 64, 512).pow2_param("ITEMS", 1, 8).pow2_param("SPLITS", 1, 4096)
    };
    schema
        .kernel(shared(KernelSpec::new("scan_rows", "scan", &["LINES", "N", "PACK"])).pow2_param("LANES", 1, 512))
        .kernel(shared(KernelSpec::new("scan_columns", "scan", &["LINES", "N", "PACK"])).pow2_param("ACROSS", 1, 512))
        .heuristics("core/ops/src/scan/scan.yaml", include_str!("scan.yaml"))
}

/// How lines lie in the input and the output. As in `scan_rows.cu`.
#[derive(Clone, Copy)]
enum Access {
    Packed,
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
    pack: usize,
    splits: usize,
    /// The threads that share a line.
    lanes: usize,
    lines_in_block: usize,
    /// The elements of a line that a block takes at once.
    tile: usize,
    /// The elements that the tiles of a line must cover.
    span: usize,
}

fn is_aligned(layout: &Layout, pack: usize) -> bool {
    layout.alignment() >= pack * layout.dtype().size()
}

fn rows(planner: &mut Planner<'_>, lines: &Lines<2>, pack: usize) -> Result<Tiling> {
    let is_packed = |tensor: usize, layout: &Layout| {
        is_aligned(layout, pack) && lines.starts.dims().iter().all(|dim| dim.1[tensor] % pack as isize == 0)
    };
    let (input_packed, out_packed) = (is_packed(0, planner.args.tensor(0)), is_packed(1, &planner.outputs[0]));
    let access = match lines.steps {
        [1, 1] if input_packed && out_packed && lines.length.is_multiple_of(pack) => Access::Packed,
        [1, 1] => Access::Ragged,
        _ => Access::Strided,
    };
    let span = lines.length + if out_packed || lines.steps[1] != 1 { 0 } else { pack - 1 };
    let inputs = [("LINES", lines.starts.count()), ("N", span), ("PACK", pack)];
    let [block, items, splits, lanes] = planner.choose("scan_rows", &inputs, ["BLOCK", "ITEMS", "SPLITS", "LANES"])?;
    let (entry, source, lanes) = ("scan_rows", include_str!("scan_rows.cu"), lanes.min(block));
    let (lines_in_block, tile) = (block / lanes, lanes * items * pack);
    Ok(Tiling { entry, source, access, block, items, pack, splits, lanes, lines_in_block, tile, span })
}

fn columns(planner: &mut Planner<'_>, lines: &Lines<2>, pack: usize) -> Result<Tiling> {
    let (count, span) = (lines.starts.count(), lines.length);
    let takes_packs = |(tensor, layout): (usize, &Layout)| {
        let steps_fit = span == 1 || lines.steps[tensor] % pack as isize == 0;
        is_aligned(layout, pack) && lines.starts.is_vectorizable(tensor, pack) && steps_fit
    };
    let tensors = [planner.args.tensor(0), &planner.outputs[0]];
    let pack = if count % pack == 0 && tensors.into_iter().enumerate().all(takes_packs) { pack } else { 1 };
    let inputs = [("LINES", count), ("N", span), ("PACK", pack)];
    let [block, items, splits, across] =
        planner.choose("scan_columns", &inputs, ["BLOCK", "ITEMS", "SPLITS", "ACROSS"])?;
    let (entry, source, lanes) = ("scan_columns", include_str!("scan_columns.cu"), (block / across).max(1));
    let (lines_in_block, tile) = (block / lanes * pack, lanes * items);
    Ok(Tiling { entry, source, access: Access::Packed, block, items, pack, splits, lanes, lines_in_block, tile, span })
}

pub(super) fn plan(scan: Scan, planner: &mut Planner<'_>) -> Result<()> {
    let (input, out) = (planner.args.tensor(0), &planner.outputs[0]);
    let lines = Lines::new([input, out], planner.args.int(1))?;
    let (from, to, count) = (input.dtype(), out.dtype(), lines.starts.count());
    let pack = (16 / from.size().max(to.size())).min(8);
    let tiling = if lines.are_columns() { columns(planner, &lines, pack) } else { rows(planner, &lines, pack) }?;

    let part_length = tiling.span.div_ceil(tiling.splits).next_multiple_of(tiling.tile);
    let parts = tiling.span.div_ceil(part_length);
    let blocks = count.div_ceil(tiling.lines_in_block) * parts;
    // Integers are unsigned there, so that they may wrap.
    let (total, total_name) = match to {
        _ if to.is_float() => (to.accumulator(), to.accumulator().name()),
        DType::I64 => (DType::I64, "u64"),
        _ => (DType::I32, "u32"),
    };
    // A line in one part has no totals, and the kernel ignores the pointer.
    let totals = if parts > 1 { planner.workspace(count * parts * total.size())? } else { Memory::Output(0) };
    for only_totals in [true, false].into_iter().skip(usize::from(parts == 1)) {
        let mut kernel = planner.kernel(tiling.entry, &[include_str!("scan.cuh"), tiling.source]);
        kernel.alias("In", from).alias("Out", to).define("Total", total_name);
        kernel.define("FORMULA", scan.entry().formula).define("IDENTITY", scan.entry().identity);
        kernel.constant("PACK", tiling.pack).constant("ITEMS", tiling.items).constant("LANES", tiling.lanes);
        kernel.constant("ACCESS", tiling.access as usize).reads("input", from, Memory::Input(0)).writes(
            "out",
            to,
            Memory::Output(0),
        );
        kernel.writes("totals", total, totals).number("only_totals", DType::I32, Scalar::Int(only_totals.into()));
        kernel.size("blocks", blocks).size("lines", count).size("length", lines.length).size("span", tiling.span);
        kernel.size("part_length", part_length).divisor("parts", parts);
        kernel.stride("input_step", lines.steps[0]).stride("out_step", lines.steps[1]);
        kernel.walk("starts", &lines.starts.clone().padded(2));
        // SAFETY: the parts cover each line and stop at its ends, and packs are used only where they are aligned.
        unsafe { planner.launch(kernel, blocks, tiling.block) }?;
    }
    Ok(())
}
