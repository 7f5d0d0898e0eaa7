//! `aten_normal`: the values of PyTorch's CUDA `normal_`, which on NVIDIA it matches bit for bit.
//!
//! With T `threads`, element i takes lane `i / T % 4` of the counter whose halves are `offset / 4 + i / 4T` and `i % T`.
//! Only the PyTorch host registers it, and it is no part of any stable interface.

use gemcut_runtime::{ArgKind, Args, Case, DType, Effort, Error, Expected, Inputs, KernelSpec, Layout, Memory};
use gemcut_runtime::{Operator, Philox, Planner, Reference, Result, Schema, Value};

use super::philox::philox;
use super::randn::{flat_index, layout_of};

/// Each thread stands in for four of PyTorch's, so that it can store packs.
const THREADS: usize = 64;
const COLUMNS: usize = 4 * THREADS;

/// The op, for a host to register.
pub struct AtenNormal;

impl Operator for AtenNormal {
    fn schema(&self) -> Schema {
        Schema::new("aten_normal", "random", "Normal values from PyTorch's CUDA stream (internal to the PyTorch host)")
            .arg("size", ArgKind::Ints)
            .arg("dtype", ArgKind::DType)
            .arg("threads", ArgKind::Int)
            .arg("mean", ArgKind::Scalar)
            .arg("std", ArgKind::Scalar)
            .arg("generator", ArgKind::Generator)
            .kernel(KernelSpec::new("aten_normal", "random", &["N"]).pow2_param("ROUNDS", 1, 16))
            .heuristics("core/ops/src/random/aten_normal.yaml", include_str!("aten_normal.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        if !(1..1 << 24).contains(&args.int(2)) || args.int(2) % COLUMNS as i64 != 0 {
            return Err(Error::invalid(
                "threads",
                format!("must be a multiple of {COLUMNS} below 2^24, got {}", args.int(2)),
            ));
        }
        Ok(vec![layout_of(args.ints(0), args.dtype(1))?])
    }

    /// In PyTorch's unit, a quarter of a counter.
    fn counters(&self, args: &Args, outputs: &[Layout]) -> u64 {
        4 * outputs[0].numel().div_ceil(4 * args.int(2) as usize) as u64
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let (out, columns) = (&planner.outputs[0], planner.args.int(2) as usize);
        if !out.is_contiguous() {
            return Err(Error::unsupported("the output is not contiguous"));
        }
        let [rounds] = planner.choose("aten_normal", &[("N", out.numel())], ["ROUNDS"])?;
        let mut kernel = planner.kernel("aten_normal", &[include_str!("aten_normal.cu")]);
        kernel
            .alias("T", out.dtype())
            .constant("PACKED", usize::from(out.alignment() >= (4 * out.dtype().size()).min(16)));
        kernel.writes("out", out.dtype(), Memory::Output(0)).scalar("mean", DType::F32, 3).scalar("std", DType::F32, 4);
        kernel.generator("generator", 5).size("count", out.numel()).size("columns", columns).size("rounds", rounds);
        kernel.divisor("across", columns / COLUMNS);
        let blocks = columns / COLUMNS * out.numel().div_ceil(4 * columns * rounds);
        // SAFETY: the threads cover `count` elements and stop there, and packs are used only where they are aligned.
        unsafe { planner.launch(kernel, blocks, THREADS) }
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let ((seed, offset), threads) = (inputs.generator, inputs.args.int(2) as usize);
        let [mean, std] = [0, 1].map(|position| inputs.scalars[position].to_f64());
        Box::new(move |_, index| {
            let element = flat_index(index, inputs.args.ints(0));
            let (round, lane) = (element / (4 * threads), element / threads % 4);
            let words = philox(seed, u128::from(offset / 4 + round as u64) | ((element % threads) as u128) << 64);
            // The two uniform values are rounded to f32, as the stream's definition has them.
            let uniform = |word: u32, step: f32| f64::from((word as f32).mul_add(step, step / 2.0));
            let step = 0.5f32.powi(32);
            let (u, angle) =
                (uniform(words[lane / 2 * 2], step), uniform(words[lane / 2 * 2 + 1], step * std::f32::consts::TAU));
            let normal = (-2.0 * u.ln()).sqrt() * if lane % 2 == 0 { angle.sin() } else { angle.cos() };
            Expected::within(mean + std * normal, 1e-5 * (std + mean.abs()))
        })
    }

    fn cases(&self) -> Vec<Case> {
        let case = |dtype: DType, count: i64, threads: i64| {
            let case =
                Case::new(format!("{dtype}/{count}/threads={threads}")).ints(&[count]).value(Value::DType(dtype));
            let scalars =
                [Value::Int(threads), Value::Float(0.5), Value::Float(2.0), Value::Generator(Philox::new(7, 12))];
            scalars.into_iter().fold(case, Case::value)
        };
        let sizes = [(1, 256), (255, 256), (1030, 256), (9001, 512)];
        let mut cases: Vec<_> = DType::FLOATS
            .iter()
            .flat_map(|&dtype| sizes.map(|(count, threads)| case(dtype, count, threads).effort(Effort::Quick)))
            .collect();
        cases.extend([case(DType::F32, 70_001, 768).sweep_heuristics(), case(DType::F32, 5, 100).refused("threads")]);
        cases
    }
}
