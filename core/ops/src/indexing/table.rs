//! The ops that are a [`Selection`].

use gemcut_runtime::ArgKind::{self, Bool, Int, Operand, Scalar, Tensor, Tensors};
use gemcut_runtime::{
    Args, Case, Dims, Error, Inputs, KernelSpec, Layout, Operator, Planner, Reference, Result, Schema, Value,
};

use super::selection::{Fit, Selection, Write};
use super::{cases, plan, reference};
use crate::common::strides::{elementwise, preserved};

pub(super) struct Entry {
    pub name: &'static str,
    summary: &'static str,
    required: &'static [(&'static str, ArgKind)],
    optional: Option<(&'static str, ArgKind, Value<'static>)>,
    select: fn(&Args) -> Result<Selection>,
    output: Output,
}

/// The shape and strides of a new output.
#[derive(Clone, Copy, PartialEq)]
enum Output {
    /// What is read, in row-major order.
    Read,
    /// What is read, in the order of the input's and the indices' memory.
    ReadInOrder,
    /// The input's shape, in row-major order.
    Written,
    /// The input's shape, in the order of its memory.
    WrittenInOrder,
    /// An embedding's weight.
    Weight,
}

const INPUT: (&str, ArgKind) = ("input", Tensor);
const DIM: (&str, ArgKind) = ("dim", Int);
const INDEX: (&str, ArgKind) = ("index", Tensor);
const REPLACES: Write = Write { source: 3, adds: false, alpha: None, skipped: None, from_zeros: false };
const ADDS: Write = Write { adds: true, ..REPLACES };

pub(super) static ENTRIES: &[Entry] = &[
    Entry {
        name: "embedding",
        summary: "The rows of weight that indices name",
        required: &[("weight", Tensor), ("indices", Tensor)],
        optional: None,
        select: |args| match args.tensor(0).shape() {
            shape @ [_, _] => Selection::rows(args, shape),
            shape => Err(Error::invalid("weight", format!("must be a matrix, got {shape:?}"))),
        },
        output: Output::Read,
    },
    Entry {
        name: "embedding_dense_backward",
        summary: "The gradient of embedding for its weight, which is zero in the row padding_idx",
        required: &[("grad_output", Tensor), ("indices", Tensor), ("num_weights", Int)],
        optional: Some(("padding_idx", Int, Value::Int(-1))),
        select: |args| {
            let weight = weight_of(args)?;
            let skipped = usize::try_from(args.int(3)).ok().filter(|&row| row < weight.shape()[0]);
            let write = Write { source: 0, skipped, from_zeros: true, ..ADDS };
            Selection::rows(args, weight.shape())?.writing(args, write, "grad_output", Fit::Equal)
        },
        output: Output::Weight,
    },
    Entry {
        name: "gather",
        summary: "For each element of index, the input's at the same place but with that index along dim",
        required: &[INPUT, DIM, INDEX],
        optional: None,
        select: Selection::elements,
        output: Output::Read,
    },
    Entry {
        name: "scatter",
        summary: "A copy of input with src at the places that gather would read; the last of repeats wins",
        required: &[INPUT, DIM, INDEX, ("src", Operand)],
        optional: None,
        select: |args| Selection::elements(args)?.writing(args, REPLACES, "src", Fit::Covers),
        output: Output::Written,
    },
    Entry {
        name: "scatter_add",
        summary: "A copy of input with src added at the places that gather would read",
        required: &[INPUT, DIM, INDEX, ("src", Tensor)],
        optional: None,
        select: |args| Selection::elements(args)?.writing(args, ADDS, "src", Fit::Covers),
        output: Output::Written,
    },
    Entry {
        name: "index_select",
        summary: "The slices of input along dim that index names",
        required: &[INPUT, DIM, INDEX],
        optional: None,
        select: Selection::slices,
        output: Output::Read,
    },
    Entry {
        name: "index_add",
        summary: "A copy of input with alpha times source added to the slices along dim that index names",
        required: &[INPUT, DIM, INDEX, ("source", Tensor)],
        optional: Some(("alpha", Scalar, Value::Int(1))),
        select: |args| Selection::slices(args)?.writing(args, Write { alpha: Some(4), ..ADDS }, "source", Fit::Equal),
        output: Output::Written,
    },
    Entry {
        name: "index_copy",
        summary: "A copy of input with source in the slices along dim that index names; the last of repeats wins",
        required: &[INPUT, DIM, INDEX, ("source", Tensor)],
        optional: None,
        select: |args| Selection::slices(args)?.writing(args, REPLACES, "source", Fit::Equal),
        output: Output::Written,
    },
    Entry {
        name: "index_fill",
        summary: "A copy of input with value throughout the slices along dim that index names",
        required: &[INPUT, DIM, INDEX, ("value", Operand)],
        optional: None,
        select: |args| Selection::slices(args)?.wrapping().writing(args, REPLACES, "value", Fit::Single),
        output: Output::WrittenInOrder,
    },
    Entry {
        name: "index",
        summary: "input[indices], where an entry that is left out takes its whole dimension",
        required: &[INPUT],
        optional: Some(("indices", Tensors, Value::None)),
        select: |args| Selection::advanced(args, 1),
        output: Output::ReadInOrder,
    },
    Entry {
        name: "index_put",
        summary: "A copy of input with values put at input[indices], or added there; the last of repeats wins",
        required: &[INPUT, ("values", Tensor), ("accumulate", Bool)],
        optional: Some(("indices", Tensors, Value::None)),
        select: |args| {
            let write = Write { source: 1, adds: args.flag(2), ..REPLACES };
            Selection::advanced(args, 3)?.writing(args, write, "values", Fit::Broadcasts)
        },
        output: Output::WrittenInOrder,
    },
    Entry {
        name: "take",
        summary: "The elements of input that index names, counted in row-major order",
        required: &[INPUT, INDEX],
        optional: None,
        select: |args| Ok(Selection::flat(args)?.wrapping()),
        output: Output::Read,
    },
];

fn weight_of(args: &Args) -> Result<Layout> {
    let (grad, rows) = (args.tensor(0), args.int(2));
    let rows = usize::try_from(rows)
        .map_err(|_| Error::invalid("num_weights", format!("must not be negative, got {rows}")))?;
    let width = grad.shape().last().ok_or_else(|| Error::invalid("grad_output", "must have at least one dimension"))?;
    crate::common::require_float("grad_output", grad.dtype())?;
    Layout::contiguous("num_weights", grad.dtype(), &[rows, *width])
}

impl Selection {
    /// For a call of `op`.
    pub fn new(op: &str, args: &Args) -> Result<Self> {
        let entry = ENTRIES.iter().find(|entry| entry.name == op);
        (entry.ok_or_else(|| Error::unsupported("it is not an op that selects"))?.select)(args)
    }

    /// As PyTorch lays it out: an elementwise result of the table, stretched to its shape, and the indices.
    fn read_in_order(&self, args: &Args) -> Result<Layout> {
        let table = args.tensor(0);
        let stretched = Layout::new("out", table.dtype(), &self.shape, &self.kept_strides(table));
        let indices = self.subscripts.iter().map(|subscript| self.reshaped(args.tensor(subscript.position)));
        let operands = [stretched].into_iter().chain(indices).collect::<Result<Vec<_>>>()?;
        elementwise(&operands.iter().collect::<Vec<_>>(), false, table.dtype(), &self.shape)
    }

    /// `index` as PyTorch views it: broadcast with the other indices, and of size 1 where the table's dimensions are.
    /// The strides that the view gives to dimensions of size 1 have a say in the result's.
    fn reshaped(&self, index: &Layout) -> Result<Layout> {
        let own_size = |(&size, kept): (&usize, &Option<usize>)| if kept.is_some() { 1 } else { size };
        let shape: Dims = self.shape.iter().zip(&self.kept).map(own_size).collect();
        let mut strides = self.spread(index, self.index_end);
        let mut next = match (index.shape().last(), index.strides().last()) {
            (Some(&size), Some(&stride)) if size == shape[self.index_end - 1] => stride,
            _ => self.kept.iter().all(Option::is_some).into(),
        };
        for (&size, stride) in shape.iter().zip(&mut strides).rev() {
            if size == 1 {
                *stride = next;
            }
            next = stride.saturating_mul(size as isize);
        }
        Layout::new("out", index.dtype(), &shape, &strides)
    }
}

impl Operator for &'static Entry {
    fn schema(&self) -> Schema {
        let schema = Schema::new(self.name, "indexing", self.summary);
        let schema = self.required.iter().fold(schema, |schema, &(name, kind)| schema.arg(name, kind));
        let schema =
            self.optional.iter().fold(schema, |schema, &(name, kind, default)| schema.optional(name, kind, default));
        let mover = |name| {
            KernelSpec::new(name, "indexing", &["N", "BYTES"]).pow2_param("BLOCK", 32, 1024).pow2_param("ITEMS", 1, 8)
        };
        let scatter = KernelSpec::new("scatter", "indexing", &["BATCH", "LIST", "SLOTS", "COLUMNS", "RUN"])
            .pow2_param("BLOCK", 32, 512)
            .pow2_param("WIDTH", 1, 1024)
            .pow2_param("GROUP", 1, 2048)
            .pow2_param("PARTS", 1, 1024)
            .param("FUSED", &[0, 1]);
        let start = mover("scatter_start").pow2_param("WAVES", 1, 1024);
        let schema = match self.output {
            Output::Read | Output::ReadInOrder => {
                return schema
                    .kernel(mover("gather"))
                    .heuristics("core/ops/src/indexing/gather.yaml", include_str!("gather.yaml"));
            }
            Output::Written | Output::WrittenInOrder => schema.in_place(0),
            Output::Weight => schema,
        };
        schema
            .kernel(scatter)
            .kernel(start)
            .heuristics("core/ops/src/indexing/scatter.yaml", include_str!("scatter.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let (selection, first) = ((self.select)(args)?, args.tensor(0));
        Ok(vec![match self.output {
            Output::Read => Layout::contiguous("out", first.dtype(), &selection.shape),
            Output::ReadInOrder => selection.read_in_order(args),
            Output::Written => Layout::contiguous("out", first.dtype(), first.shape()),
            Output::WrittenInOrder => preserved(first, first.dtype()),
            Output::Weight => weight_of(args),
        }?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let selection = (self.select)(planner.args)?;
        match selection.write {
            None => plan::gather(planner, &selection),
            Some(write) => plan::scatter(planner, &selection, write),
        }
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let selection = (self.select)(&inputs.args).expect("the arguments were checked");
        match selection.write {
            None => reference::read(inputs, selection),
            Some(write) => {
                reference::written(inputs, selection, write, &self.infer(&inputs.args).expect("as above")[0])
            }
        }
    }

    fn cases(&self) -> Vec<Case> {
        cases::cases(self.name)
    }
}
