//! What an op's `serve` rules may read about a call. docs/serving.md lists the names.

use gemcut_ops::matmul::pitch;
use gemcut_runtime::{DType, Value, View};

use crate::adapters::common::{number, tensors};
use crate::adapters::matmul::BETA;
use crate::call::{AtenCall, Setting};

/// Every op has these, ahead of its own.
pub(crate) const COMMON: [&str; 2] = ["OVERRIDE", "NUMEL"];
pub(crate) const MAX_OWN: usize = 9;

/// An op's own inputs.
#[derive(Clone, Copy)]
pub(crate) struct Inputs {
    pub names: &'static [&'static str],
    /// Their values, and then zeros. The call has passed its adapter, but not the op's checks.
    pub read: fn(&AtenCall<'_>) -> Values,
}

type Values = [usize; MAX_OWN];

const CONVOLUTION: &[&str] =
    &["DEPTHWISE", "CHANNELS", "TAPS", "STRIDE", "CHANNELS_LAST", "WIDTH", "GROUPS", "TERMS", "GRAPH"];
const IMAGES: &[&str] = &["CHANNELS", "CHANNELS_LAST", "PLANE"];
const SCATTER: &[&str] = &["LENGTH", "INDICES", "SLOTS", "COLUMNS", "SORTS"];

pub(crate) fn of(op: &str) -> Inputs {
    let inputs = |names, read| Inputs { names, read };
    match op {
        "argmax" | "argmin" => inputs(&["LENGTH", "ROWS", "TRANSPOSED"], position),
        "attention" => inputs(&["HEADS", "M", "N", "K", "MASKED", "GRAPH"], attention),
        "batch_norm" | "group_norm" => inputs(IMAGES, |call| images(call, 0)),
        "batch_norm_backward" | "group_norm_backward" => inputs(IMAGES, |call| images(call, 1)),
        "max_pool" | "avg_pool" => inputs(&["TAPS"], pool),
        "upsample_nearest_backward" | "upsample_linear_backward" => inputs(&["TAPS"], upsample_backward),
        "cat" => inputs(&["TENSORS"], |call| padded([call.list.len()])),
        "cdist" => inputs(&["M", "N", "K", "TERMS", "BATCHED", "MATMUL", "TF32", "GRADIENT"], cdist),
        "convolution" => inputs(CONVOLUTION, |call| convolution(call, 0)),
        "convolution_backward" => inputs(CONVOLUTION, |call| convolution(call, 1)),
        "cumsum" | "cumprod" => inputs(&["LENGTH", "ROWS", "VECTOR", "CONVERTS"], scan),
        "embedding_dense_backward" => inputs(SCATTER, embedding_backward),
        "index_add" | "index_copy" | "index_fill" => inputs(SCATTER, scatter_of_slices),
        "index_put" => inputs(SCATTER, index_put),
        "mm" | "bmm" | "addmm" | "baddbmm" => inputs(&["BLAS", "GEMV", "UNALIGNED"], |call| {
            padded([suits_blas(call).into(), gemv(call), unaligned(call)])
        }),
        "pow" => inputs(&["HALF_EXPONENT"], pow),
        "scatter" | "scatter_add" => inputs(SCATTER, scatter_of_elements),
        "sort" => inputs(&["LENGTH", "ROWS"], |call| padded(line(call, call.args.len() - 2))),
        "topk" => inputs(&["LENGTH", "ROWS", "K"], topk),
        _ => inputs(&[], |_| Values::default()),
    }
}

fn padded<const N: usize>(values: [usize; N]) -> Values {
    let mut all = Values::default();
    all[..N].copy_from_slice(&values);
    all
}

fn numel(view: &View<'_>) -> usize {
    view.shape.iter().product()
}

/// The size or stride at `dim`, which has not been checked.
fn along<T: Copy>(values: &[T], dim: i64) -> Option<T> {
    values.get(if dim < 0 { dim.wrapping_add(values.len() as i64) } else { dim } as usize).copied()
}

/// The length along the dimension that the argument at `dim_at` names, and whether those lines are contiguous rows.
fn line(call: &AtenCall<'_>, dim_at: usize) -> [usize; 2] {
    let (Value::Tensor(input), Some(&Value::Int(dim))) = (call.args[0], call.args.get(dim_at)) else {
        return [call.numel(), 0];
    };
    let is_last = dim == -1 || dim == input.shape.len() as i64 - 1;
    [along(input.shape, dim).unwrap_or(1), (is_last && input.strides.last() == Some(&1)).into()]
}

fn position(call: &AtenCall<'_>) -> Values {
    let [length, rows] = line(call, 1);
    let has_dim = matches!(call.args.get(1), Some(Value::Int(_)));
    let is_strided = call.tensor(0).is_ok_and(|input| input.strides.last().is_some_and(|&stride| stride != 1));
    padded([length, rows, (!has_dim && is_strided).into()])
}

fn scan(call: &AtenCall<'_>) -> Values {
    let Ok(input) = call.tensor(0) else { return Values::default() };
    let [length, rows] = line(call, 1);
    let is_promoted = !input.dtype.is_float() && input.dtype != DType::I64;
    let converts = call.dtype().map_or(is_promoted, |dtype| dtype != input.dtype);
    padded([length, rows, input.shape.contains(&numel(&input)).into(), converts.into()])
}

fn topk(call: &AtenCall<'_>) -> Values {
    let [length, rows] = line(call, 2);
    let k = if let Value::Int(k @ 0..) = call.args[1] { k as usize } else { 0 };
    padded([length, rows, k])
}

fn pow(call: &AtenCall<'_>) -> Values {
    padded([call.tensor(1).is_ok_and(|exponent| matches!(exponent.dtype, DType::F16 | DType::BF16)).into()])
}

fn cdist(call: &AtenCall<'_>) -> Values {
    let [Value::Tensor(x1), Value::Tensor(x2), rest @ ..] = call.args else { return Values::default() };
    let (&[.., m, k], &[.., n, _]) = (x1.shape, x2.shape) else { return Values::default() };
    let terms = numel(x1).saturating_mul(n).max(numel(x2).saturating_mul(m));
    let is_batched = numel(x1) != m.wrapping_mul(k) || numel(x2) != n.wrapping_mul(k);
    // `_euclidean_dist` is PyTorch's matrix product, which `_cdist_forward` may take too at p=2.
    let is_matmul = matches!(rest, [] | [Value::Float(2.0), Value::None | Value::Int(0 | 1)]);
    let allows_tf32 = is_matmul && (call.setting)(Setting::AllowTf32);
    padded([m, n, k, terms, is_batched.into(), is_matmul.into(), allows_tf32.into(), call.with_gradient.into()])
}

fn attention(call: &AtenCall<'_>) -> Values {
    let [Value::Tensor(query), Value::Tensor(key), _, mask, ..] = call.args else { return Values::default() };
    let (&[batch, heads, queries, size], &[_, key_heads, keys, _]) = (query.shape, key.shape) else {
        return Values::default();
    };
    let is_masked = matches!(mask, Value::Tensor(_));
    padded([
        batch.saturating_mul(key_heads),
        queries.saturating_mul(heads / key_heads.max(1)),
        keys,
        size,
        is_masked.into(),
        call.in_graph.into(),
    ])
}

/// Of the tensor at `position`.
fn images(call: &AtenCall<'_>, position: usize) -> Values {
    match call.tensor(position) {
        Ok(View { shape: [_, channels, plane @ ..], strides, .. }) => {
            padded([*channels, (strides[1] == 1).into(), plane.iter().product()])
        }
        _ => Values::default(),
    }
}

fn product(sizes: Value<'_>) -> usize {
    let Value::Ints(sizes) = sizes else { return 0 };
    sizes.iter().fold(1, |product, &size| product.saturating_mul(size as usize))
}

/// In two dimensions, where one size stands for both.
fn pool(call: &AtenCall<'_>) -> Values {
    padded([product(call.args[1]).saturating_pow(if matches!(call.args[1], Value::Ints([_])) { 2 } else { 1 })])
}

fn upsample_backward(call: &AtenCall<'_>) -> Values {
    padded([call.numel().div_ceil(product(call.args[2]).max(1))])
}

/// The input is the argument at `first`.
fn convolution(call: &AtenCall<'_>, first: usize) -> Values {
    let [Value::Tensor(input), Value::Tensor(weight), _, Value::Ints(stride), _, Value::Ints(dilation), rest @ ..] =
        &call.args[first..]
    else {
        return Values::default();
    };
    let (&[_, channels, .., width], [filters, per_group, taps @ ..]) = (input.shape, weight.shape) else {
        return Values::default();
    };
    let is_plain = matches!(rest, [Value::Bool(false), ..]) && dilation.iter().all(|&step| step == 1);
    let is_depthwise = is_plain && taps.len() <= 2 && (*filters, *per_group) == (channels, 1);
    let (stride, is_last) = (stride.iter().max().map_or(1, |&step| step as usize), input.strides[1] == 1);
    let groups = if let [_, _, Value::Int(groups), ..] = rest { *groups as usize } else { 1 };
    let (taps, in_graph) = (taps.iter().product(), call.in_graph.into());
    let skipped =
        if let [Value::Bool(true), ..] = rest { 1 } else { stride.saturating_pow(input.shape.len() as u32 - 2) };
    let terms = numel(input).saturating_mul(numel(weight) / channels.max(1)) / skipped.max(1);
    [is_depthwise.into(), channels, taps, stride, is_last.into(), width, groups, terms, in_graph]
}

/// A write of `lists` lists of `length` indices each, which choose among `slots` rows of `columns` elements.
struct Scatter {
    lists: usize,
    length: usize,
    slots: usize,
    columns: usize,
}

impl Scatter {
    /// For one list into `input`, whose closest slots are `stride` elements apart. Columns that are not neighbours in
    /// memory are as slow as lists, and count so.
    fn of_slices(input: &View<'_>, length: usize, slots: usize, stride: usize) -> Self {
        let slice = numel(input) / slots;
        let columns = stride.clamp(1, slice);
        Self { lists: slice / columns, length, slots, columns }
    }

    fn values(self, call: &AtenCall<'_>, always_sorts: bool) -> Values {
        let sorts = always_sorts || (call.setting)(Setting::Deterministic);
        padded([self.length, self.lists.saturating_mul(self.length), self.slots, self.columns, sorts.into()])
    }
}

fn scatter_of_elements(call: &AtenCall<'_>) -> Values {
    let [Value::Tensor(input), Value::Int(dim), Value::Tensor(index), ..] = call.args else { return Values::default() };
    let distinct: usize = index.shape.iter().zip(index.strides).filter(|dim| *dim.1 != 0).map(|dim| dim.0).product();
    let length = along(index.shape, *dim).unwrap_or(1);
    let lists = distinct.div_ceil(length);
    let slots = along(input.shape, *dim).unwrap_or(1);
    Scatter { lists, length, slots, columns: numel(index) / (lists * length) }.values(call, false)
}

fn scatter_of_slices(call: &AtenCall<'_>) -> Values {
    let [Value::Tensor(input), Value::Int(dim), Value::Tensor(index), ..] = call.args else { return Values::default() };
    let stride = along(input.strides, *dim).unwrap_or(1).unsigned_abs();
    Scatter::of_slices(input, numel(index), along(input.shape, *dim).unwrap_or(1), stride).values(call, false)
}

fn index_put(call: &AtenCall<'_>) -> Values {
    let [Value::Tensor(input), _, _, Value::Bool(accumulates), ..] = call.args else { return Values::default() };
    let indexed = (0..input.shape.len()).filter(|&dim| matches!(call.list.get(dim), Some(Value::Tensor(_))));
    let slots = indexed.clone().map(|dim| input.shape[dim]).product();
    let stride = indexed.map(|dim| input.strides[dim].unsigned_abs()).min().unwrap_or(1);
    let from_end = |view: &View<'_>, dim: usize| view.shape.iter().rev().nth(dim).copied().unwrap_or(1);
    let rank = tensors(call.list).map(|view| view.shape.len()).max().unwrap_or(0);
    let broadcast = (0..rank).filter_map(|dim| tensors(call.list).map(|view| from_end(view, dim)).max());
    Scatter::of_slices(input, broadcast.fold(1, usize::saturating_mul), slots, stride).values(call, *accumulates)
}

fn embedding_backward(call: &AtenCall<'_>) -> Values {
    /// PyTorch sorts longer lists.
    const LONGEST_UNSORTED: usize = 3072;
    let [Value::Tensor(grad), Value::Tensor(indices), Value::Int(slots), ..] = call.args else {
        return Values::default();
    };
    let length = numel(indices);
    let columns = along(grad.shape, -1).unwrap_or(1);
    Scatter { lists: 1, length, slots: *slots as usize, columns }.values(call, length > LONGEST_UNSORTED)
}

/// For one row by a matrix whose columns are aligned runs of 16 bytes, as a linear layer's are: its shorter side.
fn gemv(call: &AtenCall<'_>) -> usize {
    let Some([left, right]) = factors(call) else { return 0 };
    let ([1, depth], [_, 1], [_, columns], &[1, pitch]) = (left.shape, left.strides, right.shape, right.strides) else {
        return 0;
    };
    let bytes = (depth | pitch as usize).wrapping_mul(left.dtype.size());
    if (left.data.addr() | right.data.addr() | bytes).is_multiple_of(16) { *depth.min(columns) } else { 0 }
}

/// A product's last two tensors.
fn factors<'a>(call: &AtenCall<'a>) -> Option<[View<'a>; 2]> {
    let mut tensors = call.args.iter().filter_map(|arg| if let Value::Tensor(view) = *arg { Some(view) } else { None });
    let right = tensors.next_back()?;
    Some([tensors.next_back()?, right])
}

/// A product's shortest side, if the lines of a factor or of the result are not aligned to 16 bytes.
fn unaligned(call: &AtenCall<'_>) -> usize {
    let Some([left, right]) = factors(call) else { return 0 };
    let (&[.., rows, _], &[.., depth, columns]) = (left.shape, right.shape) else { return 0 };
    let pitch = |view: &View<'_>| view.strides.iter().rev().take(2).max().map_or(0, |pitch| pitch.unsigned_abs());
    let bytes = (pitch(&left) | pitch(&right) | columns).wrapping_mul(left.dtype.size());
    if bytes.is_multiple_of(16) { 0 } else { rows.min(depth).min(columns) }
}

/// Whether a BLAS takes these layouts in one call, with no copy.
fn suits_blas(call: &AtenCall<'_>) -> bool {
    let (addend, left, right) = match call.args {
        [Value::Tensor(left), Value::Tensor(right)] => (None, left, right),
        [Value::Tensor(addend), Value::Tensor(left), Value::Tensor(right), ..] => (Some(addend), left, right),
        _ => return false,
    };
    let (&[.., rows, _], &[.., depth, columns]) = (left.shape, right.shape) else { return false };
    let suits_epilogue = |addend: &View<'_>| match (addend.shape, addend.strides) {
        (&[length], &[1]) => {
            let is_bias = number(&call.args[BETA]) == Some(1.0) && addend.data.addr().is_multiple_of(16);
            is_bias && length == columns && left.shape.len() == 2 && depth.min(columns) > 1
        }
        (shape, _) => shape.ends_with(&[rows, columns]) && has_contiguous_matrices(addend),
    };
    let is_half_in_place =
        |out: &View<'_>| out.dtype.size() == 2 && addend.is_some_and(|addend| addend.data == out.data);
    depth > 0
        && !call.written.iter().any(is_half_in_place)
        && (left.shape.len() == 2 || left.shape[0] <= u16::MAX.into())
        && [left, right].into_iter().all(has_pitch)
        && call.written.iter().all(has_contiguous_matrices)
        && addend.is_none_or(suits_epilogue)
}

fn has_pitch(view: &View<'_>) -> bool {
    let (&[.., rows, columns], &[.., row, column]) = (view.shape, view.strides) else { return false };
    pitch([rows, columns], [row, column]).or_else(|| pitch([columns, rows], [column, row])).is_some()
}

fn has_contiguous_matrices(view: &View<'_>) -> bool {
    let (&[.., rows, columns], &[.., row, column]) = (view.shape, view.strides) else { return false };
    pitch([rows, columns], [row, column]) == Some(columns)
}
