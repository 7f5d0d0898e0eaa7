"""`torch.ops.gemcut`: ops with autograd, fake kernels, vmap and autocast, which work without `enable`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._C import _AutoDispatchBelowAutograd as _BelowAutograd
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from gemcut import _shim

_shim.require_torch()

_SCHEMAS = {
    "cdist": "(Tensor x1, Tensor x2, float p=2.0) -> Tensor",
    "cdist_backward": "(Tensor grad, Tensor x1, Tensor x2, float p, Tensor cdist, int[] mask) -> (Tensor, Tensor)",
}
# The shim gives the second library its kernels at first use, when no other thread can be calling them.
_public, _kernels = torch.library.Library("gemcut", "DEF"), torch.library.Library("_gemcut_kernels", "DEF")


def _define(name: str, function: Any) -> None:
    _public.define(name + _SCHEMAS[name], tags=[torch.Tag.pt2_compliant_tag])
    _kernels.define(name + _SCHEMAS[name])
    op, kernel = getattr(torch.ops.gemcut, name).default, getattr(torch.ops._gemcut_kernels, name).default

    def run(*args: Any) -> Any:
        _shim.add_own_kernels()
        return kernel(*args)

    def with_autograd(*args: Any) -> Any:
        records, has_tangents = torch.is_grad_enabled(), forward_ad._is_fwd_grad_enabled()

        def below_autograd() -> Any:
            # An outer torch.func transform still needs the modes that a Function turns off.
            with torch.set_grad_enabled(records), forward_ad._set_fwd_grad_enabled(has_tangents), _BelowAutograd():
                return op(*args)

        if forward_ad._current_level < 0 and not (records and torch._C._any_requires_grad(*args)):
            with _BelowAutograd():
                return op(*args)
        with enable_single_level_autograd_function():
            return function.apply(below_autograd, *args)

    for key, implementation in [("CPU", run), ("CUDA", run), ("Autograd", with_autograd)]:
        _public.impl(name, implementation, key)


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


# `torch.library.register_autograd` fails under torch.func, and drops forward-mode tangents without a word. These
# work as a built-in op's derivative does, and having no `jvp` they refuse forward mode as torch.cdist does.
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


class CdistBackward(_SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, run: Callable[[], tuple[Tensor, Tensor]], *args: Any) -> tuple[Tensor, Tensor]:
        return run()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> None:
        raise NotImplementedError("gemcut.cdist has no second derivative")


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


_define("cdist", Cdist)
_define("cdist_backward", CdistBackward)
torch.library.register_fake("gemcut::cdist", _fake_cdist, lib=_public)
torch.library.register_fake("gemcut::cdist_backward", _fake_backward, lib=_public)
torch.library.register_vmap("gemcut::cdist", _vmap_cdist, lib=_public)
torch.library.register_vmap("gemcut::cdist_backward", _vmap_backward, lib=_public)
for _device_type in ("cpu", "cuda"):
    torch.library.register_autocast("gemcut::cdist", _device_type, torch.float32, lib=_public)
