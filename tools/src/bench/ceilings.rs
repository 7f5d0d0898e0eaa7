//! What a device reaches when it does nothing else.

use std::fmt;

use gemcut::extend::{Args, Case, Expected, Inputs, Memory, Operator, Planner, Reference, register_op};
use gemcut::host::{ArgKind, Buffer, Layout, Schema, Stream, Value};
use gemcut::{DType, Error, Result};

use super::timer::{Timer, copy_half};

const THREADS: usize = 256;
const PER_ROUND: usize = 256;

pub(super) struct Ceilings {
    /// In bytes a second, counting what is read and what is written.
    pub copy: f64,
    /// The rest are missing where they cannot be measured, as on a device that runs no portable kernel.
    pub fill: Option<f64>,
    /// In f32 multiply-adds a second.
    pub arithmetic: Option<f64>,
    /// The seconds of a launch that does next to nothing.
    pub launch: Option<f64>,
}

impl fmt::Display for Ceilings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "copy {:.1} GB/s", self.copy / 1e9)?;
        self.fill.map_or(Ok(()), |fill| write!(f, ", fill {:.1} GB/s", fill / 1e9))?;
        self.launch.map_or(Ok(()), |seconds| write!(f, ", a launch {:.1} µs", seconds * 1e6))?;
        self.arithmetic.map_or(Ok(()), |rate| write!(f, ", arithmetic {:.1} G instructions/s", rate / 1e9))
    }
}

impl Ceilings {
    pub(super) fn measure(timer: &Timer) -> Result<Self> {
        let (device, info) = (timer.device, timer.device.info());
        let bytes =
            if info.simulated { 1 << 20 } else { (info.memory / 8).next_power_of_two().clamp(1 << 20, 512 << 20) };
        let bytes = bytes.min(1 << info.max_allocation.ilog2());
        if device == gemcut::Device::cpu()? {
            return Self::of_host(timer, bytes);
        }
        let buffer = Buffer::from_bytes(device, &gemcut_runtime::host_memory::vec(bytes)?)?;
        let copy = bytes as f64 / timer.median(|| copy_half(&buffer))?;
        if !info.runs_portable_kernels {
            return Ok(Self { copy, fill: None, arithmetic: None, launch: None });
        }
        let op = gemcut::host::op("bench_ceiling").or_else(|_| register_op(Ceiling))?;
        let seconds = |count: usize, rounds: usize| {
            let args = [Value::Int(count as i64), Value::Int(rounds as i64)];
            let plan = op.plan(device, &args)?;
            // SAFETY: the buffer is as large as the output, and the timer waits for the work.
            timer.median(|| unsafe { plan.run(&args, &[buffer.data()], std::ptr::null_mut(), Stream::DEFAULT) })
        };
        let (threads, rounds) = if info.simulated { (THREADS, 1) } else { (bytes / 16 / THREADS / 8 * THREADS, 16) };
        let arithmetic = (threads * rounds * PER_ROUND) as f64 / seconds(4 * threads, rounds)?;
        Ok(Self {
            copy,
            fill: Some(bytes as f64 / seconds(bytes / 4, 0)?),
            arithmetic: Some(arithmetic),
            launch: Some(seconds(4 * THREADS, 0)?),
        })
    }

    fn of_host(timer: &Timer, bytes: usize) -> Result<Self> {
        let cores = timer.device.info().units;
        let memory = std::cell::RefCell::new(gemcut_runtime::host_memory::vec::<u8>(bytes)?);
        let on_each_core = |work: fn(&mut [u8])| {
            timer.median(|| {
                let mut memory = memory.borrow_mut();
                std::thread::scope(|scope| {
                    memory.chunks_mut(bytes.div_ceil(cores)).for_each(|part| _ = scope.spawn(move || work(part)))
                });
                Ok(())
            })
        };
        Ok(Self {
            copy: bytes as f64 / on_each_core(|part| part.copy_within(..part.len() / 2, part.len() / 2))?,
            launch: None,
            fill: Some(bytes as f64 / on_each_core(|part| std::hint::black_box(part).fill(1))?),
            arithmetic: Some(
                (cores * gemcut_cpu::multiply_adds()) as f64 / on_each_core(|_| _ = gemcut_cpu::multiply_adds())?,
            ),
        })
    }

    /// The ceiling that takes longest over this much work, and its seconds.
    pub(super) fn floor(&self, read: usize, written: usize, instructions: usize) -> (&'static str, f64) {
        let memory = match self.fill {
            Some(fill) if read < written / 16 => ("fill", written as f64 / fill),
            _ => ("copy", (read + written) as f64 / self.copy),
        };
        let arithmetic = self.arithmetic.map_or(0.0, |rate| instructions as f64 / rate);
        let others = [("arithmetic", arithmetic), ("a launch", self.launch.unwrap_or(0.0))];
        others.into_iter().fold(memory, |longest, other| if other.1 > longest.1 { other } else { longest })
    }
}

struct Ceiling;

impl Operator for Ceiling {
    fn schema(&self) -> Schema {
        let schema = Schema::new("bench_ceiling", "bench", "Ones, for measuring fill bandwidth and arithmetic");
        schema.arg("count", ArgKind::Int).arg("rounds", ArgKind::Int)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        match args.int(0) as usize {
            count if count % (4 * THREADS) == 0 => Ok(vec![Layout::contiguous("count", DType::F32, &[count])?]),
            _ => Err(Error::invalid("count", format!("must be a multiple of {}", 4 * THREADS))),
        }
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let (out, rounds) = (&planner.outputs[0], planner.args.int(1) as usize);
        if !out.is_contiguous() || out.alignment() < 16 {
            return Err(Error::unsupported("the output is not contiguous and aligned"));
        }
        let mut kernel = planner.kernel("ceiling", &[include_str!("ceilings.cu")]);
        kernel.constant("COMPUTES", rounds.min(1)).constant("PER_ROUND", PER_ROUND).size("rounds", rounds);
        kernel.writes("out", DType::F32, Memory::Output(0)).number("zero", DType::F32, 0.0.into());
        // SAFETY: the blocks cover the output exactly.
        unsafe { planner.launch(kernel, out.numel() / (4 * THREADS), THREADS) }
    }

    fn reference<'a>(&self, _: &'a Inputs) -> Reference<'a> {
        Box::new(|_, _| Expected::exactly(1.0.into()))
    }

    fn cases(&self) -> Vec<Case> {
        vec![Case::new("two-blocks").value(Value::Int(8 * THREADS as i64)).value(Value::Int(1))]
    }
}
