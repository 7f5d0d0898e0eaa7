//! The calls of one op that a call of its `foreach` form stands for.

use std::iter::StepBy;
use std::ops::Range;

use gemcut_runtime::{Arg, Args, DType, Op, OpArg, Planner, Result, TensorList, Value, arguments, registry};

use crate::pointwise::Entry;

macro_rules! names {
    ($($name:ident)*) => { [$(concat!("foreach_", stringify!($name))),*] };
}

/// Each is `foreach_` and a line of the pointwise table, all of whose operands become lists.
pub const POINTWISE: [&str; 42] = names!(
    abs acos add addcdiv addcmul asin atan ceil clamp_max clamp_min copy_ cos cosh div erf erfc exp expm1 fill floor frac
    lerp lgamma log log10 log1p log2 mul neg pow reciprocal round rsqrt sigmoid sign sin sinh sqrt sub tan tanh trunc
);
pub(super) const REDUCTIONS: [&str; 2] = names!(amax vector_norm);

arguments! {
    pub(super) struct NormArgs<'a> { ord: f64 = 2.0, dtype: Option<DType>, input: TensorList<'a> }
}

#[derive(Clone, Copy)]
pub(super) struct Foreach {
    pub name: &'static str,
    pub inner: &'static str,
    pub formula: Option<&'static Entry>,
}

impl Foreach {
    pub(super) fn new(name: &'static str) -> Self {
        let inner = name.trim_start_matches("foreach_");
        Self { name, inner, formula: Entry::named(inner) }
    }

    pub(super) fn op(self) -> Op {
        registry::op(self.inner).expect("it is built in")
    }

    /// The position of each item's first argument.
    pub(super) fn items(self, args: &Args) -> StepBy<Range<usize>> {
        let first = if self.inner == "vector_norm" { 2 } else { 0 };
        (first..args.count()).step_by(self.formula.map_or(1, |formula| formula.operands.len()))
    }

    /// For each argument of an item's call, its position in this one, or else its value.
    pub(super) fn sources(self, item: usize) -> Vec<Result<usize, Arg>> {
        match self.formula {
            Some(formula) => (item..item + formula.operands.len()).map(Ok).collect(),
            None if self.inner == "amax" => vec![Ok(item), Err(Arg::None), Err(Arg::Int(0))],
            None => vec![Ok(item), Ok(0), Err(Arg::None), Err(Arg::Int(0)), Ok(1)],
        }
    }

    pub(super) fn args_of(self, args: &Args, item: usize) -> Args {
        self.sources(item).into_iter().map(|source| source.map_or_else(|arg| arg, |at| args.at(at).clone())).collect()
    }

    /// Plans one item as a call of its own, which writes all of the output at `output`.
    pub(super) fn call(self, planner: &mut Planner<'_>, output: usize, item: usize) -> Result<()> {
        let args: Vec<_> =
            self.sources(item).into_iter().map(|at| at.map_or(Value::None.into(), OpArg::Forward)).collect();
        // SAFETY: it reads only the call's arguments.
        unsafe { planner.op(self.inner, &args, &[&planner.output(output)]) }.map(drop)
    }
}
