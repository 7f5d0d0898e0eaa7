//! `sort` and `topk`, which is the start of a sort.

use std::cmp::Ordering;

use gemcut_runtime::{ArgKind, Args, Case, DType, Dims, Error, Expected, Inputs, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Scalar, Schema, Value};

use crate::common::strides::preserved;
use crate::scan::{by_line, dim_of};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ordered {
    Sort,
    TopK,
}

impl Ordered {
    fn name(self) -> &'static str {
        if self == Self::Sort { "sort" } else { "topk" }
    }
}

/// What a call keeps of each line.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Selection {
    pub dim: i64,
    /// How many, from the start of the sorted line.
    pub kept: usize,
    pub descending: bool,
}

impl Selection {
    /// Checks the arguments of the op named `op`.
    pub fn new(op: &str, args: &Args) -> Result<Self> {
        let (input, has_k) = (args.tensor(0), op == Ordered::TopK.name());
        let (dim, descending) = (args.int(1 + usize::from(has_k)), args.flag(2 + usize::from(has_k)));
        let length = dim_of(input, dim)?.1;
        if u32::try_from(length).is_err() {
            return Err(Error::invalid("input", format!("must have under 2^32 elements along dim, got {length}")));
        }
        // The result of a 0-d tensor has no dimension that could be empty.
        let (k, fewest) = (if has_k { args.int(1) } else { length as i64 }, i64::from(input.rank() == 0));
        if !(fewest..=length as i64).contains(&k) {
            return Err(Error::invalid("k", format!("must be from {fewest} to {length}, got {k}")));
        }
        Ok(Self { dim, kept: k as usize, descending })
    }
}

/// NaN is the largest, and the zeros are equal.
fn compare(a: Scalar, b: Scalar) -> Ordering {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => a.cmp(&b),
        _ => a.to_f64().partial_cmp(&b.to_f64()).unwrap_or(a.to_f64().is_nan().cmp(&b.to_f64().is_nan())),
    }
}

impl Operator for Ordered {
    fn schema(&self) -> Schema {
        let begin = |summary| Schema::new(self.name(), "sort", summary).arg("input", ArgKind::Tensor);
        let schema = match self {
            Self::Sort => begin("The elements along dim in order, and their indices; equal ones keep their order")
                .optional("dim", ArgKind::Int, Value::Int(-1))
                .optional("descending", ArgKind::Bool, Value::Bool(false)),
            Self::TopK => begin("The k largest or smallest elements along dim in order, and their indices")
                .arg("k", ArgKind::Int)
                .optional("dim", ArgKind::Int, Value::Int(-1))
                .optional("largest", ArgKind::Bool, Value::Bool(true)),
        };
        super::plan::declare(schema.outputs(&["values", "indices"]))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let (input, Selection { dim, kept, .. }) = (args.tensor(0), Selection::new(self.name(), args)?);
        let mut shape = Dims::from_slice(input.shape());
        if let Some(size) = shape.get_mut(dim_of(input, dim)?.0) {
            *size = kept;
        }
        let layout = |(name, dtype)| match self {
            Self::Sort => preserved(input, dtype),
            Self::TopK => Layout::contiguous(name, dtype, &shape),
        };
        [("values", input.dtype()), ("indices", DType::I64)].into_iter().map(layout).collect()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        super::plan::plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let selection = Selection::new(self.name(), &inputs.args).expect("the arguments were checked");
        let sorted = by_line(&inputs.tensors[0], selection.dim, move |line| {
            let mut pairs: Vec<_> = line.into_iter().zip(0..).map(|(value, i)| [value, Scalar::Int(i)]).collect();
            pairs.sort_by(|a, b| if selection.descending { compare(b[0], a[0]) } else { compare(a[0], b[0]) });
            pairs[..selection.kept].to_vec()
        });
        Box::new(move |output, index| Expected::exactly(sorted(index)[output]))
    }

    fn cases(&self) -> Vec<Case> {
        if *self == Self::Sort { super::cases::sort() } else { super::cases::topk() }
    }
}
