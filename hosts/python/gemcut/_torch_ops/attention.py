"""`torch.ops.gemcut.attention`, which gives the result and the statistics that its gradient needs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import _SingleLevelFunction

from gemcut._torch_ops.definition import define

_OPTIONS = "Tensor? mask=None, bool is_causal=False, float? scale=None, float dropout_p=0, Tensor? seed=None"
_DEFAULTS = (None, False, None, 0.0, None)


def _fake_attention(query: Tensor, key: Tensor, value: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    torch._check(query.dim() == key.dim() == value.dim() == 4, lambda: "each must be [batch, heads, length, size]")
    batch, heads, queries, size = query.shape
    stats = query.new_empty(batch, heads, queries, 2, dtype=torch.promote_types(query.dtype, torch.float32))
    if value.shape[3] == size and query.stride(3) == 1:
        return torch.empty_like(query), stats
    return query.new_empty(batch, queries, heads, value.shape[3]).transpose(1, 2), stats


def _fake_attention_backward(grad: Tensor, query: Tensor, key: Tensor, value: Tensor, *_: Any) -> tuple[Tensor, ...]:
    return tuple(torch.empty_like(x) for x in (query, key, value))


class Attention(_SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, run: Callable[[], Any], query: Tensor, key: Tensor, value: Tensor, *options: Any) -> Any:
        options += _DEFAULTS[len(options) :]
        mask, ctx.options, seed = options[0], options[1:-1], options[-1]
        if mask is not None and mask.requires_grad:
            raise NotImplementedError("torch.ops.gemcut.attention has no gradient for its mask")
        out, stats = run()
        ctx.save_for_backward(query, key, value, out, stats, mask, seed)
        ctx.mark_non_differentiable(stats)
        ctx.set_materialize_grads(False)
        return out, stats

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        *tensors, seed = ctx.saved_tensors
        given = () if grads[0] is None else torch.ops.gemcut.attention_backward(grads[0], *tensors, *ctx.options, seed)
        return None, *given, *[None] * (len(ctx.needs_input_grad) - 1 - len(given))


define(
    "attention", f"(Tensor query, Tensor key, Tensor value, {_OPTIONS}) -> (Tensor, Tensor)", _fake_attention, Attention
)
define(
    "attention_backward",
    f"(Tensor grad, Tensor query, Tensor key, Tensor value, Tensor out, Tensor stats, {_OPTIONS})"
    " -> (Tensor, Tensor, Tensor)",
    _fake_attention_backward,
)
