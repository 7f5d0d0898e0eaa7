//! `nll_loss_forward` and `nll_loss_backward`.

use gemcut_runtime::{ArgKind, Args, Case, DType, Error, Expected, Inputs, KernelSpec, Layout, Operator, Planner};
use gemcut_runtime::{Reference, Result, Scalar, Schema, Value};

use super::reference::integer;
use super::selection::Subscript;
use super::{loss_cases, loss_plan};

/// In PyTorch's numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Reduction {
    None,
    Mean,
    Sum,
}

/// What both directions know of a checked call. A vector of scores counts as one row.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Loss {
    pub dtype: DType,
    pub rows: usize,
    /// Its size is the number of classes.
    pub target: Subscript,
    pub target_stride: isize,
    /// The position and the stride.
    pub weight: Option<(usize, isize)>,
    /// Never [`Reduction::None`] for a vector.
    pub reduction: Reduction,
    pub ignored: i64,
}

impl Loss {
    /// From the arguments `(input, target, weight, reduction, ignore_index)`, which start at `first`.
    pub fn new(args: &Args, first: usize) -> Result<Self> {
        let (input, target) = (args.tensor(first), args.tensor(first + 1));
        crate::common::require_float("input", input.dtype())?;
        let (batch, classes) = match input.shape() {
            [batch @ .., classes] if batch.len() < 2 => (batch, *classes),
            shape => return Err(Error::invalid("input", format!("must be a vector or a matrix, got {shape:?}"))),
        };
        if target.shape() != batch {
            return Err(Error::invalid("target", format!("must have the shape {batch:?}, got {:?}", target.shape())));
        }
        let weight = args.has(first + 2).then(|| args.tensor(first + 2));
        weight.map_or(Ok(()), |weight| require("weight", weight, input.dtype(), &[classes]))?;
        let reduction = match args.int(first + 3) {
            0 if !batch.is_empty() => Reduction::None,
            1 => Reduction::Mean,
            0 | 2 => Reduction::Sum,
            other => {
                return Err(Error::invalid("reduction", format!("must be 0 (none), 1 (mean) or 2 (sum), got {other}")));
            }
        };
        Ok(Self {
            dtype: input.dtype(),
            rows: target.numel(),
            target: Subscript::new(args, first + 1, "target", classes)?,
            target_stride: Self::strides(target)[1],
            weight: weight.map(|weight| (first + 2, weight.strides()[0])),
            reduction,
            ignored: args.int(first + 4),
        })
    }

    /// The last two strides of `layout`, with 0 for those that it lacks.
    pub fn strides(layout: &Layout) -> [isize; 2] {
        [2, 1].map(|back| layout.rank().checked_sub(back).map_or(0, |dim| layout.strides()[dim]))
    }

    fn shape(&self) -> &[usize] {
        if self.reduction == Reduction::None { std::slice::from_ref(&self.rows) } else { &[] }
    }

    /// The class of `row` and its weight, unless it is ignored.
    fn class(&self, inputs: &Inputs, row: usize) -> Option<(usize, f64)> {
        let class = Some(integer(inputs.tensor(self.target.position)?.broadcast(&[row])))
            .filter(|&class| class != self.ignored)? as usize;
        let weight = self.weight.and_then(|(position, _)| inputs.tensor(position));
        Some((class, weight.map_or(1.0, |weight| weight.broadcast_at(&[class]))))
    }
}

fn require(name: &str, layout: &Layout, dtype: DType, shape: &[usize]) -> Result<()> {
    match (layout.dtype(), layout.shape()) == (dtype, shape) {
        true => Ok(()),
        false => {
            Err(Error::invalid(name, format!("must be {dtype}{shape:?}, got {}{:?}", layout.dtype(), layout.shape())))
        }
    }
}

fn with_loss_args(schema: Schema) -> Schema {
    schema
        .arg("input", ArgKind::Tensor)
        .arg("target", ArgKind::Tensor)
        .optional("weight", ArgKind::Tensor, Value::None)
        .optional("reduction", ArgKind::Int, Value::Int(1))
        .optional("ignore_index", ArgKind::Int, Value::Int(-100))
}

pub(super) struct Forward;

impl Operator for Forward {
    fn schema(&self) -> Schema {
        let kernel = KernelSpec::new("nll_loss_forward", "indexing", &["N"])
            .pow2_param("BLOCK", 32, 1024)
            .pow2_param("SPLITS", 1, 256);
        let summary = "Minus each row's weighted score at its target; reduction is 0 (none), 1 (mean) or 2 (sum)";
        with_loss_args(Schema::new("nll_loss_forward", "indexing", summary))
            .outputs(&["output", "total_weight"])
            .kernel(kernel)
            .heuristics("core/ops/src/indexing/nll_loss_forward.yaml", include_str!("nll_loss_forward.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let loss = Loss::new(args, 0)?;
        [loss.shape(), &[]].into_iter().map(|shape| Layout::contiguous("output", loss.dtype, shape)).collect()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        loss_plan::forward(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let loss = Loss::new(&inputs.args, 0).expect("the arguments were checked");
        let epsilon = loss.dtype.accumulator().epsilon();
        let term = move |row| {
            loss.class(inputs, row)
                .map(|(class, weight)| [-weight * inputs.tensors[0].broadcast_at(&[row, class]), weight])
        };
        Box::new(move |output, index| {
            if loss.reduction == Reduction::None {
                let value = index.first().and_then(|&row| term(row)).map_or(0.0, |term| term[0]);
                return Expected::within(value, epsilon / 2.0 * value.abs());
            }
            // Each sum with its bound. Its roundings are of either sign, so they grow as the root of their number.
            let [(sum, sum_error), (total, total_error)] = [0, 1].map(|which| {
                let terms = (0..loss.rows).filter_map(term).map(|term| term[which]);
                let (sum, size) = terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
                (sum, (1.0 + (loss.rows as f64).sqrt() / 2.0) * epsilon * size)
            });
            match (output, loss.reduction) {
                (1, _) => Expected::within(total, total_error),
                (_, Reduction::Mean) => {
                    Expected::within(sum / total, (sum_error + (sum / total).abs() * total_error) / total.abs())
                }
                _ => Expected::within(sum, sum_error),
            }
        })
    }

    fn cases(&self) -> Vec<Case> {
        loss_cases::cases(false)
    }
}

pub(super) struct Backward;

impl Operator for Backward {
    fn schema(&self) -> Schema {
        let kernel = KernelSpec::new("nll_loss_backward", "indexing", &["N"])
            .pow2_param("BLOCK", 32, 1024)
            .pow2_param("ITEMS", 1, 8);
        let schema = Schema::new("nll_loss_backward", "indexing", "The gradient of nll_loss_forward for its input");
        with_loss_args(schema.arg("grad_output", ArgKind::Tensor))
            .arg("total_weight", ArgKind::Tensor)
            .kernel(kernel)
            .heuristics("core/ops/src/indexing/nll_loss_backward.yaml", include_str!("nll_loss_backward.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let loss = Loss::new(args, 1)?;
        require("grad_output", args.tensor(0), loss.dtype, loss.shape())?;
        require("total_weight", args.tensor(6), loss.dtype, &[])?;
        Ok(vec![Layout::contiguous("out", loss.dtype, args.tensor(1).shape())?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        loss_plan::backward(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let loss = Loss::new(&inputs.args, 1).expect("the arguments were checked");
        let total =
            inputs.tensor(6).filter(|_| loss.reduction == Reduction::Mean).map_or(1.0, |total| total.broadcast_at(&[]));
        Box::new(move |_, index| {
            let row = if index.len() == 2 { index[0] } else { 0 };
            match loss.class(inputs, row).filter(|(class, _)| index.last() == Some(class)) {
                Some((_, weight)) => {
                    let value = -inputs.tensors[0].broadcast_at(&[row]) / total * weight;
                    Expected::within(value, loss.dtype.accumulator().epsilon() * value.abs())
                }
                None => Expected::exactly(Scalar::Float(0.0)),
            }
        })
    }

    fn cases(&self) -> Vec<Case> {
        loss_cases::cases(true)
    }
}
