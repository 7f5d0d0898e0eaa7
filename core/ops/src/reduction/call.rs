//! What a call asks for: the dimensions, the dtypes and the method.

use gemcut_runtime::{Args, DType, Dims, Error, Layout, Result, Scalar, TensorArg, arguments, wrap_dim};

use super::table::{Combine, ENTRIES, Entry, Finish, Kind, Method, Transform, fold};
use crate::common::require_float;

arguments! {
    pub(super) struct ReduceArgs<'a> {
        input: TensorArg<'a>,
        dim: Option<&'a [i64]>,
        keepdim: bool = false,
    }

    pub(super) struct SumArgs<'a> {
        input: TensorArg<'a>,
        dim: Option<&'a [i64]>,
        keepdim: bool = false,
        dtype: Option<DType>,
    }

    pub(super) struct VarArgs<'a> {
        input: TensorArg<'a>,
        dim: Option<&'a [i64]>,
        keepdim: bool = false,
        correction: f64 = 1.0,
    }

    pub(super) struct NormArgs<'a> {
        input: TensorArg<'a>,
        ord: f64 = 2.0,
        dim: Option<&'a [i64]>,
        keepdim: bool = false,
        dtype: Option<DType>,
    }
}

/// A checked call of a reduction.
pub struct Reduction<'a> {
    pub(super) entry: &'static Entry,
    /// The tensor that is reduced.
    pub input: TensorArg<'a>,
    /// A bit for each dimension that is reduced.
    reduced: u64,
    keepdim: bool,
    /// The elements behind each result.
    pub count: usize,
    /// What the kernel keeps.
    pub method: Method,
    /// Each element is first converted to this.
    pub rounded: DType,
    /// The dtype of every output that is not an index.
    pub(super) result: DType,
    /// A norm's order.
    pub ord: f64,
    /// What a mean's sum or a variance's squared deviations are divided by.
    pub divisor: f64,
}

impl<'a> Reduction<'a> {
    /// Checks a call of the reduction named `op`.
    pub fn new(op: &str, args: &'a Args) -> Result<Self> {
        let entry = ENTRIES.iter().find(|entry| entry.name == op);
        let entry = entry.ok_or_else(|| Error::unsupported("it is not one of the built-in reductions"))?;
        let (mut dtype, mut ord, mut correction) = (None, 1.0, 0.0);
        let ReduceArgs { input, dim, keepdim } = match entry.kind {
            Kind::Total | Kind::Average => {
                let own @ SumArgs { input, dim, keepdim, .. } = args.read();
                dtype = own.dtype;
                ReduceArgs { input, dim, keepdim }
            }
            Kind::Variance => {
                let own @ VarArgs { input, dim, keepdim, .. } = args.read();
                correction = own.correction;
                ReduceArgs { input, dim, keepdim }
            }
            Kind::Norm => {
                let own @ NormArgs { input, dim, keepdim, .. } = args.read();
                (ord, dtype) = (own.ord, own.dtype);
                ReduceArgs { input, dim, keepdim }
            }
            _ => args.read(),
        };
        let reduced = dimension_bits(dim.unwrap_or_default(), input.rank())?;
        let count = (0..input.rank()).filter(|dim| reduced >> dim & 1 == 1).map(|dim| input.shape()[dim]).product();
        if let Some((name, _)) = [("ord", ord), ("correction", correction)].iter().find(|number| number.1.is_nan()) {
            return Err(Error::invalid(name, "must be a number, got NaN"));
        }
        let result = result_dtype(entry.kind, input.dtype(), dtype)?;
        if count == 0 && (entry.kind == Kind::Choice || ord < 0.0 || ord.is_infinite()) {
            let problem = format!("must have elements along the reduced dimensions, got the shape {:?}", input.shape());
            return Err(Error::invalid("input", problem));
        }
        let rounded = if matches!(entry.kind, Kind::Truth | Kind::Count) || ord == 0.0 { DType::Bool } else { result };
        let method = match entry.method {
            _ if entry.kind == Kind::Norm => norm(ord, count),
            Method::Fold(Transform::NanToZero, combine, _) if !result.is_float() => fold(combine),
            method => method,
        };
        let divisor = if count == 0 { 0.0 } else { (count as f64 - correction).max(0.0) };
        Ok(Self { entry, input, reduced, keepdim, count, method, rounded, result, ord, divisor })
    }

    pub(super) fn reduces(&self, dim: usize) -> bool {
        self.reduced >> dim & 1 == 1
    }

    /// The input's dimension behind each of an output's.
    pub(super) fn output_dims(&self) -> impl Iterator<Item = usize> {
        (0..self.input.rank()).filter(|&dim| self.keepdim || !self.reduces(dim))
    }

    pub(super) fn outputs(&self) -> Result<Vec<Layout>> {
        let size = |dim| if self.reduces(dim) { 1 } else { self.input.shape()[dim] };
        let shape: Dims = self.output_dims().map(size).collect();
        let layout = |(position, name): (usize, &&str)| {
            Layout::contiguous(name, if self.is_index(position) { DType::I64 } else { self.result }, &shape)
        };
        self.entry.outputs.iter().enumerate().map(layout).collect()
    }

    /// Whether the output at `position` holds indices.
    pub fn is_index(&self, position: usize) -> bool {
        matches!(self.method, Method::Position { .. }) && position + 1 == self.entry.outputs.len()
    }

    /// The smallest type of 32 or 64 bits in which the arithmetic can be done.
    pub(super) fn accumulator(&self) -> DType {
        let only_compares = matches!(self.entry.kind, Kind::Choice | Kind::Truth);
        match self.rounded {
            float if float.is_float() => float.accumulator(),
            integer if only_compares && integer != DType::I64 => DType::I32,
            _ => DType::I64,
        }
    }

    /// Whether a sum on the way can overflow or underflow although the result does not. No square of an f16 can.
    pub fn needs_rescaling(&self) -> bool {
        match self.method {
            Method::Fold(_, _, Finish::Root) => true,
            Method::Fold(_, _, Finish::Divide | Finish::SquareRoot) | Method::Moments { .. } => {
                self.rounded != DType::F16
            }
            _ => false,
        }
    }

    /// The value that leaves any element as it is under `combine`.
    pub fn identity(&self, combine: Combine) -> Scalar {
        let largest = i64::MAX >> (64 - 8 * self.rounded.size());
        let [lowest, highest] = match self.rounded {
            float if float.is_float() => [f64::NEG_INFINITY, f64::INFINITY].map(Scalar::Float),
            DType::Bool => [0, 1].map(Scalar::Int),
            DType::U8 => [0, 255].map(Scalar::Int),
            _ => [!largest, largest].map(Scalar::Int),
        };
        match combine {
            Combine::Add => Scalar::Int(0),
            Combine::Multiply => Scalar::Int(1),
            Combine::Larger => lowest,
            Combine::Smaller => highest,
        }
    }
}

/// No dimensions means all of them. A 0-d tensor may be reduced over dimension 0 or -1.
fn dimension_bits(dims: &[i64], rank: usize) -> Result<u64> {
    let mut bits = if dims.is_empty() { u64::MAX } else { 0 };
    for &dim in dims {
        let dim = wrap_dim("dim", dim, rank.max(1))?;
        if bits >> dim & 1 == 1 {
            return Err(Error::invalid("dim", format!("names dimension {dim} twice")));
        }
        bits |= 1 << dim;
    }
    Ok(bits)
}

fn result_dtype(kind: Kind, input: DType, asked: Option<DType>) -> Result<DType> {
    let result = asked.unwrap_or(match kind {
        Kind::Total if !input.is_float() => DType::I64,
        Kind::Float if !input.is_float() => DType::F32,
        Kind::Truth if input != DType::U8 => DType::Bool,
        Kind::Count => DType::I64,
        _ => input,
    });
    match kind {
        Kind::Average => require_float(if asked.is_some() { "dtype" } else { "input" }, result)?,
        Kind::Variance | Kind::Norm => require_float("input", input)?,
        _ => {}
    }
    if kind == Kind::Norm && input.promote(result) != result {
        return Err(Error::invalid("dtype", format!("must hold every value of the input's {input}, got {result}")));
    }
    Ok(result)
}

fn norm(ord: f64, count: usize) -> Method {
    let magnitudes = |combine| Method::Fold(Transform::Magnitude, combine, Finish::Same);
    match ord {
        0.0 => fold(Combine::Add),
        f64::INFINITY => magnitudes(Combine::Larger),
        f64::NEG_INFINITY => magnitudes(Combine::Smaller),
        // A lone element's power might overflow, and PyTorch does not take it.
        _ if ord == 1.0 || count == 1 => magnitudes(Combine::Add),
        2.0 => Method::Fold(Transform::Square, Combine::Add, Finish::SquareRoot),
        _ => Method::Fold(Transform::Power, Combine::Add, Finish::Root),
    }
}
