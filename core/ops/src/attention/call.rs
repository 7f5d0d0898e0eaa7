//! A checked call of `attention` or of `attention_backward`.

use gemcut_runtime::{Args, DType, Error, Layout, Planner, Result, TensorArg, TensorRef, arguments, broadcast_shapes};

use super::dropout::Dropout;
use crate::common::{require_float, require_like, strides};

arguments! {
    pub(super) struct AttentionArgs<'a> {
        query: TensorArg<'a>,
        key: TensorArg<'a>,
        value: TensorArg<'a>,
        mask: Option<TensorArg<'a>>,
        is_causal: bool = false,
        scale: Option<f64>,
        dropout_p: f64 = 0.0,
        seed: Option<TensorArg<'a>>,
    }

    pub(super) struct AttentionBackwardArgs<'a> {
        grad_out: TensorArg<'a>,
        query: TensorArg<'a>,
        key: TensorArg<'a>,
        value: TensorArg<'a>,
        out: TensorArg<'a>,
        stats: TensorArg<'a>,
        mask: Option<TensorArg<'a>>,
        is_causal: bool = false,
        scale: Option<f64>,
        dropout_p: f64 = 0.0,
        seed: Option<TensorArg<'a>>,
    }
}

/// Each tensor is `[batch, heads, length, size]`, and the mask broadcasts to `[batch, heads, queries, keys]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Attention<'a> {
    pub query: TensorArg<'a>,
    pub key: TensorArg<'a>,
    pub value: TensorArg<'a>,
    pub mask: Option<TensorArg<'a>>,
    /// Whether query i sees only the keys up to i.
    pub is_causal: bool,
    pub scale: f64,
    pub dropout: Option<Dropout<'a>>,
    pub batch: usize,
    pub heads: usize,
    /// So many neighbouring heads of the query share one of the key and the value.
    pub group: usize,
    pub queries: usize,
    pub keys: usize,
    pub key_size: usize,
    pub value_size: usize,
}

fn sizes(tensor: TensorArg<'_>) -> Result<[usize; 4]> {
    let problem = || format!("must be [batch, heads, length, size], got {:?}", tensor.shape());
    tensor.shape().try_into().map_err(|_| Error::invalid(tensor.name, problem()))
}

impl<'a> Attention<'a> {
    pub(super) fn new(args: &'a Args) -> Result<Self> {
        Self::checked(args.read())
    }

    fn checked(args: AttentionArgs<'a>) -> Result<Self> {
        let AttentionArgs { query, key, value, mask, is_causal, scale, dropout_p, seed } = args;
        let dtype = query.dtype();
        require_float("query", dtype)?;
        let [batch, heads, queries, key_size] = sizes(query)?;
        let [_, key_heads, keys, _] = sizes(key)?;
        let [.., value_size] = sizes(value)?;
        require_like("key", &key, dtype, &[batch, key_heads, keys, key_size])?;
        require_like("value", &value, dtype, &[batch, key_heads, keys, value_size])?;
        if !heads.is_multiple_of(key_heads) {
            return Err(Error::invalid(
                "key",
                format!("must have heads that divide the query's {heads}, got {key_heads}"),
            ));
        }
        let scores = [batch, heads, queries, keys];
        if scores.iter().fold(1, |count: usize, &size| count.saturating_mul(size.max(1))) >= 1 << 60 {
            return Err(Error::invalid("key", format!("must give under 2^60 scores, got {scores:?}")));
        }
        if let Some(mask) = mask {
            if ![DType::Bool, dtype, dtype.accumulator()].contains(&mask.dtype()) {
                return Err(Error::invalid("mask", format!("must be bool or {dtype}, got {}", mask.dtype())));
            }
            if broadcast_shapes(mask.shape(), &scores).as_deref() != Some(&scores) {
                return Err(Error::invalid("mask", format!("must broadcast to {scores:?}, got {:?}", mask.shape())));
            }
        }
        let scale = scale.unwrap_or(1.0 / (key_size.max(1) as f64).sqrt());
        let group = heads / key_heads.max(1);
        let dropout = Dropout::new(dropout_p, seed)?;
        Ok(Self {
            query,
            key,
            value,
            mask,
            is_causal,
            scale,
            dropout,
            batch,
            heads,
            group,
            queries,
            keys,
            key_size,
            value_size,
        })
    }

    /// Like the query, as in PyTorch's fused kernels. Failing that, each query's heads are side by side in memory.
    pub(super) fn output(&self) -> Result<Layout> {
        if self.value_size == self.key_size && self.query.strides()[3] == 1 {
            return strides::preserved(&self.query, self.query.dtype());
        }
        let shape = [self.batch, self.heads, self.queries, self.value_size];
        Layout::dense("out", self.query.dtype(), &shape, &[3, 1, 2, 0])
    }

    /// The mask, with all four dimensions.
    pub(super) fn broadcast_mask(&self, planner: &Planner<'_>) -> Result<Option<TensorRef>> {
        let shape = [self.batch, self.heads, self.queries, self.keys];
        let broadcast = |mask: TensorArg<'_>| {
            planner.input(mask.position).as_strided(&shape, &mask.broadcast_strides(mask.rank(), 4), 0)
        };
        self.mask.map(broadcast).transpose()
    }
}

/// The forward call, what it gave, and the gradient of that.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gradient<'a> {
    pub call: Attention<'a>,
    pub grad_out: TensorArg<'a>,
    pub out: TensorArg<'a>,
    pub stats: TensorArg<'a>,
}

impl<'a> Gradient<'a> {
    pub(super) fn new(args: &'a Args) -> Result<Self> {
        let AttentionBackwardArgs { grad_out, query, key, value, out, stats, mask, is_causal, scale, dropout_p, seed } =
            args.read();
        let call = Attention::checked(AttentionArgs { query, key, value, mask, is_causal, scale, dropout_p, seed })?;
        let shape = |size| [call.batch, call.heads, call.queries, size];
        require_like("grad_out", &grad_out, query.dtype(), &shape(call.value_size))?;
        require_like("out", &out, query.dtype(), &shape(call.value_size))?;
        require_like("stats", &stats, query.dtype().accumulator(), &shape(2))?;
        Ok(Self { call, grad_out, out, stats })
    }
}
