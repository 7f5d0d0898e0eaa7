//! What each scan is: its schema, its shape rule and its reference.

use gemcut_runtime::{ArgKind, Args, Case, DType, Error, Expected, Inputs, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Scalar, Schema, Value};

use super::{by_line, dim_of, plan};

/// How a scan combines two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Scan {
    Sum,
    Product,
    LogSumExp,
}

pub(super) struct Entry {
    pub name: &'static str,
    summary: &'static str,
    /// In C++, of `a` and `b`.
    pub formula: &'static str,
    pub identity: &'static str,
}

impl Scan {
    pub(super) const ALL: [Self; 3] = [Self::Sum, Self::Product, Self::LogSumExp];

    pub(super) fn entry(self) -> Entry {
        let (name, summary, formula, identity) = match self {
            Self::Sum => ("cumsum", "The running sum along dim", "a + b", "0"),
            Self::Product => ("cumprod", "The running product along dim", "a * b", "1"),
            Self::LogSumExp => {
                ("logcumsumexp", "The log of the running sum of exp(input) along dim", "add_logs(a, b)", "LOG_OF_ZERO")
            }
        };
        Entry { name, summary, formula, identity }
    }

    /// The scan that is the op `name`.
    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|scan| scan.entry().name == name).ok_or_else(|| Error::unsupported("it is no scan"))
    }

    /// The total of no values.
    pub fn identity(self) -> f64 {
        match self {
            Self::Sum => 0.0,
            Self::Product => 1.0,
            Self::LogSumExp => f64::NEG_INFINITY,
        }
    }

    /// Combines floats.
    #[inline(always)]
    pub fn real(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Sum => a + b,
            Self::Product => a * b,
            Self::LogSumExp if a == b => a + std::f64::consts::LN_2,
            Self::LogSumExp => a.max(b) + (-(a - b).abs()).exp().ln_1p(),
        }
    }

    /// Combines integers, which wrap.
    #[inline(always)]
    pub fn whole(self, a: i64, b: i64) -> i64 {
        if self == Self::Product { a.wrapping_mul(b) } else { a.wrapping_add(b) }
    }

    fn result(self, args: &Args) -> Result<DType> {
        let input = args.tensor(0).dtype();
        match args.has(2).then(|| args.dtype(2)) {
            _ if self == Self::LogSumExp => crate::common::require_float("input", input).map(|()| input),
            Some(DType::Bool) => Err(Error::invalid("dtype", "must be a type of number, got bool")),
            Some(dtype) => Ok(dtype),
            None => Ok(if input.is_float() { input } else { DType::I64 }),
        }
    }

    /// Any order is allowed. A tree's error grows with the values' sizes. A chain rounds each running total, and those
    /// errors add up as a random walk does.
    fn expected(self, line: Vec<Scalar>, dtype: DType) -> Vec<Expected> {
        let (mut total, mut whole, mut sizes, mut walk) = (self.identity(), self.identity() as i64, 0.0, 0.0f64);
        let next = |(place, value): (usize, Scalar)| {
            let value = dtype.round(value);
            if let Scalar::Int(value) = value {
                whole = self.whole(whole, value);
                return Expected::exactly(Scalar::Int(whole));
            }
            total = self.real(total, value.to_f64());
            sizes += value.to_f64().abs();
            if total.is_finite() {
                walk = walk.hypot(total.abs() + f64::from(self == Self::LogSumExp));
            }
            let epsilons = match self {
                Self::Sum => 4.0 * sizes + 2.0 * walk,
                Self::Product => place as f64 * total.abs(),
                Self::LogSumExp => 3.0 * walk,
            };
            let underflow = (place + 1) as f64 * dtype.accumulator().smallest_subnormal();
            Expected::within(total, epsilons * dtype.accumulator().epsilon() + underflow)
        };
        line.into_iter().enumerate().map(next).collect()
    }
}

impl Operator for Scan {
    fn schema(&self) -> Schema {
        let Entry { name, summary, .. } = self.entry();
        let schema = Schema::new(name, "scan", summary).arg("input", ArgKind::Tensor).arg("dim", ArgKind::Int);
        plan::declare(match self {
            Self::LogSumExp => schema.in_place(0),
            _ => schema.optional("dtype", ArgKind::DType, Value::None).in_place(0),
        })
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        dim_of(args.tensor(0), args.int(1))?;
        Ok(vec![Layout::contiguous("out", self.result(args)?, args.tensor(0).shape())?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan::plan(*self, planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let (scan, dtype) = (*self, self.result(&inputs.args).expect("the arguments were checked"));
        let expected = by_line(&inputs.tensors[0], inputs.args.int(1), move |line| scan.expected(line, dtype));
        Box::new(move |_, index| expected(index))
    }

    fn cases(&self) -> Vec<Case> {
        super::cases::cases(*self)
    }
}
