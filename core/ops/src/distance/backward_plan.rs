//! Plans `cdist_backward` on the portable kernel, once for each gradient that is wanted.

use gemcut_runtime::{Layout, Memory, Planner, Result};

use super::forward_plan::{MAX_PARTIAL_BYTES, NORM, RUN, THREADS, declare_partials};
use super::geometry::{Gradient, Pairs};
use super::norm::Power;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (distances, computes) = Pairs::for_backward(planner)?;
    if computes {
        super::forward_plan::plan(planner, distances.clone())?;
    }
    let gradients = Gradient::each(planner.args, planner.outputs, &distances)?;
    gradients.into_iter().try_for_each(|gradient| plan_one(planner, gradient, &distances, None))
}

impl Gradient {
    /// For a vendor's kernel: computes again the tiles that hold a row whose word in `doubts` is not 0.
    ///
    /// # Safety
    /// There is one batch, earlier steps have written the whole gradient, and `doubts` has an i32 for each row.
    pub unsafe fn mend(self, planner: &mut Planner<'_>, distances: &Pairs, doubts: Memory) -> Result<()> {
        plan_one(planner, self, distances, Some(doubts))
    }
}

fn plan_one(
    planner: &mut Planner<'_>,
    mut gradient: Gradient,
    distances: &Pairs,
    doubts: Option<Memory>,
) -> Result<()> {
    let Gradient { dtype, norm, m, n, k, output, .. } = gradient;
    let (out, accumulator) = (&planner.outputs[output], dtype.accumulator());
    let [features, splits] = planner.choose("cdist_backward", &gradient.facts(), ["FEATURES", "SPLITS"])?;
    let splits = if doubts.is_some() { 1 } else { splits };
    let own_rows = if features == 64 { 4 } else { 1 };
    let rows = THREADS / (features / 4) * own_rows;
    let depth = 64 / accumulator.size();
    let steps = if norm.power == Power::Count { 0 } else { gradient.summed.count() * n.div_ceil(depth) };
    let span = steps.div_ceil(splits.min(MAX_PARTIAL_BYTES / (out.numel() * accumulator.size())).max(1)).max(1);
    let splits = steps.div_ceil(span).max(1);

    let (mut target, mut target_dtype) = (Memory::Output(output), dtype);
    if splits > 1 {
        (target, target_dtype) = (planner.workspace(splits * out.numel() * accumulator.size())?, accumulator);
        let mut partials = planner.outputs.to_vec();
        partials[output] = Layout::contiguous("workspace", accumulator, out.shape())?;
        let mut sides = Gradient::each(planner.args, &partials, distances)?.into_iter();
        gradient = sides.find(|side| side.output == output).unwrap_or(gradient);
    }

    let mut kernel = planner.kernel("cdist_backward", &[NORM, include_str!("kernels/cdist_backward.cu")]);
    norm.declare(&mut kernel, dtype);
    kernel.alias("Out", target_dtype).constant("RUN", RUN).constant("DEPTH", depth);
    kernel.define("MENDS", if doubts.is_some() { "1" } else { "0" });
    doubts.inspect(|&doubts| _ = kernel.reads("doubts", gemcut_runtime::DType::I32, doubts));
    kernel.constant("FEATURES", features).constant("OWN_ROWS", own_rows);
    kernel.shared_memory(depth * (2 * (rows + 4) + features) * accumulator.size());
    kernel.number("ratio_limit", accumulator, norm.ratio_limit().into());
    kernel.reads("own", dtype, Memory::Input(gradient.own_arg)).reads(
        "other",
        dtype,
        Memory::Input(gradient.other_arg),
    );
    kernel.reads("grad", dtype, Memory::Input(Gradient::GRAD_ARG));
    kernel.reads("distance", gradient.distances.1, gradient.distances.0);
    kernel.writes("out", target_dtype, target).size("out_split", out.numel());
    kernel.size("m", m).size("n", n).size("k", k).size("steps", steps).size("span", span);
    kernel.divisor("across", k.div_ceil(features)).divisor("down", m.div_ceil(rows)).divisor("splits", splits);
    kernel.divisor("steps_per_batch", n.div_ceil(depth)).walk("kept", &gradient.kept).walk("summed", &gradient.summed);
    for (row, column, strides) in [
        ("own_row", "own_feature", gradient.own),
        ("other_row", "other_feature", gradient.other),
        ("grad_own", "grad_other", gradient.grad),
        ("distance_own", "distance_other", gradient.distance),
        ("out_row", "out_feature", gradient.out),
    ] {
        kernel.stride(row, strides[0]).stride(column, strides[1]);
    }
    let blocks = k.div_ceil(features) * m.div_ceil(rows) * splits * gradient.kept.count();
    // SAFETY: the tiles cover the output, and each guards its reads and writes with the sizes given.
    unsafe { planner.launch(kernel, blocks, THREADS) }?;
    if splits == 1 {
        return Ok(());
    }

    let mut kernel = planner.kernel("cdist_backward_sum", &[include_str!("kernels/cdist_backward_sum.cu")]);
    kernel.alias("T", dtype).alias("Acc", accumulator);
    declare_partials(&mut kernel, target, splits, Memory::Output(output), out);
    // SAFETY: a thread for each output element reads that element of each split.
    unsafe { planner.launch(kernel, out.numel().div_ceil(THREADS), THREADS) }
}
