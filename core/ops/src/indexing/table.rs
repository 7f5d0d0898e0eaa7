//! Every op of the family, as the [`Selection`] that it makes.

use gemcut_runtime::{Args, Error, Layout, Result, Schema};

use super::call::args::{EmbeddingArgs, EmbeddingBackwardArgs, GatherArgs, IndexAddArgs, IndexArgs, IndexCopyArgs};
use super::call::args::{IndexFillArgs, IndexPutArgs, ScatterAddArgs, ScatterArgs, TakeArgs};
use super::call::selection::{Fit, Selection, Write};
use crate::common::require_float;

pub(super) struct Entry {
    pub name: &'static str,
    pub summary: &'static str,
    pub arguments: fn(Schema) -> Schema,
    pub select: fn(&Args) -> Result<Selection<'_>>,
    pub output: Output,
}

/// The shape and strides of a new output.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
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

const REPLACES: Write = Write { adds: false, alpha: None, skipped: None, from_zeros: false };
const ADDS: Write = Write { adds: true, ..REPLACES };

pub(super) static ENTRIES: &[Entry] = &[
    Entry {
        name: "embedding",
        summary: "The rows of weight that indices name",
        arguments: Schema::takes::<EmbeddingArgs>,
        select: |args| {
            let EmbeddingArgs { weight, indices } = args.read();
            match weight.shape() {
                shape @ [_, _] => Selection::rows(weight, indices, shape),
                shape => Err(Error::invalid("weight", format!("must be a matrix, got {shape:?}"))),
            }
        },
        output: Output::Read,
    },
    Entry {
        name: "embedding_dense_backward",
        summary: "The gradient of embedding for its weight, which is zero in the row padding_idx",
        arguments: Schema::takes::<EmbeddingBackwardArgs>,
        select: |args| {
            let EmbeddingBackwardArgs { grad_output, indices, padding_idx, .. } = args.read();
            let weight = weight_of(args)?;
            let skipped = usize::try_from(padding_idx).ok().filter(|&row| row < weight.shape()[0]);
            let write = Write { skipped, from_zeros: true, ..ADDS };
            Selection::rows(grad_output, indices, weight.shape())?.writing(write, grad_output, Fit::Equal)
        },
        output: Output::Weight,
    },
    Entry {
        name: "gather",
        summary: "For each element of index, the input's at the same place but with that index along dim",
        arguments: Schema::takes::<GatherArgs>,
        select: |args| {
            let GatherArgs { input, dim, index } = args.read();
            Selection::elements(input, dim, index)
        },
        output: Output::Read,
    },
    Entry {
        name: "scatter",
        summary: "A copy of input with src at the places that gather would read; the last of repeats wins",
        arguments: Schema::takes::<ScatterArgs>,
        select: |args| {
            let ScatterArgs { input, dim, index, src } = args.read();
            Selection::elements(input, dim, index)?.assigning("src", src, Fit::Covers)
        },
        output: Output::Written,
    },
    Entry {
        name: "scatter_add",
        summary: "A copy of input with src added at the places that gather would read",
        arguments: Schema::takes::<ScatterAddArgs>,
        select: |args| {
            let ScatterAddArgs { input, dim, index, src } = args.read();
            Selection::elements(input, dim, index)?.writing(ADDS, src, Fit::Covers)
        },
        output: Output::Written,
    },
    Entry {
        name: "index_select",
        summary: "The slices of input along dim that index names",
        arguments: Schema::takes::<GatherArgs>,
        select: |args| {
            let GatherArgs { input, dim, index } = args.read();
            Selection::slices(input, dim, index)
        },
        output: Output::Read,
    },
    Entry {
        name: "index_add",
        summary: "A copy of input with alpha times source added to the slices along dim that index names",
        arguments: Schema::takes::<IndexAddArgs>,
        select: |args| {
            let IndexAddArgs { input, dim, index, source, alpha } = args.read();
            Selection::slices(input, dim, index)?.writing(Write { alpha: Some(alpha), ..ADDS }, source, Fit::Equal)
        },
        output: Output::Written,
    },
    Entry {
        name: "index_copy",
        summary: "A copy of input with source in the slices along dim that index names; the last of repeats wins",
        arguments: Schema::takes::<IndexCopyArgs>,
        select: |args| {
            let IndexCopyArgs { input, dim, index, source } = args.read();
            Selection::slices(input, dim, index)?.writing(REPLACES, source, Fit::Equal)
        },
        output: Output::Written,
    },
    Entry {
        name: "index_fill",
        summary: "A copy of input with value throughout the slices along dim that index names",
        arguments: Schema::takes::<IndexFillArgs>,
        select: |args| {
            let IndexFillArgs { input, dim, index, value } = args.read();
            Selection::slices(input, dim, index)?.wrapping().assigning("value", value, Fit::Single)
        },
        output: Output::WrittenInOrder,
    },
    Entry {
        name: "index",
        summary: "input[indices], where an entry that is left out takes its whole dimension",
        arguments: Schema::takes::<IndexArgs>,
        select: |args| {
            let IndexArgs { input, indices } = args.read();
            Selection::advanced(input, indices)
        },
        output: Output::ReadInOrder,
    },
    Entry {
        name: "index_put",
        summary: "A copy of input with values put at input[indices], or added there; the last of repeats wins",
        arguments: Schema::takes::<IndexPutArgs>,
        select: |args| {
            let IndexPutArgs { input, values, accumulate, indices } = args.read();
            let write = Write { adds: accumulate, ..REPLACES };
            Selection::advanced(input, indices)?.writing(write, values, Fit::Broadcasts)
        },
        output: Output::WrittenInOrder,
    },
    Entry {
        name: "take",
        summary: "The elements of input that index names, counted in row-major order",
        arguments: Schema::takes::<TakeArgs>,
        select: |args| {
            let TakeArgs { input, index } = args.read();
            Ok(Selection::flat(input, index)?.wrapping())
        },
        output: Output::Read,
    },
];

/// The names of the ops that [`Selection::new`] describes.
pub fn selection_ops() -> impl Iterator<Item = &'static str> {
    ENTRIES.iter().map(|entry| entry.name)
}

pub(super) fn weight_of(args: &Args) -> Result<Layout> {
    let EmbeddingBackwardArgs { grad_output: grad, num_weights: rows, .. } = args.read();
    let rows = usize::try_from(rows)
        .map_err(|_| Error::invalid("num_weights", format!("must not be negative, got {rows}")))?;
    let width = grad.shape().last().ok_or_else(|| Error::invalid("grad_output", "must have at least one dimension"))?;
    require_float("grad_output", grad.dtype())?;
    Layout::contiguous("num_weights", grad.dtype(), &[rows, *width])
}

impl<'a> Selection<'a> {
    /// For a call of `op`.
    pub fn new(op: &str, args: &'a Args) -> Result<Self> {
        let entry = ENTRIES.iter().find(|entry| entry.name == op);
        (entry.ok_or_else(|| Error::unsupported("it is not an op that selects"))?.select)(args)
    }
}
