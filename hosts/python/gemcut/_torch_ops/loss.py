"""`torch.ops.gemcut.linear_cross_entropy`, which makes the logits a block of rows at a time."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import _SingleLevelFunction

from gemcut._torch_ops.definition import cast_under_autocast, define, library, rust_kernel

# The logits in a block, unless that would be too few rows for a fast product.
_BLOCK_LOGITS, _FEWEST_ROWS = 1 << 28, 256
# After so many blocks, a half-precision gradient is set aside in f32, so that its rounding errors stay few.
_BLOCKS_IN_HALF = 8
_REDUCTIONS = ("none", "mean", "sum")

_cross_entropy = rust_kernel(
    "cross_entropy",
    "(Tensor input, Tensor target, Tensor grad_output, int ignore_index, *, Tensor(a!) loss, Tensor(b!) grad_input)"
    " -> (Tensor(a!), Tensor(b!))",
)


def _sum_dtype(x: Tensor) -> torch.dtype:
    return torch.promote_types(x.dtype, torch.float32)


def _fake_rows(rows: Tensor, weight: Tensor, _: Tensor, __: Tensor, ___: int, mask: list[bool]) -> tuple[Tensor, ...]:
    gradients = (x.new_empty(x.shape if wanted else (0,)) for x, wanted in zip((rows, weight), mask, strict=True))
    return rows.new_empty(rows.shape[0], dtype=_sum_dtype(rows)), *gradients


def _by_blocks(
    rows: Tensor, weight: Tensor, target: Tensor, grad: Tensor, ignore_index: int, mask: list[bool]
) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's loss, and the gradients that `mask` asks for when those losses have `grad`."""
    losses, for_rows, for_weight = _fake_rows(rows, weight, target, grad, ignore_index, mask)
    size = max(_BLOCK_LOGITS // max(len(weight), 1) // _FEWEST_ROWS, 1) * _FEWEST_ROWS
    buffer, set_aside = rows.new_empty(min(size, len(rows)), len(weight)), None
    for number, start in enumerate(range(0, len(rows), size)):
        block = slice(start, start + size)
        logits = torch.mm(rows[block], weight.T, out=buffer[: len(rows) - start])
        _cross_entropy(logits, target[block], grad[block], ignore_index, loss=losses[block], grad_input=logits)
        if mask[0]:
            torch.mm(logits, weight, out=for_rows[block])
        if mask[1]:
            is_first = number == 0 or weight.dtype != losses.dtype and number % _BLOCKS_IN_HALF == 0
            if is_first and number > 0:
                set_aside = for_weight.float() if set_aside is None else set_aside.add_(for_weight)
            for_weight.addmm_(logits.T, rows[block], beta=int(not is_first))
    if set_aside is not None:
        for_weight.copy_(set_aside.add_(for_weight))
    return losses, for_rows, for_weight if len(rows) else for_weight.zero_()


class Rows(_SingleLevelFunction):
    """The gradients that the forward pass made are kept, to be scaled. Where it made none, it is run again for them."""

    @staticmethod
    def forward(ctx: Any, run: Callable[[], Any], *args: Any) -> Any:
        rows, weight, target, _, ctx.ignore_index, ctx.mask = args
        losses, *gradients = run()
        ctx.save_for_backward(*(gradients if any(ctx.mask) else (rows, weight, target)))
        ctx.mark_non_differentiable(*gradients)
        ctx.set_materialize_grads(False)
        return losses, *gradients

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        mask = list(ctx.needs_input_grad[1:3])
        if torch.is_grad_enabled():
            raise NotImplementedError("an op of torch.ops.gemcut has no second derivative")
        if grads[0] is None:
            return (None,) * 7
        if any(ctx.mask):
            # A sum's gradient is one value, repeated.
            gradients = [gradient * grads[0][:1].sum() for gradient in ctx.saved_tensors]
        else:
            gradients = torch.ops.gemcut._linear_cross_entropy(*ctx.saved_tensors, grads[0], ctx.ignore_index, mask)[1:]
        return None, *(x if wanted else None for x, wanted in zip(gradients, mask, strict=True)), *[None] * 4


def _linear_cross_entropy(
    input: Tensor, weight: Tensor, target: Tensor, ignore_index: int = -100, reduction: str = "mean"
) -> Tensor:
    if reduction not in _REDUCTIONS:
        raise ValueError(f"`reduction` must be one of {_REDUCTIONS}, got {reduction!r}")
    if not input.is_floating_point() or input.dim() == 0:
        raise ValueError(f"`input` must hold floats, with features last, got {input.dtype}{list(input.shape)}")
    if weight.dtype != input.dtype or weight.shape[1:] != input.shape[-1:]:
        wanted = f"{input.dtype}[classes, {input.shape[-1]}]"
        raise ValueError(f"`weight` must be {wanted}, got {weight.dtype}{list(weight.shape)}")
    if target.dtype not in (torch.int64, torch.int32) or target.shape != input.shape[:-1]:
        raise ValueError(f"`target` must be integers{list(input.shape[:-1])}, got {target.dtype}{list(target.shape)}")
    rows, targets = input.reshape(target.numel(), input.shape[-1]), target.flatten()
    # f16 would underflow without the loss's scale, which only the backward pass knows.
    makes_gradients = torch.is_grad_enabled() and reduction != "none" and input.dtype != torch.float16
    mask = [makes_gradients and x.requires_grad for x in (rows, weight)]
    ones = rows.new_ones((), dtype=_sum_dtype(rows)).expand(targets.shape)
    losses: Tensor = torch.ops.gemcut._linear_cross_entropy(rows, weight, targets, ones, ignore_index, mask)[0]
    if reduction == "none":
        return losses.view(target.shape)
    if reduction == "sum":
        return losses.sum()
    # As in PyTorch, the mean of nothing is NaN, and has a gradient of zero.
    count = (targets.long() != ignore_index).sum()
    return torch.where(count > 0, losses.sum() / count.clamp_min(1), torch.nan)


define(
    "_linear_cross_entropy",
    "(Tensor rows, Tensor weight, Tensor target, Tensor grad, int ignore_index, bool[] mask)"
    " -> (Tensor, Tensor, Tensor)",
    _fake_rows,
    Rows,
    _by_blocks,
)
library.define(
    'linear_cross_entropy(Tensor input, Tensor weight, Tensor target, int ignore_index=-100, str reduction="mean")'
    " -> Tensor",
    tags=[torch.Tag.pt2_compliant_tag],
)
library.impl("linear_cross_entropy", _linear_cross_entropy, "CompositeImplicitAutograd")


def _in_autocast_dtype(input: Tensor, weight: Tensor, *rest: Any) -> tuple[Any, ...]:
    dtype = torch.get_autocast_dtype(input.device.type)
    return *(x.to(dtype) if x.is_floating_point() and x.dtype != torch.float64 else x for x in (input, weight)), *rest


cast_under_autocast("linear_cross_entropy", _in_autocast_dtype)
