//! The arguments of each op.

use gemcut_runtime::{ArgKind, ArgSlot, Args, FromArg, OperandArg, ScalarArg, TensorArg, arguments};

arguments! {
    pub struct EmbeddingArgs<'a> { weight: TensorArg<'a>, indices: TensorArg<'a> }
    pub struct EmbeddingBackwardArgs<'a> {
        grad_output: TensorArg<'a>,
        indices: TensorArg<'a>,
        num_weights: i64,
        padding_idx: i64 = -1,
    }
    pub struct GatherArgs<'a> { input: TensorArg<'a>, dim: i64, index: TensorArg<'a> }
    pub struct ScatterArgs<'a> { input: TensorArg<'a>, dim: i64, index: TensorArg<'a>, src: OperandArg<'a> }
    pub struct ScatterAddArgs<'a> { input: TensorArg<'a>, dim: i64, index: TensorArg<'a>, src: TensorArg<'a> }
    pub struct IndexAddArgs<'a> {
        input: TensorArg<'a>,
        dim: i64,
        index: TensorArg<'a>,
        source: TensorArg<'a>,
        alpha: ScalarArg = 1,
    }
    pub struct IndexCopyArgs<'a> { input: TensorArg<'a>, dim: i64, index: TensorArg<'a>, source: TensorArg<'a> }
    pub struct IndexFillArgs<'a> { input: TensorArg<'a>, dim: i64, index: TensorArg<'a>, value: OperandArg<'a> }
    pub struct IndexArgs<'a> { input: TensorArg<'a>, indices: IndexList<'a> }
    pub struct IndexPutArgs<'a> {
        input: TensorArg<'a>,
        values: TensorArg<'a>,
        accumulate: bool,
        indices: IndexList<'a>,
    }
    pub struct TakeArgs<'a> { input: TensorArg<'a>, index: TensorArg<'a> }
}

/// A list of tensors in which any entry may be left out, as `:` is in `input[:, index]`.
#[derive(Clone, Copy, Debug)]
pub struct IndexList<'a> {
    args: &'a Args,
    first: usize,
    name: &'static str,
}

impl<'a> IndexList<'a> {
    pub fn iter(self) -> impl ExactSizeIterator<Item = Option<TensorArg<'a>>> {
        let Self { args, first, name } = self;
        (first..args.count())
            .map(move |position| Some(TensorArg { name, position, layout: args.get_tensor(position)? }))
    }
}

impl<'a> FromArg<'a> for IndexList<'a> {
    const KIND: ArgKind = ArgKind::Tensors;
    const IS_OPTIONAL: bool = true;

    fn read(args: &'a Args, slot: ArgSlot) -> Self {
        Self { args, first: slot.position, name: slot.name }
    }
}
