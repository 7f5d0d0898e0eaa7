//! Plans the portable kernels: sums over each channel, then each group's factors, and then a pass that applies them.

use gemcut_runtime::{DType, Error, Kernel, Layout, Memory, Planner, Result, TensorArg, TensorRef, Walk};

use super::call::{Norm, Statistics};
use crate::common::compose::{copy, scratch_like};
use crate::common::lists::is_laid_out;
use crate::common::{LANES_SOURCE, vector};

const TILING_SOURCE: &str = include_str!("kernels/tiling.cuh");
const MOMENTS_SOURCE: &str = include_str!("kernels/moments.cuh");
const VECTORS_SOURCE: &str = include_str!("kernels/vectors.cuh");
const FINISH_SOURCE: &str = include_str!("kernels/finish.cuh");
/// The block of the kernels that take the groups.
const THREADS: usize = 128;

/// The large tensors, which are dense and laid out alike.
struct Passes<'a> {
    call: &'a Norm<'a>,
    input: TensorRef,
    grad: Option<TensorRef>,
    addend: Option<TensorRef>,
    width: usize,
    accumulator: DType,
}

/// How one pass shares out the channels and the positions.
struct Tiling {
    block: usize,
    items: usize,
    across: usize,
    tiles: usize,
    splits: usize,
}

impl Passes<'_> {
    /// The vectors that the channels of a sample make, and those that the positions of a channel make.
    fn vectors(&self) -> [usize; 2] {
        let Norm { channels, positions, .. } = *self.call;
        if self.call.has_channels_last() {
            [channels / self.width, positions]
        } else {
            [channels, positions / self.width]
        }
    }

    fn tiling(&self, planner: &mut Planner<'_>, kernel: &str) -> Result<Tiling> {
        let ([channels, positions], samples) = (self.vectors(), self.call.samples);
        let adds = self.addend.is_some() && kernel == "channel_apply";
        let (is_last, tensors) = (self.call.has_channels_last().into(), 1 + usize::from(self.grad.is_some() || adds));
        let inputs =
            [("BATCH", samples), ("M", channels), ("N", positions), ("CHANNELS_LAST", is_last), ("TENSORS", tensors)];
        let [block, items, across, waves] = planner.choose(kernel, &inputs, ["BLOCK", "ITEMS", "ACROSS", "WAVES"])?;
        let block = block.min(1 << (planner.device.shared_memory / self.state_bytes()).max(64).ilog2());
        let tiles = channels.div_ceil(across);
        let splits =
            (waves * planner.device.units / (samples * tiles)).clamp(1, positions.div_ceil(block / across * items));
        Ok(Tiling { block, items, across, tiles, splits })
    }

    fn state_bytes(&self) -> usize {
        (1 + 2 * if self.call.has_channels_last() { self.width } else { 1 }) * self.accumulator.size()
    }

    fn begin<'a>(&self, planner: &Planner<'a>, entry: &'static str, sources: &[&'static str]) -> Kernel<'a> {
        let mut kernel = planner.kernel(entry, &[&[LANES_SOURCE], sources].concat());
        let (call, dtype) = (self.call, self.call.input.dtype());
        kernel.alias("T", dtype).alias("Acc", self.accumulator).constant("VEC", self.width);
        kernel
            .constant("CHANNELS_LAST", call.has_channels_last().into())
            .constant("BACKWARD", self.grad.is_some().into());
        kernel.reads("input", dtype, self.input.memory()).reads(
            "grad",
            dtype,
            self.grad.as_ref().unwrap_or(&self.input).memory(),
        );
        kernel.constant("RELU", call.options.has_relu.into()).constant("ADDS", self.addend.is_some().into());
        kernel.reads("addend", dtype, self.addend.as_ref().unwrap_or(&self.input).memory());
        kernel.divisor("channels", call.channels).divisor("group_size", call.group_size).size("samples", call.samples);
        kernel.size("positions", self.vectors()[1]).divisor("plane", call.plane / self.width);
        kernel
    }

    /// # Safety
    /// The kernel keeps to what `tiling.cuh` gives it.
    unsafe fn launch(&self, planner: &mut Planner<'_>, mut kernel: Kernel<'_>, tiling: &Tiling) -> Result<()> {
        kernel.constant("ITEMS", tiling.items).size("across_log2", tiling.across.ilog2() as usize);
        kernel.divisor("tiles", tiling.tiles).divisor("splits", tiling.splits);
        // SAFETY: passed on from the caller.
        unsafe { planner.launch(kernel, self.call.samples * tiling.tiles * tiling.splits, tiling.block) }
    }

    /// The small tensors, as `vectors.cuh` reads them.
    fn declare_given(&self, kernel: &mut Kernel<'_>) {
        let options = self.call.options;
        let (given, is_running) = match options.statistics {
            Statistics::Measured => (options.tracked.map(|tracked| tracked.0), false),
            Statistics::Saved(pair) => (Some(pair), false),
            Statistics::Running(pair) => (Some(pair), true),
        };
        let tensors = [options.weight, options.bias, given.map(|pair| pair[0]), given.map(|pair| pair[1])];
        for (name, tensor) in ["weight", "bias", "given_mean", "given_spread"].into_iter().zip(tensors) {
            let TensorArg { layout, position, .. } = tensor.unwrap_or(self.call.input);
            kernel.reads(name, layout.dtype(), Memory::Input(position));
            declare_walk(kernel, name, tensor.map(|_| layout));
        }
        kernel.size("is_running", is_running.into()).number("eps", self.accumulator, options.eps.into());
        kernel.size("statistics", self.call.statistics()).number(
            "count",
            self.accumulator,
            (self.call.count() as f64).into(),
        );
    }

    /// All of the small tensors.
    fn declare_vectors(&self, planner: &Planner<'_>, kernel: &mut Kernel<'_>) {
        self.declare_given(kernel);
        let names = if self.grad.is_some() {
            &["grad_weight", "grad_bias"][..]
        } else {
            &["mean", "rstd", "running_mean", "running_var"]
        };
        for (position, name) in (1..).zip(names) {
            let wanted = planner.outputs.get(position).filter(|out| out.numel() > 0);
            let position = if wanted.is_some() { position } else { 0 };
            kernel.writes(name, planner.outputs[position].dtype(), Memory::Output(position));
            declare_walk(kernel, name, wanted);
        }
        match self.call.options.tracked {
            Some((_, momentum)) => kernel.scalar("momentum", self.accumulator, momentum.position),
            None => kernel.number("momentum", self.accumulator, 0.0.into()),
        };
    }

    /// One launch for a forward call, if a block for each group will do.
    fn whole(&self, planner: &mut Planner<'_>, out: &TensorRef) -> Result<bool> {
        let call = self.call;
        if call.has_channels_last() || !matches!(call.options.statistics, Statistics::Measured) {
            return Ok(false);
        }
        let inputs = [("M", call.statistics()), ("N", call.count() / self.width)];
        let [used, block, items] = planner.choose("channel_norm", &inputs, ["USE", "BLOCK", "ITEMS"])?;
        if used == 1 {
            let sources = [MOMENTS_SOURCE, VECTORS_SOURCE, FINISH_SOURCE, include_str!("kernels/channel_norm.cu")];
            let mut kernel = self.begin(planner, "channel_norm", &sources);
            self.declare_vectors(
                planner,
                kernel.constant("ITEMS", items).writes("out", call.input.dtype(), out.memory()),
            );
            kernel.size("is_batch", call.options.groups.is_none().into());
            kernel.shared_memory(block.div_ceil(planner.device.warp_size) * self.state_bytes());
            // SAFETY: each block reads and writes the values of its own group.
            unsafe { planner.launch(kernel, call.statistics(), block) }?;
        }
        Ok(used == 1)
    }

    fn in_turn(&self, planner: &mut Planner<'_>, out: Option<&TensorRef>) -> Result<()> {
        let (call, accumulator) = (self.call, self.accumulator);
        let lines = call.samples * call.channels;
        let factors = planner.scratch(accumulator, &[4, lines])?.memory();
        let (mut partials, mut splits) = (factors, 0);
        if self.grad.is_some() || matches!(call.options.statistics, Statistics::Measured) {
            let tiling = self.tiling(planner, "channel_sums")?;
            (partials, splits) = (planner.scratch(accumulator, &[lines, tiling.splits, 4])?.memory(), tiling.splits);
            let sources = [MOMENTS_SOURCE, VECTORS_SOURCE, TILING_SOURCE, include_str!("kernels/channel_sums.cu")];
            let mut kernel = self.begin(planner, "channel_sums", &sources);
            self.declare_given(kernel.writes("partials", accumulator, partials));
            kernel.shared_memory(tiling.block * self.state_bytes());
            // SAFETY: each block writes one partial sum for each of its channels.
            unsafe { self.launch(planner, kernel, &tiling) }?;
        }

        let (mut kernel, tasks) = match self.grad {
            Some(_) => (
                self.begin(
                    planner,
                    "channel_gradients",
                    &[VECTORS_SOURCE, include_str!("kernels/channel_gradients.cu")],
                ),
                call.statistics() + call.channels,
            ),
            None => {
                let sources =
                    [MOMENTS_SOURCE, VECTORS_SOURCE, FINISH_SOURCE, include_str!("kernels/channel_statistics.cu")];
                (self.begin(planner, "channel_statistics", &sources), call.statistics())
            }
        };
        let lanes = (call.group_size * splits.max(1)).div_ceil(2).next_power_of_two().min(THREADS);
        self.declare_vectors(
            planner,
            kernel.reads("partials", accumulator, partials).writes("factors", accumulator, factors),
        );
        kernel.divisor("splits", splits).size("lanes_log2", lanes.ilog2() as usize);
        kernel.shared_memory(THREADS.div_ceil(planner.device.warp_size) * 3 * accumulator.size());
        // SAFETY: the lanes of each task read its partial sums, and write its factors and its small results.
        unsafe { planner.launch(kernel, tasks.div_ceil(THREADS / lanes), THREADS) }?;

        let Some(out) = out else { return Ok(()) };
        let tiling = self.tiling(planner, "channel_apply")?;
        let mut kernel =
            self.begin(planner, "channel_apply", &[TILING_SOURCE, include_str!("kernels/channel_apply.cu")]);
        kernel.reads("factors", accumulator, factors).writes("out", call.input.dtype(), out.memory()).shared_memory(0);
        kernel.size("is_running", matches!(call.options.statistics, Statistics::Running(_)).into());
        // SAFETY: the blocks cover the output.
        unsafe { self.launch(planner, kernel, &tiling) }
    }
}

/// An absent tensor has another's pointer, which is not followed.
fn declare_walk(kernel: &mut Kernel<'_>, name: &str, tensor: Option<&Layout>) {
    kernel.size(&format!("has_{name}"), tensor.is_some().into());
    kernel.walk(&format!("{name}_walk"), &tensor.map_or(Walk::new([]), Walk::row_major));
}

pub(super) fn plan(planner: &mut Planner<'_>, call: &Norm<'_>) -> Result<()> {
    if call.samples == 0 {
        return Err(Error::unsupported("the batch is empty"));
    }
    let (dense, out) = (call.dense()?, planner.output(0));
    let is_wanted = out.layout().numel() > 0;
    let is_staged = is_wanted && !is_laid_out(out.layout(), &dense);
    let mut as_dense = |tensor: TensorArg<'_>| {
        let given = planner.input(tensor.position);
        if is_laid_out(&tensor, &dense) {
            return Ok(given);
        }
        let copied = scratch_like(planner, &dense)?;
        // SAFETY: it reads an argument.
        unsafe { copy(planner, &given, &copied) }.map(|()| copied)
    };
    let (input, grad) =
        (as_dense(call.input)?, call.options.gradient.map(|gradient| as_dense(gradient.0)).transpose()?);
    let addend = call.options.addend.map(as_dense).transpose()?;
    let written = if is_staged { scratch_like(planner, &dense)? } else { out.clone() };
    let tensors: Vec<_> = [&input]
        .into_iter()
        .chain(&grad)
        .chain(&addend)
        .chain(is_wanted.then_some(&written))
        .map(TensorRef::layout)
        .collect();
    let innermost = if call.has_channels_last() { call.channels } else { call.plane };
    let width = vector::largest_width(&tensors, |width| innermost.is_multiple_of(width));
    let passes = Passes { call, input, grad, addend, width, accumulator: dense.dtype().accumulator() };
    if !passes.whole(planner, &written)? {
        passes.in_turn(planner, is_wanted.then_some(&written))?;
    }
    // SAFETY: the last launch wrote it.
    if is_staged { unsafe { copy(planner, &written, &out) } } else { Ok(()) }
}
