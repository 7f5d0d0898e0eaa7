//! The bandwidth that a device reaches when it does nothing else.

use gemcut::extend::{Args, Case, Expected, Inputs, Memory, Operator, Planner, Reference, register_op};
use gemcut::host::{ArgKind, Buffer, Layout, Schema, Stream, Value};
use gemcut::{DType, Error, Result, Scalar};

use super::timer::{Timer, copy_half};

const THREADS: usize = 256;

/// In bytes a second. A copy counts what is read and what is written.
pub(super) struct Ceilings {
    pub copy: f64,
    /// Only where portable kernels run.
    pub fill: Option<f64>,
}

impl Ceilings {
    pub(super) fn measure(timer: &Timer) -> Result<Self> {
        let (device, info) = (timer.device, timer.device.info());
        let bytes =
            if info.simulated { 1 << 20 } else { (info.memory / 16).next_power_of_two().clamp(1 << 20, 256 << 20) };
        let buffer = Buffer::from_bytes(device, &gemcut_runtime::host_memory::vec(2 * bytes)?)?;
        let copy = 2.0 * bytes as f64 / timer.median(|| copy_half(&buffer))?;
        if !device.info().runs_portable_kernels {
            return Ok(Self { copy, fill: None });
        }
        // Twice the copy's size, so that both move the same bytes and pay the same share for starting up.
        let args = [Value::Int(2 * bytes as i64 / 4)];
        let plan = gemcut::host::op("bench_fill").or_else(|_| register_op(Fill))?.plan(device, &args)?;
        // SAFETY: the buffer is as large as the output, and the timer waits for the work.
        let seconds =
            timer.median(|| unsafe { plan.run(&args, &[buffer.data()], std::ptr::null_mut(), Stream::DEFAULT) })?;
        Ok(Self { copy, fill: Some(2.0 * bytes as f64 / seconds) })
    }
}

struct Fill;

impl Operator for Fill {
    fn schema(&self) -> Schema {
        Schema::new("bench_fill", "bench", "Ones, for measuring fill bandwidth").arg("count", ArgKind::Int)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        match args.int(0) as usize {
            count if count % (4 * THREADS) == 0 => Ok(vec![Layout::contiguous("count", DType::I32, &[count])?]),
            _ => Err(Error::invalid("count", format!("must be a multiple of {}", 4 * THREADS))),
        }
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let out = &planner.outputs[0];
        if !out.is_contiguous() || out.alignment() < 16 {
            return Err(Error::unsupported("the output is not contiguous and aligned"));
        }
        let mut kernel = planner.kernel("bench_fill", &[include_str!("fill.cu")]);
        kernel.writes("out", DType::I32, Memory::Output(0));
        // SAFETY: the blocks cover the output exactly.
        unsafe { planner.launch(kernel, out.numel() / (4 * THREADS), THREADS) }
    }

    fn reference<'a>(&self, _: &'a Inputs) -> Reference<'a> {
        Box::new(|_, _| Expected::exactly(Scalar::Int(1)))
    }

    fn cases(&self) -> Vec<Case> {
        vec![Case::new("two-blocks").value(Value::Int(8 * THREADS as i64))]
    }
}
