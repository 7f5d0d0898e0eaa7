"""`torch.ops.gemcut.add_rms_norm`, `silu_and_mul` and `rotary_embedding`. Their results are contiguous."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import _SingleLevelFunction

from gemcut._torch_ops.definition import cast_under_autocast, define


def _check_companion(name: str, tensor: Tensor, x: Tensor) -> None:
    dtypes = x.dtype, torch.promote_types(x.dtype, torch.float32)
    torch._check(tensor.dtype in dtypes, lambda: f"`{name}` must have the input's dtype, or f32 for a half type")


def _as_companion(tensor: Tensor, x: Tensor) -> Tensor:
    """Autocast mixes half types and f32 freely, and f32 holds them all."""
    is_mixed = tensor.dtype != x.dtype and tensor.dtype in (torch.float16, torch.bfloat16)
    return tensor.float() if is_mixed else tensor


def _check_halves(x: Tensor) -> None:
    torch._check(x.is_floating_point() and x.dim() > 0, lambda: "`input` must be of floats, with a dimension")
    torch._check(x.shape[-1] % 2 == 0, lambda: "`input` must have a last dimension of even size")


def _fake_add_rms_norm(
    x: Tensor, residual: Tensor, weight: Tensor | None = None, eps: float | None = None
) -> tuple[Tensor, Tensor]:
    torch._check(x.is_floating_point() and x.dim() > 0, lambda: "`input` must be of floats, with a dimension")
    torch._check(residual.dtype == x.dtype and residual.shape == x.shape, lambda: "`residual` must be like `input`")
    if weight is not None:
        _check_companion("weight", weight, x)
        torch._check(weight.shape == x.shape[-1:], lambda: "`weight` must have the size of the last dimension")
    return x.new_empty(x.shape), x.new_empty(x.shape)


def _autocast_add_rms_norm(
    x: Tensor, residual: Tensor, weight: Tensor | None = None, eps: float | None = None
) -> tuple[Any, ...]:
    """The sum has the dtype that `x + residual` has, so an f32 residual stream is never rounded."""
    if x.dtype != residual.dtype:
        dtype = torch.promote_types(x.dtype, residual.dtype)
        x, residual = x.to(dtype), residual.to(dtype)
    return x, residual, None if weight is None else _as_companion(weight, x), eps


def _fake_add_rms_norm_backward(
    grad: Tensor, total: Tensor, grad_sum: Tensor | None, weight: Tensor | None, eps: float | None, mask: list[int]
) -> tuple[Tensor, ...]:
    pairs = zip((total, weight), mask, strict=True)
    return tuple(x.new_empty(x.shape) if x is not None and wanted else total.new_empty(0) for x, wanted in pairs)


class AddRmsNorm(_SingleLevelFunction):
    @staticmethod
    def forward(
        ctx: Any,
        run: Callable[[], tuple[Tensor, Tensor]],
        x: Tensor,
        residual: Tensor,
        weight: Tensor | None = None,
        eps: float | None = None,
    ) -> tuple[Tensor, Tensor]:
        (out, total), ctx.eps = run(), eps
        ctx.save_for_backward(total, weight)
        ctx.set_materialize_grads(False)
        return out, total

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        (grad_out, grad_sum), (total, weight) = grads, ctx.saved_tensors
        if grad_out is None:
            return None, grad_sum, grad_sum, None, None
        mask = [int(any(ctx.needs_input_grad[1:3])), int(any(ctx.needs_input_grad[3:4]))]
        found = torch.ops.gemcut.add_rms_norm_backward(grad_out, total, grad_sum, weight, ctx.eps, mask)
        grad_input, grad_weight = (grad if wanted else None for grad, wanted in zip(found, mask, strict=True))
        return None, grad_input, grad_input, grad_weight, None


def _fake_silu_and_mul(x: Tensor) -> Tensor:
    _check_halves(x)
    return x.new_empty((*x.shape[:-1], x.shape[-1] // 2))


class SiluAndMul(_SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, run: Callable[[], Tensor], x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return run()

    @staticmethod
    def backward(ctx: Any, *grad: Tensor) -> tuple[None, Tensor]:
        return None, torch.ops.gemcut.silu_and_mul_backward(*grad, *ctx.saved_tensors)


def _fake_rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    _check_halves(x)
    for name, table in [("cos", cos), ("sin", sin)]:
        _check_companion(name, table, x)
        table.expand(x.shape)
    return x.new_empty(x.shape)


class RotaryEmbedding(_SingleLevelFunction):
    """The tables are seldom learnt. When they are, the input is kept and PyTorch's ops find their gradients."""

    @staticmethod
    def forward(ctx: Any, run: Callable[[], Tensor], x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        ctx.save_for_backward(x if any(ctx.needs_input_grad[2:]) else None, cos, sin)
        return run()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), (x, cos, sin), (_, wants_x, wants_cos, wants_sin) = grads, ctx.saved_tensors, ctx.needs_input_grad
        grad_x = torch.ops.gemcut.rotary_embedding_backward(grad, cos, sin) if wants_x else None
        grad_cos = (grad.to(cos.dtype) * x).sum_to_size(cos.shape) if wants_cos else None
        grad_sin = None
        if wants_sin:
            low, high = x.tensor_split(2, -1)
            grad_sin = (grad.to(sin.dtype) * torch.cat((-high, low), -1)).sum_to_size(sin.shape)
        return None, grad_x, grad_cos, grad_sin


define(
    "add_rms_norm",
    "(Tensor input, Tensor residual, Tensor? weight=None, float? eps=None) -> (Tensor, Tensor)",
    _fake_add_rms_norm,
    AddRmsNorm,
)
define(
    "add_rms_norm_backward",
    "(Tensor grad_out, Tensor sum, Tensor? grad_sum, Tensor? weight, float? eps, int[] output_mask)"
    " -> (Tensor, Tensor)",
    _fake_add_rms_norm_backward,
)
define("silu_and_mul", "(Tensor input) -> Tensor", _fake_silu_and_mul, SiluAndMul)
define("silu_and_mul_backward", "(Tensor grad_out, Tensor input) -> Tensor", lambda grad, x: x.new_empty(x.shape))
define("rotary_embedding", "(Tensor input, Tensor cos, Tensor sin) -> Tensor", _fake_rotary, RotaryEmbedding)
define("rotary_embedding_backward", "(Tensor grad_out, Tensor cos, Tensor sin) -> Tensor", _fake_rotary)
cast_under_autocast("add_rms_norm", _autocast_add_rms_norm)
cast_under_autocast("rotary_embedding", lambda x, cos, sin: (x, _as_companion(cos, x), _as_companion(sin, x)))
