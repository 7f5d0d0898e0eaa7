"""ATen ops made of Gemcut's, where PyTorch has no decomposition or a result's size depends on the data.

Each returns NotImplemented for a call that it leaves to the CPU.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._ops import OpOverload

aten = torch.ops.aten
COMPOSITIONS: dict[OpOverload, Callable[..., Any]] = {}
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Indices = Sequence[Tensor | None]


def _composes(*ops: OpOverload) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        COMPOSITIONS.update(dict.fromkeys(ops, function))
        return function

    return register


@_composes(aten.nonzero.default)
def _nonzero(self: Tensor) -> Tensor:
    return torch.nonzero_static(self, size=int(self.count_nonzero()))


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _without_masks(self: Tensor, indices: _Indices) -> list[Tensor | None] | None:
    """Each mask becomes an index for each of its dimensions. None if there is no mask, or one does not fit."""
    expanded: list[Tensor | None] = []
    for index in indices:
        if index is None or not _is_mask(index):
            expanded.append(index)
        elif index.dim() > 0 and index.shape == self.shape[len(expanded) :][: index.dim()]:
            expanded.extend(index.nonzero().unbind(1))
        else:
            return None
    return expanded if any(map(_is_mask, indices)) else None


@_composes(aten.index.Tensor)
def _index(self: Tensor, indices: _Indices) -> Any:
    expanded = _without_masks(self, indices)
    return NotImplemented if expanded is None else aten.index(self, expanded)


@_composes(aten._index_put_impl_.default)
def _index_put(self: Tensor, indices: _Indices, values: Tensor, accumulate: bool = False, _: bool = False) -> Any:
    mask = indices[0] if len(indices) == 1 else None
    is_fill = values.dim() == 0 and values.dtype == self.dtype and not accumulate
    if is_fill and mask is not None and mask.dtype == torch.bool and mask.shape == self.shape[: mask.dim()]:
        # It needs no count, and so no wait.
        return self.masked_fill_(mask.view(mask.shape + (1,) * (self.dim() - mask.dim())), values)
    expanded = _without_masks(self, indices)
    return NotImplemented if expanded is None else aten.index_put_(self, expanded, values.clone(), accumulate)


@_composes(aten.masked_select.default)
def _masked_select(self: Tensor, mask: Tensor) -> Any:
    if mask.dtype != torch.bool:
        return NotImplemented
    self, mask = torch.broadcast_tensors(*torch.atleast_1d(self, mask))
    return self[mask]


@_composes(aten.masked_scatter_.default)
def _masked_scatter(self: Tensor, mask: Tensor, source: Tensor) -> Any:
    if mask.dtype != torch.bool or source.dtype != self.dtype or 0 in (self.numel(), source.numel()):
        return NotImplemented
    mask = mask.expand(self.shape)
    taken = mask.flatten().cumsum(0)
    if int(taken[-1]) > source.numel():
        return NotImplemented
    return self.copy_(torch.where(mask, source.flatten()[(taken - 1).clamp_min(0)].view(self.shape), self))


@_composes(aten.repeat_interleave.Tensor)
def _repeat_interleave(repeats: Tensor, *, output_size: int | None = None) -> Any:
    if repeats.dim() != 1 or repeats.dtype not in (torch.int32, torch.int64) or not repeats.numel():
        return NotImplemented
    ends = repeats.cumsum(0)
    least, total = torch.stack([repeats.min().long(), ends[-1]]).tolist()
    if least < 0 or output_size not in (None, total):
        return NotImplemented
    return torch.searchsorted(ends, torch.arange(total, device=repeats.device), right=True).to(repeats.dtype)


@_composes(aten.histc.default)
def _histc(self: Tensor, bins: int = 100, low: int = 0, high: int = 0) -> Any:
    """Of integers, which mixtures of experts count on an accelerator, and which the CPU does not take."""
    if self.is_floating_point() or bins <= 0 or not isinstance(low + high, int) or low > high:
        return NotImplemented
    if low == high and self.numel():
        low, high = int(self.min()), int(self.max())
    if low == high:
        low, high = low - 1, high + 1
    values = self.flatten().long()
    places = ((values - low) * bins // (high - low)).clamp(0, bins - 1)
    return self.new_zeros(bins).scatter_add_(0, places, ((values >= low) & (values <= high)).to(self.dtype))


@_composes(aten.linspace.out)
def _linspace(start: Any, end: Any, steps: int, *, out: Tensor) -> Any:
    """PyTorch's decomposition rounds the ends of a range of integers otherwise than its kernels do."""
    if not out.is_floating_point() or steps < 0:
        return NotImplemented
    values = torch._refs.linspace(start, end, steps, dtype=out.dtype, device=out.device)
    return (out if out.numel() == steps else out.resize_(steps)).copy_(values.view(out.shape))


@_composes(aten._lazy_clone.default)
def _lazy_clone(self: Tensor) -> Tensor:
    """PyTorch would make the copy later on whichever device is current."""
    return self.clone()


@_composes(aten.equal.default)
def _equal(self: Tensor, other: Tensor) -> bool:
    return self.shape == other.shape and bool(self.eq(other).all())


@_composes(aten._assert_async.default, aten._assert_async.msg)
def _assert(self: Tensor, message: str = "Expected Tensor with single nonzero value, but got zero") -> None:
    if not self:
        raise RuntimeError(message)


@_composes(aten.normal.Tensor_float, aten.normal.float_Tensor, aten.normal.Tensor_Tensor)
def _normal(mean: Any, std: Any = 1.0, *, generator: torch.Generator | None = None) -> Any:
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    if not all(x.is_floating_point() for x in tensors) or not torch.as_tensor(std >= 0).all():
        return NotImplemented
    result = tensors[0].new_empty(torch.broadcast_shapes(*(x.shape for x in tensors)))
    return result.normal_(generator=generator).mul_(std).add_(mean)


@_composes(aten._amp_foreach_non_finite_check_and_unscale_.default)
def _unscale(gradients: list[Tensor], found_inf: Tensor, inv_scale: Tensor) -> None:
    for gradient in gradients:
        found_inf.masked_fill_(gradient.isfinite().all().logical_not(), 1)
        gradient.mul_(inv_scale.view(()))


@_composes(aten._amp_update_scale_.default)
def _update_scale(
    scale: Tensor, streak: Tensor, found_inf: Tensor, growth: float, backoff: float, interval: int
) -> Any:
    overflowed = found_inf.view(()) != 0
    is_due = streak + 1 == interval
    grown = scale * growth
    scale.copy_(torch.where(overflowed, scale * backoff, torch.where(is_due & grown.isfinite(), grown, scale)))
    streak.add_(1).masked_fill_(overflowed | is_due, 0)
    return scale
