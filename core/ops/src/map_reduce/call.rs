//! A checked call.

use gemcut_expression::Expression;
use gemcut_runtime::{Arg, Args, DType, Dims, Error, Layout, OperandArg, Result, arguments};

use crate::common::values::shape_and_operands;

pub(super) const FIRST_OPERAND: usize = 7;
const MAX_TENSORS: usize = 16;

// `results`, `row_results`, `sums` and `maxima` list nodes. The expression numbers its operands through `operands`, the
// index along each dimension, `sums` and `maxima`, in that order.
arguments! {
    pub(super) struct MapReduceArgs<'a> {
        size: &'a [i64],
        row_rank: i64,
        expression: &'a [i64],
        results: &'a [i64],
        row_results: &'a [i64],
        sums: &'a [i64],
        maxima: &'a [i64],
    }
}

/// What an operand's number stands for.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Given(usize),
    Index(usize),
    Reduction(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Reduction {
    pub node: usize,
    pub is_sum: bool,
    /// How many passes over a row come before its own.
    pub stage: usize,
}

pub(super) struct Call<'a> {
    pub expression: Expression,
    pub operands: Vec<OperandArg<'a>>,
    pub shape: Dims,
    /// The first dimension of a row.
    pub row_start: usize,
    /// Each output's node, and whether it has one element for each row.
    pub results: Vec<(usize, bool)>,
    pub reductions: Vec<Reduction>,
}

impl<'a> Call<'a> {
    pub(super) fn new(args: &'a Args) -> Result<Self> {
        let MapReduceArgs { size, row_rank, expression, results, row_results, sums, maxima } = args.read();
        let expression = Expression::decode(expression)?;
        if args.count() > FIRST_OPERAND + MAX_TENSORS || args.iter().any(|arg| matches!(arg, Arg::None)) {
            return Err(Error::invalid("operands", format!("must be 1 to {MAX_TENSORS} tensors or numbers")));
        }
        let (shape, operands) = shape_and_operands(args, size, FIRST_OPERAND)?;
        Layout::contiguous("size", DType::F64, &shape)?;
        let row_start = shape.len().checked_sub(row_rank as usize).filter(|&start| !shape[start..].contains(&0));
        let problem = || format!("must count last dimensions of {size:?} that have elements, got {row_rank}");
        let row_start = row_start.ok_or_else(|| Error::invalid("row_rank", problem()))?;
        let nodes = |name: &str, list: &[i64], flag: bool| {
            let problem = || Error::invalid(name, format!("must be at most {MAX_TENSORS} nodes of `expression`"));
            let is_node = |node: &usize| *node < expression.nodes().len() && list.len() <= MAX_TENSORS;
            let checked =
                |&node: &i64| Some(node as usize).filter(is_node).map(|node| (node, flag)).ok_or_else(problem);
            list.iter().map(checked).collect::<Result<Vec<_>>>()
        };
        let results = [nodes("results", results, false)?, nodes("row_results", row_results, true)?].concat();
        if results.is_empty() {
            return Err(Error::invalid("results", "must not be empty, unless there are `row_results`"));
        }
        let reductions = [nodes("sums", sums, true)?, nodes("maxima", maxima, false)?].concat();
        let reductions = reductions.into_iter().map(|(node, is_sum)| Reduction { node, is_sum, stage: 0 }).collect();
        Self { expression, operands, shape, row_start, results, reductions }.staged()
    }

    /// Checks what each node reads, and orders the reductions by that.
    fn staged(mut self) -> Result<Self> {
        let (nodes, row_rank) = (self.expression.nodes(), self.shape.len() - self.row_start);
        for reduction in &self.reductions {
            if !matches!(nodes[reduction.node].dtype, DType::F32 | DType::F64) || row_rank == 0 {
                let name = if reduction.is_sum { "sums" } else { "maxima" };
                return Err(Error::invalid(name, "must be nodes of f32 or f64, and `row_rank` must not be 0"));
            }
        }
        // For each node, the passes that it waits for, and whether it changes along a row.
        let mut facts = Vec::<(usize, bool)>::new();
        for node in nodes {
            let of_inputs = node.inputs().map(|input| facts[input]).fold((0, false), |a, b| (a.0.max(b.0), a.1 || b.1));
            facts.push(match node.operand().map(|number| self.source(number)) {
                None => of_inputs,
                Some(Source::Given(position)) => match self.operands[position] {
                    OperandArg::Tensor(tensor) => (0, tensor.shape().iter().rev().take(row_rank).any(|&size| size > 1)),
                    OperandArg::Number(..) => (0, false),
                },
                Some(Source::Index(dim)) => (0, dim >= self.row_start),
                Some(Source::Reduction(number)) => {
                    let earlier = self.reductions.get(number).and_then(|reduction| facts.get(reduction.node));
                    let problem = "reads an operand that is not there, or a reduction of a node that comes later";
                    (earlier.ok_or_else(|| Error::invalid("expression", problem))?.0 + 1, false)
                }
            });
        }
        if self.results.iter().any(|&(node, is_row)| is_row && (facts[node].1 || row_rank == 0)) {
            return Err(Error::invalid("row_results", "must not change along a row, and `row_rank` must not be 0"));
        }
        self.reductions.iter_mut().for_each(|reduction| reduction.stage = facts[reduction.node].0);
        Ok(self)
    }

    pub(super) fn source(&self, number: usize) -> Source {
        match number.checked_sub(self.operands.len()) {
            None => Source::Given(number),
            Some(dim) if dim < self.shape.len() => Source::Index(dim),
            Some(rest) => Source::Reduction(rest - self.shape.len()),
        }
    }

    pub(super) fn shape_of(&self, is_row: bool) -> Dims {
        let size = |(dim, &size): (usize, &usize)| if is_row && dim >= self.row_start { 1 } else { size };
        self.shape.iter().enumerate().map(size).collect()
    }

    pub(super) fn rows(&self) -> usize {
        self.shape[..self.row_start].iter().product()
    }

    pub(super) fn width(&self) -> usize {
        self.shape[self.row_start..].iter().product()
    }

    /// The reductions' numbers, each after those that it reads.
    pub(super) fn in_order(&self) -> Vec<usize> {
        let mut numbers = Vec::from_iter(0..self.reductions.len());
        numbers.sort_by_key(|&number| self.reductions[number].stage);
        numbers
    }
}
