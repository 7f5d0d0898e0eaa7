//! Chooses and fills in the portable kernel of a pass.

use gemcut_runtime::{DType, Kernel, Layout, Planner, Result, Scalar};

use super::pass::{Formula, Pass, SLOTS, Slot};
use crate::common::staging::{self, Staging};
use crate::common::{LANES_SOURCE, SCALED_SOURCE, vector};

const NAMES: [&str; SLOTS] = ["input", "other", "weight", "addend", "mean", "rstd", "out", "sum", "first", "second"];
/// Below this width, too much of a ragged row would lie outside its vectors.
const MIN_RAGGED_WIDTH: usize = 65;
/// A ragged row has up to 14 elements outside its vectors, and each needs a thread.
const MIN_RAGGED_LANES: usize = 16;
/// Each row that a vector lies across takes its own registers.
const MAX_ROWS_IN_VECTOR: usize = 4;
/// The most numbers in any formula's `Partial`, and in all that its threads exchange.
const SUMMARY_SIZE: usize = 5;

/// As in `slots.cuh`.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Absent,
    Vectorized,
    Repeated,
    Scattered,
}

/// As in `rowwise.cu`.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    OnePass,
    Streamed,
    Summarize,
    Finish,
}

/// How memory is reached, which the layouts decide.
struct Vectorization {
    /// Whether a vector holds one element of neighbouring rows, and not neighbouring elements of one.
    across: bool,
    /// Whether just one of the input and the output lies across rows.
    transposed: bool,
    /// Whether rows may start and end between vectors.
    ragged: bool,
    vector_width: usize,
    /// The slot whose alignment the vectors follow.
    anchor: usize,
    access: [Access; SLOTS],
}

impl Vectorization {
    fn new(pass: &Pass) -> Self {
        let layout = |slot: usize| pass.tensors[slot].as_ref().map(|tensor| &tensor.1);
        let [input, out] = [Slot::Input as usize, Slot::Out as usize];
        let along = pass.columns.dims()[0];
        let beside = pass.rows.dims()[0];
        let lies_across = |slot: usize| along.1[slot] != 1 && beside.1[slot] == 1;
        let across = lies_across(input);
        let transposed = across != lies_across(out);
        let anchor = if across || along.1[out] != 1 { input } else { out };
        let full = vector::compute_width([input, out].into_iter().filter_map(layout).map(Layout::dtype));
        let full = if across { full.min(MAX_ROWS_IN_VECTOR) } else { full };
        let (length, steps) = if across { beside } else { along };
        let outer =
            || pass.rows.dims().iter().skip(across.into()).chain(pass.columns.dims().iter().skip((!across).into()));
        let is_contiguous =
            |slot: usize| steps[slot] == 1 && layout(slot).is_some_and(|tensor| vector::is_aligned(tensor, full));
        let exact = length % full == 0 && outer().all(|dim| dim.1[anchor] % full as isize == 0);
        // The many lanes of a ragged row would scatter a transposed output's writes.
        let may_be_ragged = pass.columns.count() >= MIN_RAGGED_WIDTH && !transposed;
        let fits = if across { exact } else { pass.columns.dims().len() == 1 && (exact || may_be_ragged) };
        let vectors = is_contiguous(anchor) && fits;
        let per_row = [Slot::Mean, Slot::Rstd, Slot::First, Slot::Second].map(|slot| slot as usize);
        let is_in_phase = |slot: usize| outer().all(|dim| (dim.1[slot] - dim.1[anchor]) % full as isize == 0);
        let access = |slot: usize| match layout(slot) {
            None => Access::Absent,
            _ if !vectors || per_row.contains(&slot) => Access::Scattered,
            _ if is_contiguous(slot) && is_in_phase(slot) => Access::Vectorized,
            _ if steps[slot] == 0 => Access::Repeated,
            _ => Access::Scattered,
        };
        Self {
            across,
            transposed,
            ragged: vectors && !exact,
            vector_width: if vectors { full } else { 1 },
            anchor,
            access: std::array::from_fn(access),
        }
    }
}

pub(super) fn plan(planner: &mut Planner<'_>, pass: &Pass) -> Result<()> {
    let vectorization = Vectorization::new(pass);
    let Some(staging) = staging(planner, pass)? else { return plan_tiled(planner, pass, &vectorization) };
    let mut kernel = begin(
        planner,
        pass,
        &vectorization,
        "rowwise_short",
        [staging::SOURCE, include_str!("kernels/rowwise_short.cu")],
    );
    kernel.walk("rows", &pass.rows).constant("UNROLLED_WIDTH", if pass.columns.count() <= 4 { 4 } else { 0 });
    // SAFETY: beside its rows, it reads a weight and an addend for each column, and writes two values for each row.
    unsafe { staging.launch(planner, kernel) }
}

/// There is one only for a forward formula of one tensor, whose rows lie end to end.
fn staging(planner: &mut Planner<'_>, pass: &Pass) -> Result<Option<Staging>> {
    let layout = |slot: Slot| pass.tensors[slot as usize].as_ref().map(|tensor| &tensor.1);
    let (Some(input), None, Some(out)) = (layout(Slot::Input), layout(Slot::Other), layout(Slot::Out)) else {
        return Ok(None);
    };
    let (&[(count, down)], &[(width, along)]) = (pass.rows.dims(), pass.columns.dims()) else { return Ok(None) };
    let is_dense = |slot: Slot| along[slot as usize] == 1 && down[slot as usize] == width as isize;
    match is_dense(Slot::Input) && is_dense(Slot::Out) {
        true => Staging::choose(planner, "rowwise_short", [input, out], [count, width]),
        false => Ok(None),
    }
}

fn plan_tiled(planner: &mut Planner<'_>, pass: &Pass, vectorization: &Vectorization) -> Result<()> {
    let Vectorization { across, ragged, vector_width, access, .. } = *vectorization;
    let (count, width) = (pass.rows.count(), pass.columns.count());
    let (m, n) = if across { (count / vector_width, width) } else { (count, width / vector_width) };
    let tensors = 1 + usize::from(access[Slot::Other as usize] != Access::Absent);
    let rewrites = access[Slot::Out as usize] != Access::Absent;
    let transposed = rewrites && pass.rows.dims()[0].1[Slot::Out as usize] != 1;
    let inputs = [("M", m), ("N", n), ("VEC", vector_width), ("TENSORS", tensors), ("TRANSPOSED", transposed.into())];
    let [block, lanes, items, splits, rows] = if across {
        let [block, lanes, items, splits] =
            planner.choose("rowwise_across", &inputs, ["BLOCK", "LANES", "ITEMS", "SPLITS"])?;
        [block, lanes, items, splits, 1]
    } else {
        let kernel = if vectorization.transposed { "rowwise_transposed" } else { "rowwise" };
        planner.choose(kernel, &inputs[..4], ["BLOCK", "LANES", "ITEMS", "SPLITS", "ROWS"])?
    };
    let lanes = lanes.max(if ragged { MIN_RAGGED_LANES } else { 1 }).min(block);
    let chunks = n.div_ceil(lanes * items);
    let chunks_per_split = chunks.div_ceil(splits).max(1);
    let splits = chunks.div_ceil(chunks_per_split).max(1);
    let stages: &[Stage] = match splits {
        _ if chunks == 1 => &[Stage::OnePass],
        1 => &[Stage::Streamed],
        _ => &[Stage::Summarize, Stage::Finish],
    };
    let rows = if chunks == 1 { rows } else { 1 };
    let batches = m.div_ceil(block / lanes * rows);
    let summaries =
        (splits > 1).then(|| planner.workspace(splits * count * SUMMARY_SIZE * pass.compute.size())).transpose()?;

    for &stage in stages {
        let blocks = if stage == Stage::Finish && !rewrites { batches } else { batches * splits };
        let mut kernel = begin(
            planner,
            pass,
            vectorization,
            "rowwise",
            [include_str!("kernels/tile.cuh"), include_str!("kernels/rowwise.cu")],
        );
        match summaries {
            Some(memory) => kernel.writes("summaries", pass.compute, memory),
            None => kernel.size("summaries", 0),
        };
        kernel.size("count", count).size("width", width).walk("rows", &pass.rows.clone().padded(2));
        kernel.constant("VEC", vector_width).constant("ANCHOR", vectorization.anchor);
        kernel.constant("ACROSS", across.into()).constant("RAGGED", ragged.into());
        kernel.constant("STAGE", stage as usize).constant("ITEMS", items).constant("ROWS", rows);
        let fast_bits = if across { block / lanes } else { lanes }.ilog2();
        for (name, value) in [("lanes", lanes), ("groups", block / lanes), ("fast_bits", fast_bits as usize)] {
            kernel.number(name, DType::I32, Scalar::Int(value as i64));
        }
        kernel.size("chunks", chunks).size("chunks_per_split", chunks_per_split).size("splits", splits);
        kernel.size("blocks", blocks).divisor("batches", batches);
        let exchanging = if across { block } else { block / planner.device.warp_size };
        kernel.shared_memory(exchanging * SUMMARY_SIZE * pass.compute.size());
        // SAFETY: threads past the last row or column read the first and write nothing, and vectors are aligned.
        unsafe { planner.launch(kernel, blocks, block)? };
    }
    Ok(())
}

/// A kernel that has the formula, the tensors and their columns.
fn begin<'a>(
    planner: &Planner<'a>,
    pass: &Pass,
    vectorization: &Vectorization,
    entry: &'static str,
    own: [&'static str; 2],
) -> Kernel<'a> {
    let formula = match pass.formula {
        Formula::Softmax | Formula::SafeSoftmax | Formula::LogSoftmax => include_str!("kernels/softmax.cuh"),
        Formula::SoftmaxBackward | Formula::LogSoftmaxBackward => include_str!("kernels/softmax_backward.cuh"),
        Formula::LayerNorm => include_str!("kernels/layer_norm.cuh"),
        Formula::RmsNorm => include_str!("kernels/rms_norm.cuh"),
        Formula::NormBackward => include_str!("kernels/norm_backward.cuh"),
        Formula::AffineBackward => include_str!("kernels/affine_backward.cuh"),
    };
    let sources = [
        LANES_SOURCE,
        SCALED_SOURCE,
        include_str!("kernels/slots.cuh"),
        formula,
        include_str!("kernels/rescale.cuh"),
        own[0],
        own[1],
    ];
    let mut kernel = planner.kernel(entry, &sources);
    kernel.define("RESCALES", if pass.needs_rescaling() { "1" } else { "0" });
    kernel.alias("T", pass.compute);
    kernel.constant("LOG", matches!(pass.formula, Formula::LogSoftmax | Formula::LogSoftmaxBackward).into());
    kernel.define("ACCESSES", &vectorization.access.map(|access| ["0", "1", "2", "3"][access as usize]).join(","));
    // An absent tensor is a field that nothing reads.
    for (slot, (name, tensor)) in NAMES.into_iter().zip(&pass.tensors).enumerate() {
        kernel.alias(&[name, "_stored"].concat(), tensor.as_ref().map_or(pass.compute, |tensor| tensor.1.dtype()));
        match tensor {
            Some((memory, layout)) if slot < Slot::Out as usize => kernel.reads(name, layout.dtype(), *memory),
            Some((memory, layout)) => kernel.writes(name, layout.dtype(), *memory),
            None => kernel.size(name, 0),
        };
    }
    let inverse_width = 1.0 / pass.columns.count() as f64;
    kernel.number("eps", pass.compute, pass.eps.into()).number("inverse_width", pass.compute, inverse_width.into());
    kernel.size("safe", (pass.formula == Formula::SafeSoftmax).into()).walk("columns", &pass.columns);
    kernel
}
