//! The ops that draw a new tensor. Element i, counted row-major, is value `i % 4` of counter `offset + i / 4`.

use gemcut_runtime::{ArgKind, Args, Case, DType, Dims, Error, Expected, Inputs, KernelSpec, Layout, Memory};
use gemcut_runtime::{Operator, Planner, Reference, Result, Schema, Value, Walk};

use super::interval::Interval;
use super::philox::{box_muller, philox};
use crate::common::require_float;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Draw {
    Rand,
    Randn,
    Uniform,
    Normal,
}

/// Checks the `size` and `dtype` of a random tensor.
pub(super) fn layout_of(size: &[i64], dtype: DType) -> Result<Layout> {
    require_float("dtype", dtype)?;
    let shape = size.iter().map(|&size| usize::try_from(size)).collect::<Result<Dims, _>>();
    let shape = shape.map_err(|_| Error::invalid("size", format!("must not be negative, got {size:?}")))?;
    Layout::contiguous("size", dtype, &shape)
}

pub(super) fn flat_index(index: &[usize], size: &[i64]) -> usize {
    index.iter().zip(size).fold(0, |flat, (&i, &size)| flat * size as usize + i)
}

impl Draw {
    fn is_uniform(self) -> bool {
        matches!(self, Self::Rand | Self::Uniform)
    }

    fn kernel(self) -> &'static str {
        if self.is_uniform() { "uniform" } else { "randn" }
    }

    /// The generator's position. The dtype follows it.
    fn generator(self) -> usize {
        if matches!(self, Self::Rand | Self::Randn) { 1 } else { 3 }
    }

    /// The bounds, or the mean and the standard deviation; and the dtype.
    fn settings(self, args: &Args) -> ([f64; 2], DType) {
        let numbers = if self.generator() == 1 { [0.0, 1.0] } else { [args.float(1), args.float(2)] };
        (numbers, args.dtype(self.generator() + 1))
    }
}

impl Operator for Draw {
    fn schema(&self) -> Schema {
        let (name, summary, numbers): (_, _, &[_]) = match self {
            Self::Rand => ("rand", "Uniform values in [0, 1), the same on every device for one seed and offset", &[]),
            Self::Randn => ("randn", "Standard normal values, the same on every device for one seed and offset", &[]),
            Self::Uniform => ("uniform", "Uniform values in [from, to), from the stream of rand", &["from", "to"]),
            Self::Normal => ("normal", "The values of randn, times std, plus mean", &["mean", "std"]),
        };
        let schema = Schema::new(name, "random", summary).arg("size", ArgKind::Ints);
        let schema = (numbers.iter().fold(schema, |schema, name| schema.arg(name, ArgKind::Float)))
            .arg("generator", ArgKind::Generator)
            .optional("dtype", ArgKind::DType, Value::DType(DType::F32));
        let yaml = if self.is_uniform() { include_str!("uniform.yaml") } else { include_str!("randn.yaml") };
        let kernel = KernelSpec::new(self.kernel(), "random", &["N"]);
        (schema.kernel(kernel.pow2_param("BLOCK", 1, 1024).pow2_param("ITEMS", 1, 16)))
            .heuristics(&format!("core/ops/src/random/{}.yaml", self.kernel()), yaml)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let ([first, second], dtype) = self.settings(args);
        let out = layout_of(args.ints(0), dtype)?;
        match self {
            Self::Uniform => drop(Interval::new(dtype, first, second)?),
            Self::Normal if second < 0.0 || second.is_nan() => {
                return Err(Error::invalid("std", format!("must not be negative, got {second:?}")));
            }
            _ => {}
        }
        Ok(vec![out])
    }

    fn counters(&self, _: &Args, outputs: &[Layout]) -> u64 {
        outputs[0].numel().div_ceil(4) as u64
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let (out, ([first, second], dtype)) = (&planner.outputs[0], self.settings(planner.args));
        let [block, items] = planner.choose(self.kernel(), &[("N", out.numel())], ["BLOCK", "ITEMS"])?;
        let vectorized = out.is_contiguous() && out.alignment() >= (4 * dtype.size()).min(16);
        let source =
            if self.is_uniform() { include_str!("kernels/uniform.cu") } else { include_str!("kernels/randn.cu") };
        let (mut kernel, accumulator) =
            (planner.kernel(self.kernel(), &[include_str!("kernels/draw.cuh"), source]), dtype.accumulator());
        kernel
            .alias("T", dtype)
            .alias("Acc", accumulator)
            .constant("ITEMS", items)
            .constant("VECTORIZED", vectorized.into());
        kernel.writes("out", dtype, Memory::Output(0)).generator("generator", self.generator());
        kernel.size("count", out.numel()).walk("place", &Walk::row_major(out));
        if self.is_uniform() {
            let Interval { from, width, last } = Interval::new(dtype, first, second)?;
            kernel.number("from", accumulator, from.into()).number("width", accumulator, width.into());
            kernel.number("last", accumulator, last.into());
        } else {
            kernel.constant("SCALED", (*self == Self::Normal).into());
            kernel.number("mean", accumulator, first.into()).number("std", accumulator, second.into());
        }
        // SAFETY: the threads cover `count` elements and stop there, and vectors are used only where they are aligned.
        unsafe { planner.launch(kernel, out.numel().div_ceil(4 * block * items), block) }
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let ((seed, offset), ([first, second], dtype)) = (inputs.generator, self.settings(&inputs.args));
        let interval = self.is_uniform().then(|| Interval::new(dtype, first, second).expect("the bounds were checked"));
        // Half of the 1e-5 by which two backends may differ.
        let tolerance = if dtype == DType::F64 { 1e-11 } else { 5e-6 };
        let rounding = if *self == Self::Normal { dtype.accumulator().epsilon() } else { 0.0 };
        Box::new(move |_, index| {
            let element = flat_index(index, inputs.args.ints(0));
            let words = philox(seed, offset.wrapping_add(element as u64 / 4).into());
            if let Some(interval) = interval {
                return Expected::exactly(interval.value(dtype, words[element % 4]).into());
            }
            let pair = element % 4 / 2 * 2;
            let spread = second * box_muller(words[pair], words[pair + 1])[element % 2];
            Expected::within(first + spread, tolerance * second + rounding * (first.abs() + spread.abs()))
        })
    }

    fn cases(&self) -> Vec<Case> {
        match self {
            Self::Rand | Self::Randn => super::cases::standard(),
            Self::Uniform => super::cases::uniform(),
            Self::Normal => super::cases::normal(),
        }
    }
}
