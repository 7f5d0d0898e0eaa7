//! The arguments of each op, and a checked call as every backend sees it.
//!
//! Element i, counted row-major, comes from word `i % 4` of counter `offset + i / 4`.

use gemcut_runtime::{Args, DType, Dims, Error, GeneratorArg, Layout, OperandArg, Result, Scalar, TensorArg};
use gemcut_runtime::{arguments, broadcast_shapes};

use super::interval::Interval;
use crate::common::require_float;
use crate::common::strides::preserved;

arguments! {
    pub(super) struct StandardArgs<'a> { size: &'a [i64], generator: GeneratorArg, dtype: DType = DType::F32 }

    pub(super) struct UniformArgs<'a> {
        size: &'a [i64],
        from: f64,
        to: f64,
        generator: GeneratorArg,
        dtype: DType = DType::F32,
    }

    pub(super) struct NormalArgs<'a> {
        size: &'a [i64],
        mean: f64,
        std: f64,
        generator: GeneratorArg,
        dtype: DType = DType::F32,
    }

    pub(super) struct ExponentialArgs<'a> { size: &'a [i64], lambd: f64, generator: GeneratorArg, dtype: DType = DType::F32 }

    pub(super) struct RandintArgs<'a> {
        size: &'a [i64],
        low: i64,
        high: i64,
        generator: GeneratorArg,
        dtype: DType = DType::I64,
    }

    pub struct BernoulliArgs<'a> { size: &'a [i64], p: OperandArg<'a>, generator: GeneratorArg, dtype: DType = DType::F32 }

    pub struct DropoutArgs<'a> { input: TensorArg<'a>, p: f64, generator: GeneratorArg }
}

/// What a new tensor is drawn from.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Distribution {
    Uniform(Interval),
    StandardNormal,
    Normal {
        mean: f64,
        std: f64,
    },
    /// A value is never below `lowest`, so that its logarithm is finite.
    Exponential {
        scale: f64,
        lowest: f64,
    },
    /// One of the `span` integers from `low`.
    Integers {
        low: i64,
        span: u64,
    },
    /// Its probabilities are among the [`BernoulliArgs`].
    Bernoulli,
}

/// A checked call of an op that draws a new tensor.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Draw {
    pub distribution: Distribution,
    pub generator: GeneratorArg,
    /// That of a new output.
    pub(super) layout: Layout,
}

impl Draw {
    /// Checks a call of `op`.
    pub fn new(op: &str, args: &Args) -> Result<Self> {
        match op {
            "rand" => {
                let StandardArgs { size, generator, dtype } = args.read();
                Self::uniform(UniformArgs { size, from: 0.0, to: 1.0, generator, dtype })
            }
            "uniform" => Self::uniform(args.read()),
            "randn" => {
                let StandardArgs { size, generator, dtype } = args.read();
                Ok(Self { distribution: Distribution::StandardNormal, generator, layout: layout_of(size, dtype)? })
            }
            "normal" => {
                let NormalArgs { size, mean, std, generator, dtype } = args.read();
                let layout = layout_of(size, dtype)?;
                if std < 0.0 || std.is_nan() {
                    return Err(Error::invalid("std", format!("must not be negative, got {std:?}")));
                }
                Ok(Self { distribution: Distribution::Normal { mean, std }, generator, layout })
            }
            "exponential" => {
                let ExponentialArgs { size, lambd, generator, dtype } = args.read();
                let layout = layout_of(size, dtype)?;
                if lambd <= 0.0 || lambd.is_nan() {
                    return Err(Error::invalid("lambd", format!("must be positive, got {lambd:?}")));
                }
                let lowest = if lambd.is_finite() { dtype.smallest_subnormal() } else { 0.0 };
                Ok(Self { distribution: Distribution::Exponential { scale: 1.0 / lambd, lowest }, generator, layout })
            }
            "randint" => {
                let RandintArgs { size, low, high, generator, dtype } = args.read();
                Ok(Self { distribution: integers(low, high, dtype)?, generator, layout: any_layout_of(size, dtype)? })
            }
            "bernoulli" => {
                let BernoulliArgs { size, p, generator, dtype } = args.read();
                let layout = any_layout_of(size, dtype)?;
                if let OperandArg::Tensor(p) = p {
                    require_float("p", p.dtype())?;
                    if broadcast_shapes(p.shape(), layout.shape()).as_deref() != Some(layout.shape()) {
                        return Err(Error::invalid("p", format!("must broadcast to {size:?}, got {:?}", p.shape())));
                    }
                }
                Ok(Self { distribution: Distribution::Bernoulli, generator, layout })
            }
            _ => Err(Error::unsupported("it does not draw a new tensor")),
        }
    }

    fn uniform(UniformArgs { size, from, to, generator, dtype }: UniformArgs<'_>) -> Result<Self> {
        let layout = layout_of(size, dtype)?;
        Ok(Self { distribution: Distribution::Uniform(Interval::new(dtype, from, to)?), generator, layout })
    }
}

/// From `low` to below `high`. In a float dtype the ends move inwards to numbers that it holds, so that no value rounds
/// to one outside them.
fn integers(low: i64, high: i64, dtype: DType) -> Result<Distribution> {
    let rounded_down = |value: i128| {
        let digits = if dtype.is_float() { 1 + (-dtype.epsilon().log2()).round() as u32 } else { u64::BITS };
        let dropped = (u128::BITS - value.unsigned_abs().leading_zeros()).saturating_sub(digits);
        value >> dropped << dropped
    };
    let [first, last] = [-rounded_down(-i128::from(low)), rounded_down(i128::from(high) - 1)];
    if last < first {
        return Err(Error::invalid(
            "high",
            format!("must leave a value of {dtype} from {low} to below it, got {high}"),
        ));
    }
    for (name, given, end) in [("low", low, first as i64), ("high", high, last as i64)] {
        let held = dtype.round(Scalar::Int(end));
        if held != Scalar::Int(end) && held != Scalar::Float(end as f64) {
            return Err(Error::invalid(name, format!("must be within the range of {dtype}, got {given}")));
        }
    }
    Ok(Distribution::Integers { low: first as i64, span: (last - first + 1) as u64 })
}

/// Checks the `size` and `dtype` of a tensor of random floats.
fn layout_of(size: &[i64], dtype: DType) -> Result<Layout> {
    require_float("dtype", dtype)?;
    any_layout_of(size, dtype)
}

fn any_layout_of(size: &[i64], dtype: DType) -> Result<Layout> {
    let shape = size.iter().map(|&size| usize::try_from(size)).collect::<Result<Dims, _>>();
    let shape = shape.map_err(|_| Error::invalid("size", format!("must not be negative, got {size:?}")))?;
    Layout::contiguous("size", dtype, &shape)
}

/// What dropout does to an element.
#[derive(Clone, Copy, Debug)]
pub struct DropoutRule {
    /// It is kept if its word is below this.
    pub limit: u64,
    /// What it is then multiplied by. Otherwise it is multiplied by zero, so that a NaN stays one.
    pub scale: f64,
}

impl DropoutRule {
    /// For a probability `p` of being dropped.
    pub fn new(p: f64) -> Self {
        Self { limit: ((1.0 - p) * 2f64.powi(32)).round() as u64, scale: if p < 1.0 { 1.0 / (1.0 - p) } else { 0.0 } }
    }
}

/// Checks `input` and `p`, and lays out the result and the mask.
pub fn dropout_outputs(input: &Layout, p: f64) -> Result<Vec<Layout>> {
    require_float("input", input.dtype())?;
    if !(0.0..=1.0).contains(&p) {
        return Err(Error::invalid("p", format!("must be from 0 to 1, got {p:?}")));
    }
    Ok(vec![preserved(input, input.dtype())?, preserved(input, DType::Bool)?])
}
