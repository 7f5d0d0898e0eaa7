//! Plans the portable kernels.

use gemcut_runtime::{DType, Error, Kernel, Planner, Result, Scalar, TILES, TensorArg, TensorRef};

use super::call::{Attention, Gradient};
use crate::common::tiles::{self, FRAGMENT, MAX_SCRATCH, tile_bytes};

/// A row of the output is held in the registers of a few lanes.
const MAX_HEAD_SIZE: usize = 256;
/// Heads are padded to a multiple of this, so that few sizes are compiled.
const SIZE_STEP: usize = 32;
const MERGE_THREADS: usize = 128;
/// `Terms` in the kernel has this many of the accumulator's type.
const TERMS: usize = 4;

/// What the launches of a call share.
struct Operands<'a> {
    call: Attention<'a>,
    /// The query, the key and the value, with aligned rows.
    tensors: [TensorRef; 3],
    mask: Option<TensorRef>,
    size: usize,
    key_heads: usize,
    /// The queries of all the heads that share a key head.
    rows: usize,
}

fn aligned(planner: &mut Planner<'_>, tensor: TensorArg<'_>) -> Result<TensorRef> {
    tiles::with_aligned_lines(planner, planner.input(tensor.position), 3)
}

fn declare(kernel: &mut Kernel<'_>, name: &str, tensor: &TensorRef, is_written: bool) {
    let (dtype, memory) = (tensor.layout().dtype(), tensor.memory());
    if is_written {
        kernel.writes(name, dtype, memory)
    } else {
        kernel.reads(name, dtype, memory)
    };
    for (dim, &stride) in ["column", "row", "head", "batch", "split"].iter().zip(tensor.layout().strides().iter().rev())
    {
        kernel.stride(&format!("{name}_{dim}"), stride);
    }
}

/// A launch's tiles: each block owns `rows` lines, and streams the others `step` at a time.
struct Tiling {
    rows: usize,
    step: usize,
    threads: usize,
    resident: usize,
    bytes: usize,
}

impl<'a> Operands<'a> {
    fn new(planner: &mut Planner<'_>, call: Attention<'a>) -> Result<Self> {
        let Attention { query, key, value, key_size, value_size, .. } = call;
        if key_size.max(value_size) > MAX_HEAD_SIZE || [query, key, value].iter().any(|tensor| tensor.numel() == 0) {
            return Err(Error::unsupported(format!("it is for heads of up to {MAX_HEAD_SIZE}, and no empty tensor")));
        }
        Ok(Self {
            call,
            tensors: [aligned(planner, query)?, aligned(planner, key)?, aligned(planner, value)?],
            mask: call.broadcast_mask(planner)?,
            size: key_size.max(value_size).next_multiple_of(SIZE_STEP),
            key_heads: call.heads / call.group,
            rows: call.queries * call.group,
        })
    }

    fn inputs(&self) -> [(&'static str, usize); 4] {
        [("HEADS", self.call.batch * self.key_heads), ("M", self.rows), ("N", self.call.keys), ("K", self.size)]
    }

    /// `bytes` is the shared memory of so many owned and streamed lines. What does not fit the device is made smaller.
    fn tiling(&self, planner: &mut Planner<'_>, kernel: &str, bytes: impl Fn(usize, usize) -> usize) -> Result<Tiling> {
        let [mut rows, mut step, slabs, resident] =
            planner.choose(kernel, &self.inputs(), ["ROWS", "STEP", "SLABS", "RESIDENT"])?;
        while bytes(rows, step) > tiles::shared_limit(planner.device) && rows.max(step) > FRAGMENT {
            if 2 * step > rows && step > FRAGMENT { step /= 2 } else { rows /= 2 }
        }
        let [threads, resident] = tiles::threads(planner.device, [rows, self.size], [slabs, resident])?;
        Ok(Tiling { rows, step, threads, resident, bytes: bytes(rows, step) })
    }

    fn tile_bytes(&self, lines: usize) -> usize {
        tile_bytes(self.call.query.dtype(), lines, self.size)
    }

    /// With the parameters of `attention.cuh`.
    fn kernel<'p>(
        &self,
        planner: &Planner<'p>,
        entry: &'static str,
        source: &'static str,
        tiling: &Tiling,
    ) -> Kernel<'p> {
        let Attention { query, is_causal, scale, dropout, group, queries, keys, key_size, value_size, .. } = self.call;
        let accumulator = query.dtype().accumulator();
        let mut kernel =
            planner.kernel(entry, &[TILES, tiles::IO_SOURCE, include_str!("kernels/attention.cuh"), source]);
        kernel.alias("T", query.dtype()).alias("Acc", accumulator).constant("SIZE", self.size);
        kernel.constant("ROWS", tiling.rows).constant("STEP", tiling.step).constant("RESIDENT", tiling.resident);
        kernel.constant("GROUPED", (group > 1).into()).constant("IS_CAUSAL", is_causal.into());
        let mask = self.mask.as_ref().map_or(0, |mask| if mask.layout().dtype() == DType::Bool { 1 } else { 2 });
        kernel.constant("MASK", mask).constant("FOLDS", (mask < 2 && (1e-20..1e20).contains(&scale)).into());
        kernel.dynamic_shared_memory(tiling.bytes).define("DROPS", if dropout.is_some() { "1" } else { "0" });
        kernel.divisor("key_heads", self.key_heads).divisor("group", group).size("rows", self.rows);
        kernel.size("queries", queries).size("keys", keys).size("key_size", key_size).size("value_size", value_size);
        kernel.number("scale", accumulator, scale.into());
        // With no mask, its fields are the query's, and are never read.
        let mask = self.mask.as_ref().unwrap_or(&self.tensors[0]);
        for (name, tensor) in ["query", "key", "value", "mask"].into_iter().zip(self.tensors.iter().chain([mask])) {
            declare(&mut kernel, name, tensor, false);
        }
        if let Some(dropout) = dropout {
            kernel.reads("seed", DType::I32, dropout.seed.memory()).stride("seed_stride", dropout.seed.strides()[0]);
            kernel.number("threshold", DType::I32, Scalar::Int(dropout.threshold.into()));
            kernel.number("kept_scale", accumulator, dropout.kept_scale.into());
        }
        kernel
    }
}

pub(super) fn forward(planner: &mut Planner<'_>) -> Result<()> {
    let call @ Attention { batch, heads, queries, keys, value_size, .. } = Attention::new(planner.args)?;
    let operands = Operands::new(planner, call)?;
    let tiling = operands.tiling(planner, "attention", |rows, step| operands.tile_bytes(rows + 4 * step))?;
    let (dtype, count) = (call.query.dtype(), batch * heads * queries);
    let [splits] = planner.choose("attention", &operands.inputs(), ["SPLITS"])?;
    let span = keys.div_ceil(splits.min(MAX_SCRATCH / count / value_size.max(2)).max(1)).next_multiple_of(tiling.step);
    let splits = keys.div_ceil(span);
    let outputs = [planner.output(0), planner.output(1)];
    let mut per_split = |size| planner.scratch(dtype.accumulator(), &[splits, batch, heads, queries, size]);
    let [out, stats] = if splits > 1 { [per_split(value_size)?, per_split(2)?] } else { outputs.clone() };

    let mut kernel = operands.kernel(planner, "attention", include_str!("kernels/attention.cu"), &tiling);
    let tiles = operands.rows.div_ceil(tiling.rows);
    kernel.alias("Out", out.layout().dtype()).constant("SPLIT", (splits > 1).into());
    kernel.constant("WRITING", tiles::writing(outputs[0].layout(), [2, 3]));
    kernel.divisor("tiles", tiles).divisor("splits", splits).size("span", span);
    declare(&mut kernel, "out", &out, true);
    declare(&mut kernel, "stats", &stats, true);
    if splits == 1 {
        kernel.stride("out_split", 0).stride("stats_split", 0);
    }
    // SAFETY: the tiles cover each split's rows, and the kernel stops at the last row, key and element of a head.
    unsafe { planner.launch(kernel, batch * operands.key_heads * splits * tiles, tiling.threads) }?;
    if splits == 1 {
        return Ok(());
    }

    let mut merge = planner.kernel("attention_merge", &[include_str!("kernels/attention_merge.cu")]);
    merge.alias("T", dtype).alias("Acc", dtype.accumulator());
    merge.reads("partials", dtype.accumulator(), out.memory()).reads(
        "split_stats",
        dtype.accumulator(),
        stats.memory(),
    );
    merge.size("count", count).size("splits", splits).divisor("value_size", value_size);
    merge.divisor("queries", queries).divisor("heads", heads);
    declare(&mut merge, "out", &outputs[0], true);
    declare(&mut merge, "stats", &outputs[1], true);
    // SAFETY: a thread for each element of the output, which reads what the first launch wrote.
    unsafe { planner.launch(merge, (count * value_size).div_ceil(MERGE_THREADS), MERGE_THREADS) }
}

pub(super) fn backward(planner: &mut Planner<'_>) -> Result<()> {
    let Gradient { call, grad_out, out, stats } = Gradient::new(planner.args)?;
    let operands = Operands::new(planner, call)?;
    let (grad, result) = (aligned(planner, grad_out)?, aligned(planner, out)?);
    let accumulator = call.query.dtype().accumulator();
    let terms = planner.scratch(accumulator, &[call.batch * call.heads * call.queries, TERMS])?;
    // Two stages of terms follow the tiles, and the whole is as aligned as they are.
    let bytes = |rows: usize, step: usize| {
        operands.tile_bytes(2 * rows + 4 * step) + (2 * step * TERMS * accumulator.size()).next_multiple_of(1024)
    };
    for (name, for_keys, lines) in
        [("attention_for_queries", false, operands.rows), ("attention_for_keys", true, call.keys)]
    {
        let tiling = operands.tiling(planner, name, bytes)?;
        let mut kernel =
            operands.kernel(planner, "attention_backward", include_str!("kernels/attention_backward.cu"), &tiling);
        let written = [planner.output(for_keys.into()), planner.output(2)];
        let writing = written[..=for_keys.into()].iter().map(|out| tiles::writing(out.layout(), [2, 3])).max();
        let tiles = lines.div_ceil(tiling.rows);
        kernel.constant("FOR_KEYS", for_keys.into()).constant("WRITING", writing.unwrap_or(0)).divisor("tiles", tiles);
        for (name, tensor) in [("grad", &grad), ("result", &result), ("stats", &planner.input(stats.position))] {
            declare(&mut kernel, name, tensor, false);
        }
        declare(&mut kernel, "out", &written[0], true);
        declare(&mut kernel, "value_out", &written[1], true);
        kernel.writes("terms", accumulator, terms.memory());
        // SAFETY: as in `forward`. The first launch writes the terms that the second reads.
        unsafe { planner.launch(kernel, call.batch * operands.key_heads * tiles, tiling.threads) }?;
    }
    Ok(())
}
