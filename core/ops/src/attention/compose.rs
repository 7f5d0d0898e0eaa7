//! Attention as products and pointwise ops, for one batch and one block of queries at a time.

use gemcut_runtime::{DType, Error, Loop, Planner, Result, TensorArg, TensorRef, Value};

use super::call::{Attention, Gradient};
use super::dropout::{ROUNDS, STEP};
use crate::common::compose::{Rows, copied, copy, each_slice, for_blocks, op, reshaped, transposed};

#[rustfmt::skip]
pub(super) const PARTS: &[&str] = &[
    "add", "amax", "arange", "baddbmm", "bitwise_and", "bitwise_right_shift", "bitwise_xor", "bmm", "clamp_min", "copy_",
    "div", "eq", "exp", "fill", "logical_not", "lt", "masked_fill", "mul", "sub", "sum",
];

/// The most scores in a block, unless one query has more.
const MAX_SCORES: usize = 1 << 20;
const LAST: Value<'static> = Value::Ints(&[-1]);

/// One batch, in the accumulator's type. Its methods are unsafe as [`Planner::op`] is, and read only the call's
/// arguments and what they have written.
struct Batch<'a> {
    call: Attention<'a>,
    of: Loop,
    key: TensorRef,
    value: TensorRef,
}

fn for_each_batch<'p, 'a>(
    planner: &mut Planner<'p>,
    call: Attention<'a>,
    mut body: impl FnMut(&mut Planner<'p>, &Batch<'a>) -> Result<()>,
) -> Result<()> {
    planner.repeat(call.batch, |planner, of| {
        let mut upcast = |tensor: TensorArg<'_>| {
            let own = each_slice(&planner.input(tensor.position), of)?;
            // SAFETY: an argument needs no earlier step.
            unsafe { copied(planner, &own, tensor.dtype().accumulator()) }
        };
        let batch = Batch { call, of, key: upcast(call.key)?, value: upcast(call.value)? };
        body(planner, &batch)
    })
}

impl Batch<'_> {
    fn blocks(&self) -> [usize; 3] {
        let Attention { heads, queries, keys, .. } = self.call;
        [0, queries, (MAX_SCORES / (heads * keys)).clamp(1, queries)]
    }

    /// A block's part of a tensor that has a row for each query.
    fn part(&self, tensor: &TensorRef, rows: Rows) -> Result<TensorRef> {
        rows.along(1, &each_slice(tensor, self.of)?)
    }

    unsafe fn upcast(&self, planner: &mut Planner<'_>, tensor: TensorArg<'_>, rows: Rows) -> Result<TensorRef> {
        let part = self.part(&planner.input(tensor.position), rows)?;
        // SAFETY: see the type.
        unsafe { copied(planner, &part, tensor.dtype().accumulator()) }
    }

    /// A block as one matrix for each key head.
    fn grouped(&self, block: &TensorRef) -> Result<TensorRef> {
        let shape = block.layout().shape();
        reshaped(block, &[shape[0] / self.call.group, self.call.group * shape[1], shape[2]])
    }

    /// A block times each key head's matrix.
    unsafe fn product(&self, planner: &mut Planner<'_>, block: &TensorRef, by: &TensorRef) -> Result<TensorRef> {
        // SAFETY: see the type.
        let grouped = unsafe { op!(planner, "bmm", &self.grouped(block)?, by) }?;
        reshaped(&grouped, &[self.call.heads, block.layout().shape()[1], by.layout().shape()[2]])
    }

    unsafe fn scores(&self, planner: &mut Planner<'_>, query: &TensorRef, rows: Rows) -> Result<TensorRef> {
        let Attention { scale, is_causal, queries, keys, .. } = self.call;
        // SAFETY: see the type.
        unsafe {
            let scores = &self.product(planner, query, &transposed(&self.key, [1, 2])?)?;
            op!(planner, "mul", scores, scale => scores)?;
            if let Some(mask) = self.call.broadcast_mask(planner)? {
                let mask = &self.part(&mask, rows)?;
                if mask.layout().dtype() == DType::Bool {
                    let hidden = op!(planner, "logical_not", mask)?;
                    op!(planner, "masked_fill", scores, &hidden, f64::NEG_INFINITY => scores)?;
                } else {
                    op!(planner, "add", scores, mask => scores)?;
                }
            }
            if is_causal {
                let (queries, keys) = (rows.of(&counting(planner, &[queries, 1])?)?, counting(planner, &[keys])?);
                let hidden = op!(planner, "lt", &queries, &keys)?;
                op!(planner, "masked_fill", scores, &hidden, f64::NEG_INFINITY => scores)?;
            }
            Ok(scores.clone())
        }
    }

    /// Applies the dropout, if there is any, to each of `blocks` in place.
    unsafe fn drop_from(&self, planner: &mut Planner<'_>, blocks: &[&TensorRef], rows: Rows) -> Result<()> {
        let Attention { dropout: Some(dropout), batch, heads, queries, keys, .. } = self.call else { return Ok(()) };
        let seed = planner.input(dropout.seed.position);
        let step = i64::from(STEP as i32);
        // SAFETY: see the type.
        unsafe {
            let numbers = self.part(&counting(planner, &[batch, heads, queries, 1])?, rows)?;
            let words = &op!(planner, "add", &seed.narrow(0, 0..1)?, &numbers, step)?;
            mix(planner, words)?;
            op!(planner, "bitwise_xor", words, &seed.narrow(0, 1..2)? => words)?;
            mix(planner, words)?;
            let keys = counting(planner, &[keys])?;
            let hashes = &op!(planner, "add", words, &keys, step)?;
            mix(planner, hashes)?;
            let top = shifted(planner, hashes, 1)?;
            let dropped = op!(planner, "lt", &top, i64::from(dropout.threshold))?;
            blocks.iter().try_for_each(|&block| {
                op!(planner, "masked_fill", block, &dropped, 0.0 => block)?;
                op!(planner, "mul", block, dropout.kept_scale => block).map(drop)
            })
        }
    }
}

/// 0, 1, 2 and so on, in row-major order.
unsafe fn counting(planner: &mut Planner<'_>, shape: &[usize]) -> Result<TensorRef> {
    let count = shape.iter().product::<usize>() as i64;
    if count > i32::MAX.into() {
        return Err(Error::unsupported("with dropout or a causal mask, it takes under 2^31 queries and keys"));
    }
    // SAFETY: it reads no tensor.
    reshaped(&unsafe { op!(planner, "arange", 0, count, 1, Value::DType(DType::I32)) }?, shape)
}

/// Shifts zeros in, as if the words had no sign.
unsafe fn shifted(planner: &mut Planner<'_>, words: &TensorRef, bits: u32) -> Result<TensorRef> {
    // SAFETY: the caller has written the words.
    unsafe {
        let shifted = &op!(planner, "bitwise_right_shift", words, i64::from(bits))?;
        op!(planner, "bitwise_and", shifted, i64::from(u32::MAX >> bits) => shifted)
    }
}

unsafe fn mix(planner: &mut Planner<'_>, words: &TensorRef) -> Result<()> {
    // SAFETY: the caller has written the words.
    ROUNDS.iter().try_for_each(|&(bits, by)| unsafe {
        let shifted = shifted(planner, words, bits)?;
        op!(planner, "bitwise_xor", words, &shifted => words)?;
        op!(planner, "mul", words, i64::from(by as i32) => words).map(drop)
    })
}

/// With no key or no query, every output is zeros.
fn fill_if_empty(planner: &mut Planner<'_>, call: &Attention<'_>) -> Result<bool> {
    let is_empty = call.keys * call.queries * call.heads == 0;
    for position in (0..planner.outputs.len()).filter(|_| is_empty) {
        let out = &planner.output(position);
        // SAFETY: the first argument only lends its layout.
        unsafe { op!(planner, "fill", out, 0.0 => out) }?;
    }
    Ok(is_empty)
}

pub(super) fn forward(planner: &mut Planner<'_>) -> Result<()> {
    let call = Attention::new(planner.args)?;
    if fill_if_empty(planner, &call)? {
        return Ok(());
    }
    // SAFETY: each op reads what one before it wrote, and the blocks cover both outputs.
    let block = |planner: &mut Planner<'_>, batch: &Batch<'_>, rows| unsafe {
        let query = batch.upcast(planner, call.query, rows)?;
        let weights = &batch.scores(planner, &query, rows)?;
        let largest = &op!(planner, "amax", weights, LAST, true)?;
        let has_no_key = op!(planner, "eq", largest, f64::NEG_INFINITY)?;
        op!(planner, "masked_fill", largest, &has_no_key, 0.0 => largest)?;
        op!(planner, "sub", weights, largest => weights)?;
        op!(planner, "exp", weights => weights)?;
        let total = &op!(planner, "sum", weights, LAST, true)?;
        let stats = batch.part(&planner.output(1), rows)?;
        copy(planner, largest, &stats.narrow(2, 0..1)?)?;
        copy(planner, total, &stats.narrow(2, 1..2)?)?;
        batch.drop_from(planner, &[weights], rows)?;
        let sums = &batch.product(planner, weights, &batch.value)?;
        // The largest weight is 1, so a smaller total is that of no key.
        op!(planner, "clamp_min", total, 1.0 => total)?;
        op!(planner, "div", sums, total => sums)?;
        copy(planner, sums, &batch.part(&planner.output(0), rows)?)
    };
    for_each_batch(planner, call, |planner, batch| {
        for_blocks(planner, batch.blocks(), |planner, rows| block(planner, batch, rows))
    })
}

pub(super) fn backward(planner: &mut Planner<'_>) -> Result<()> {
    let Gradient { call, grad_out, out, stats } = Gradient::new(planner.args)?;
    if fill_if_empty(planner, &call)? {
        return Ok(());
    }
    // SAFETY: each op reads what one before it wrote, and the batches and their blocks cover the outputs.
    for_each_batch(planner, call, |planner, batch| unsafe {
        let [for_keys, for_values] = [op!(planner, "fill", &batch.key, 0.0)?, op!(planner, "fill", &batch.value, 0.0)?];
        for_blocks(planner, batch.blocks(), |planner, rows| {
            let [query, grad, out, stats] =
                [call.query, grad_out, out, stats].map(|tensor| batch.upcast(planner, tensor, rows));
            let (query, grad, out, stats) = (&query?, &grad?, &out?, stats?);
            let weights = &batch.scores(planner, query, rows)?;
            let total = op!(planner, "clamp_min", &stats.narrow(2, 1..2)?, 1.0)?;
            op!(planner, "sub", weights, &stats.narrow(2, 0..1)? => weights)?;
            op!(planner, "exp", weights => weights)?;
            op!(planner, "div", weights, &total => weights)?;
            op!(planner, "mul", out, grad => out)?;
            let dots = op!(planner, "sum", out, LAST, true)?;
            let slopes = &batch.product(planner, grad, &transposed(&batch.value, [1, 2])?)?;
            let kept = &copied(planner, weights, weights.layout().dtype())?;
            batch.drop_from(planner, &[slopes, kept], rows)?;
            op!(planner, "sub", slopes, &dots => slopes)?;
            op!(planner, "mul", slopes, weights => slopes)?;
            op!(planner, "mul", slopes, call.scale => slopes)?;
            for (sums, left, right) in [(&for_keys, slopes, query), (&for_values, kept, grad)] {
                op!(planner, "baddbmm", sums, &transposed(&batch.grouped(left)?, [1, 2])?, &batch.grouped(right)? => sums)?;
            }
            let for_queries = batch.product(planner, slopes, &batch.key)?;
            copy(planner, &for_queries, &batch.part(&planner.output(0), rows)?)
        })?;
        copy(planner, &for_keys, &each_slice(&planner.output(1), batch.of)?)?;
        copy(planner, &for_values, &each_slice(&planner.output(2), batch.of)?)
    })
}
