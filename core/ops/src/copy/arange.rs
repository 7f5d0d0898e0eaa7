//! `arange`.

use gemcut_runtime::{ArgKind, Args, Case, DType, Error, Expected, Inputs, Layout, Memory, Operator, Planner};
use gemcut_runtime::{Reference, Result, Scalar, Schema};

pub(super) struct Arange;

/// The arguments arrive as f64, in which the length of a range of integers is exact up to this.
const LARGEST_INTEGER: f64 = (1u64 << 52) as f64;

impl Operator for Arange {
    fn schema(&self) -> Schema {
        let schema = Schema::new("arange", "copy", "The numbers from start, step apart, that come before end");
        let schema = schema.arg("start", ArgKind::Float).arg("end", ArgKind::Float).arg("step", ArgKind::Float);
        super::with_kernel(schema.arg("dtype", ArgKind::DType), "arange", include_str!("arange.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let ([start, end, step], dtype) = ([0, 1, 2].map(|position| args.float(position)), args.dtype(3));
        let (is_sound, wanted): (fn(f64) -> bool, _) = match dtype {
            DType::Bool => return Err(Error::invalid("dtype", "must not be bool")),
            DType::F64 => (f64::is_finite, "finite"),
            _ if dtype.is_float() => (|value| value.abs() <= f32::MAX.into(), "finite in f32"),
            _ => (|value| value.fract() == 0.0 && value.abs() <= LARGEST_INTEGER, "a whole number within 2^52"),
        };
        let named = [("start", start), ("end", end), ("step", step)];
        if let Some((name, value)) = named.into_iter().find(|&(_, value)| !is_sound(value)) {
            return Err(Error::invalid(name, format!("must be {wanted} for {dtype}, got {value:?}")));
        }
        if !(step > 0.0 && end >= start || step < 0.0 && end <= start) {
            return Err(Error::invalid("step", format!("must lead from {start:?} towards {end:?}, got {step:?}")));
        }
        Ok(vec![Layout::contiguous("end", dtype, &[((end - start) / step).ceil() as usize])?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let (args, out) = (planner.args, &planner.outputs[0]);
        let (dtype, vector_width) = (out.dtype(), 16 / out.dtype().size());
        let compute = if dtype.is_float() { dtype.accumulator() } else { DType::I64 };
        let [block, items] = planner.choose("arange", &[("N", out.numel())], ["BLOCK", "ITEMS"])?;
        let vector_width = if out.is_contiguous() && out.alignment() == 16 { vector_width } else { 1 };
        let mut kernel = planner.kernel("arange", &[include_str!("kernels/arange.cu")]);
        kernel.alias("T", dtype).alias("Acc", compute).constant("VEC", vector_width).constant("ITEMS", items);
        kernel.writes("out", dtype, Memory::Output(0)).size("count", out.numel()).stride("stride", out.strides()[0]);
        kernel.number("start", compute, args.float(0).into()).number("step", compute, args.float(2).into());
        // SAFETY: the threads cover `count` elements and stop there, and vectors are used only where they are aligned.
        unsafe { planner.launch(kernel, out.numel().div_ceil(block * items * vector_width), block) }
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let (start, step, dtype) = (inputs.args.float(0), inputs.args.float(2), inputs.args.dtype(3));
        Box::new(move |_, index| {
            let way = step * index[0] as f64;
            // Half an epsilon for the rounding of each of the start, the step, the index and the sum.
            let tolerance = dtype.accumulator().epsilon() * (start.abs() + 1.5 * way.abs());
            match dtype.is_float() {
                true => Expected::within(start + way, tolerance),
                false => Expected::exactly(Scalar::Int(start as i64 + step as i64 * index[0] as i64)),
            }
        })
    }

    fn cases(&self) -> Vec<Case> {
        super::cases::arange()
    }
}
