"""`torch.ops.gemcut.cdist`, which also has rules for vmap and autocast."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import _SingleLevelFunction

from gemcut._torch_ops.definition import define, library


def _fake_cdist(x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    torch._check(x1.dim() >= 2 and x2.dim() >= 2, lambda: "`x1` and `x2` must have the shape [..., rows, features]")
    torch._check(x1.shape[-1] == x2.shape[-1], lambda: "`x2` must have as many features as `x1`")
    torch._check(x1.is_floating_point() and x1.dtype == x2.dtype, lambda: "`x1` and `x2` must have one float dtype")
    torch._check(p >= 0, lambda: "`p` must be from 0 to infinity")
    return x1.new_empty(*torch.broadcast_shapes(x1.shape[:-2], x2.shape[:-2]), x1.shape[-2], x2.shape[-2])


def _fake_backward(
    grad: Tensor, x1: Tensor, x2: Tensor, p: float, cdist: Tensor, mask: list[int]
) -> tuple[Tensor, ...]:
    return tuple(x.new_empty(x.shape if wanted else (0,)) for x, wanted in zip((x1, x2), mask, strict=True))


class Cdist(_SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, run: Callable[[], Tensor], x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
        distances, ctx.p = run(), p
        ctx.save_for_backward(x1, x2, distances)
        return distances

    @staticmethod
    def backward(ctx: Any, *grad: Tensor) -> tuple[Tensor | None, ...]:
        x1, x2, distances = ctx.saved_tensors
        mask = [int(wanted) for wanted in ctx.needs_input_grad[1:3]]
        grads = torch.ops.gemcut.cdist_backward(*grad, x1, x2, ctx.p, distances, mask)
        return None, *(side if wanted else None for side, wanted in zip(grads, mask, strict=True)), None


def _batched(tensors: list[Tensor], dims: list[int | None]) -> list[Tensor]:
    """The tensors at one rank, each with the mapped dimension first, or a dimension of 1 if it has none."""
    moved = [x.unsqueeze(0) if dim is None else x.movedim(dim, 0) for x, dim in zip(tensors, dims, strict=True)]
    torch._check(all(x.dim() >= 3 for x in moved), lambda: "`x1` and `x2` must have the shape [..., rows, features]")
    rank = max(x.dim() for x in moved)
    return [x[(slice(None), *[None] * (rank - x.dim()))] for x in moved]


def _vmap_cdist(info: Any, dims: tuple[int | None, ...], x1: Tensor, x2: Tensor, p: float = 2.0) -> tuple[Tensor, int]:
    return torch.ops.gemcut.cdist(*_batched([x1, x2], list(dims[:2])), p), 0


def _vmap_backward(info: Any, dims: tuple[int | None, ...], *args: Any) -> tuple[list[Tensor], list[int | None]]:
    grad, x1, x2, p, distances, mask = args
    tensors = _batched([grad, x1, x2, distances], [*dims[:3], dims[4]])
    # Expanded, so that no gradient is summed over the mapped dimension.
    *inputs, distances = (x.expand(info.batch_size, *x.shape[1:]) for x in tensors)
    grads = list(torch.ops.gemcut.cdist_backward(*inputs, p, distances, mask))
    for side, x in enumerate((x1, x2)):
        if mask[side]:
            rank = x.dim() - (dims[1 + side] is not None)
            grads[side] = grads[side].flatten(0, grads[side].dim() - rank - 1)
    return grads, [0 if wanted else None for wanted in mask]


def vmap_aten_backward(info: Any, dims: tuple[int | None, ...], *args: Any) -> tuple[Tensor, int]:
    tensors = _batched([*args[:3], args[4]], [*dims[:3], dims[4]])
    grad, x1, x2, distances = (x.expand(info.batch_size, *x.shape[1:]).contiguous() for x in tensors)
    return torch.ops.aten._cdist_backward(grad, x1, x2, args[3], distances), 0


define("cdist", "(Tensor x1, Tensor x2, float p=2.0) -> Tensor", _fake_cdist, Cdist)
define(
    "cdist_backward",
    "(Tensor grad, Tensor x1, Tensor x2, float p, Tensor cdist, int[] mask) -> (Tensor, Tensor)",
    _fake_backward,
)
torch.library.register_vmap("gemcut::cdist", _vmap_cdist, lib=library)
torch.library.register_vmap("gemcut::cdist_backward", _vmap_backward, lib=library)
for _device_type in ("cpu", "cuda"):
    torch.library.register_autocast("gemcut::cdist", _device_type, torch.float32, lib=library)
