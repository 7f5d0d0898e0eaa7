//! `aten_normal` and `aten_uniform`: the values of PyTorch's CUDA `normal_` and `uniform_`, which on NVIDIA they match
//! bit for bit.
//!
//! With T `threads`, element i takes lane `i / T % 4` of the counter whose halves are `offset / 4 + i / 4T` and `i % T`.

use gemcut_ops::random::philox;
use gemcut_runtime::{Args, Case, DType, Dims, Effort, Error, Expected, GeneratorArg, Inputs, KernelSpec, Layout};
use gemcut_runtime::{Memory, Operator, Philox, Planner, Reference, Result, ScalarArg, Schema, Value, arguments};

arguments! {
    /// `first` and `second` are the mean and the standard deviation, or the bounds.
    struct DrawArgs<'a> {
        size: &'a [i64],
        dtype: DType,
        threads: i64,
        first: ScalarArg,
        second: ScalarArg,
        generator: GeneratorArg,
    }
}

/// Each thread stands in for four of PyTorch's, so that it can store vectors.
const THREADS: usize = 64;
const COLUMNS: usize = 4 * THREADS;
const STEP: f32 = 1.0 / 4_294_967_296.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AtenDraw {
    Normal,
    Uniform,
}

pub(super) fn check_threads(threads: i64) -> Result<()> {
    match (1..1 << 24).contains(&threads) && threads % COLUMNS as i64 == 0 {
        true => Ok(()),
        false => Err(Error::invalid("threads", format!("must be a multiple of {COLUMNS} below 2^24, got {threads}"))),
    }
}

/// How far PyTorch moves its generator, in its unit, a quarter of a counter.
pub(super) fn advance(count: usize, threads: i64) -> u64 {
    4 * count.div_ceil(4 * threads as usize) as u64
}

/// A word's uniform value in (0, 1], rounded to f32 as the stream's definition has it.
pub(super) fn to_uniform(word: u32) -> f32 {
    (word as f32).mul_add(STEP, STEP / 2.0)
}

fn normal(words: [u32; 4], lane: usize, [mean, std]: [f64; 2]) -> Expected {
    let (pair, step) = (lane / 2 * 2, STEP * std::f32::consts::TAU);
    let angle = f64::from((words[pair + 1] as f32).mul_add(step, step / 2.0));
    let normal =
        (-2.0 * f64::from(to_uniform(words[pair])).ln()).sqrt() * if lane == pair { angle.sin() } else { angle.cos() };
    Expected::within(mean + std * normal, 1e-5 * (std + mean.abs()))
}

fn uniform(word: u32, dtype: DType, bounds: [f64; 2]) -> Expected {
    let held = |value: f32| dtype.round(f64::from(value).into()).to_f64() as f32;
    let [from, to] = bounds.map(|bound| held(bound as f32));
    let value = held(to_uniform(word).mul_add(held(to - from), from));
    Expected::exactly(f64::from(if value == to { from } else { value }).into())
}

impl AtenDraw {
    /// Of the op and its kernel.
    fn name(self) -> &'static str {
        match self {
            Self::Normal => "aten_normal",
            Self::Uniform => "aten_uniform",
        }
    }
}

impl Operator for AtenDraw {
    fn schema(&self) -> Schema {
        let kernel = |draw: Self| KernelSpec::new(draw.name(), "random", &["N"]).pow2_param("ROUNDS", 1, 16);
        Schema::new(self.name(), "random", "Values from PyTorch's CUDA stream (internal to its host)")
            .takes::<DrawArgs>()
            .kernel(kernel(Self::Normal))
            .kernel(kernel(Self::Uniform))
            .heuristics("hosts/aten/src/stream/defaults.yaml", include_str!("defaults.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let DrawArgs { size, dtype, threads, .. } = args.read();
        check_threads(threads)?;
        if !matches!(dtype, DType::F32 | DType::F16 | DType::BF16) {
            return Err(Error::invalid("dtype", "must be f32, f16 or bf16; for f64 PyTorch has another stream"));
        }
        let shape = size.iter().map(|&size| usize::try_from(size)).collect::<Result<Dims, _>>();
        let shape = shape.map_err(|_| Error::invalid("size", "must not be negative"))?;
        Ok(vec![Layout::contiguous("size", dtype, &shape)?])
    }

    fn counters(&self, args: &Args, outputs: &[Layout]) -> u64 {
        advance(outputs[0].numel(), args.read::<DrawArgs>().threads)
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let DrawArgs { dtype, threads, first, second, generator, .. } = planner.args.read();
        let out = &planner.outputs[0];
        if !out.is_contiguous() {
            return Err(Error::unsupported("the output is not contiguous"));
        }
        let columns = threads as usize;
        let [rounds] = planner.choose(self.name(), &[("N", out.numel())], ["ROUNDS"])?;
        let (source, fields, field_dtype) = match self {
            Self::Normal => (include_str!("kernels/aten_normal.cu"), ["mean", "std"], DType::F32),
            Self::Uniform => (include_str!("kernels/aten_uniform.cu"), ["from", "to"], dtype),
        };
        let mut kernel = planner.kernel(self.name(), &[include_str!("kernels/aten_draw.cuh"), source]);
        kernel.alias("T", dtype).constant("VECTORIZED", usize::from(out.alignment() >= 4 * dtype.size()));
        kernel.writes("out", dtype, Memory::Output(0));
        kernel.scalar(fields[0], field_dtype, first.position).scalar(fields[1], field_dtype, second.position);
        kernel.generator("generator", generator.position);
        kernel.size("count", out.numel()).size("columns", columns).size("rounds", rounds);
        kernel.divisor("across", columns / COLUMNS);
        let blocks = columns / COLUMNS * out.numel().div_ceil(4 * columns * rounds);
        // SAFETY: the threads cover `count` elements and stop there, and vectors are used only where they are aligned.
        unsafe { planner.launch(kernel, blocks, THREADS) }
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let DrawArgs { size, dtype, threads, first, second, .. } = inputs.args.read();
        let (draw, threads) = (*self, threads as usize);
        let (seed, offset) = inputs.generator;
        let numbers = [first, second].map(|arg| inputs[arg].to_f64());
        Box::new(move |_, index| {
            let element = index.iter().zip(size).fold(0, |flat, (&i, &size)| flat * size as usize + i);
            let round = element / (4 * threads);
            let lane = element / threads % 4;
            let words = philox(seed, u128::from(offset / 4 + round as u64) | ((element % threads) as u128) << 64);
            match draw {
                Self::Normal => normal(words, lane, numbers),
                Self::Uniform => uniform(words[lane], dtype, numbers),
            }
        })
    }

    fn cases(&self) -> Vec<Case> {
        let case = |dtype: DType, count: i64, threads: i64| {
            let case =
                Case::new(format!("{dtype}/{count}/threads={threads}")).ints(&[count]).value(Value::DType(dtype));
            let scalars =
                [Value::Int(threads), Value::Float(-0.3), Value::Float(2.1), Value::Generator(Philox::new(7, 12))];
            scalars.into_iter().fold(case, Case::value)
        };
        let sizes = [(1, 256), (255, 256), (1030, 256), (9001, 512)];
        let mut cases: Vec<_> = [DType::F32, DType::F16, DType::BF16]
            .iter()
            .flat_map(|&dtype| sizes.map(|(count, threads)| case(dtype, count, threads).effort(Effort::Quick)))
            .collect();
        cases.extend([case(DType::F32, 70_001, 768).sweep_heuristics(), case(DType::F32, 5, 100).refused("threads")]);
        cases.push(case(DType::F64, 5, 256).refused("dtype"));
        cases
    }
}
