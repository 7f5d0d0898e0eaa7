"""Ops that sort, count or keep a running extreme."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from gemcut._device.compositions.registry import COMPOSITIONS, aten, composes, positions, upcast


def _has_line(self: Tensor, dim: int) -> bool:
    rank = max(self.dim(), 1)
    return -rank <= dim < rank and self.dtype != torch.bool and torch.atleast_1d(self).shape[dim] > 0


def _at_rank(self: Tensor, dim: int, keepdim: bool, rank_of: Any) -> tuple[Tensor, Tensor]:
    """The value and the index that come at `rank_of(sorted values)` along `dim`."""
    values, indices = torch.atleast_1d(self).sort(dim=dim, stable=True)
    rank = rank_of(values)
    values, indices = (x.gather(dim, rank) for x in (values, indices))
    return (values, indices) if keepdim and self.dim() else (values.squeeze(dim), indices.squeeze(dim))


@composes(aten.kthvalue.default)
def _kthvalue(self: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    if not _has_line(self, dim) or not 1 <= k <= torch.atleast_1d(self).shape[dim]:
        return NotImplemented
    return _at_rank(
        self, dim, keepdim, lambda values: torch.full_like(values.narrow(dim, 0, 1), k - 1, dtype=torch.int64)
    )


def _median(self: Tensor, dim: int | None = None, keepdim: bool = False, *, skips_nan: bool) -> Any:
    if dim is None:
        found = _median(self.flatten(), 0, skips_nan=skips_nan)
        return found if found is NotImplemented else found[0]

    def rank_of(values: Tensor) -> Tensor:
        # NaN sorts last.
        numbers = (values == values).sum(dim, keepdim=True)
        middle = (numbers - 1).clamp_min(0) // 2
        return middle if skips_nan else torch.where(numbers < values.shape[dim], numbers, middle)

    return _at_rank(self, dim, keepdim, rank_of) if _has_line(self, dim) else NotImplemented


for _packet in (aten.median, aten.nanmedian):
    composes(_packet.default, _packet.dim)(partial(_median, skips_nan=_packet is aten.nanmedian))


@composes(aten.mode.default)
def _mode(self: Tensor, dim: int = -1, keepdim: bool = False) -> Any:
    """The least of the commonest values, and where it last comes."""

    def rank_of(values: Tensor) -> Tensor:
        lines = values.movedim(dim, -1).contiguous()
        run = positions(lines, -1) - torch.searchsorted(lines, lines)
        return run.masked_fill(lines != lines, 0).argmax(-1, keepdim=True).movedim(-1, dim)

    return _at_rank(self, dim, keepdim, rank_of) if _has_line(self, dim) else NotImplemented


def _running_extreme(self: Tensor, values: Tensor, indices: Tensor, dim: int, *, holds: Any) -> None:
    """Each turn doubles the stretch that an element has seen. The last of a tie wins, and NaN beats any number."""
    values.copy_(self)
    length = self.shape[dim] if self.dim() else 1
    indices.copy_(positions(self, dim) if self.dim() else torch.zeros_like(indices))
    for apart in (1 << power for power in range((length - 1).bit_length())):
        later, earlier = ([x.narrow(dim, start, length - apart) for x in (values, indices)] for start in (apart, 0))
        stays = holds(later[0], earlier[0]) | (later[0] != later[0])
        for own, other in zip(later, earlier, strict=True):
            own.copy_(torch.where(stays, own, other))


COMPOSITIONS[aten._cummax_helper.default] = partial(_running_extreme, holds=torch.ge)
COMPOSITIONS[aten._cummin_helper.default] = partial(_running_extreme, holds=torch.le)


def _unique(self: Tensor, dim: int | None, sorts: bool, return_inverse: bool, return_counts: bool) -> Any:
    if dim is not None and not -self.dim() <= dim < self.dim():
        return NotImplemented
    if dim is not None and not self.numel():
        if self.shape[dim] or self.shape.count(0) > 1:
            return NotImplemented
        return self.clone(), *(self.new_empty(0, dtype=torch.int64) for _ in range(2))
    slices = self.flatten() if dim is None else self.movedim(dim, 0)
    rows, order = slices.reshape(len(slices), slices[:1].numel() or 1), positions(slices, 0).flatten()
    if sorts:
        # Each turn ranks the rows by stretches twice as long, from the ranks of their halves.
        keys = rows
        while keys.shape[1] > 1:
            ranks = _unique(keys, None, True, True, False)[1]
            ranks = torch.nn.functional.pad(ranks, (0, keys.shape[1] % 2))
            keys = ranks[:, ::2] * ranks.numel() + ranks[:, 1::2]
        order = keys[:, 0].argsort(stable=True)
        rows = rows[order]
    is_new = torch.ones_like(order, dtype=torch.bool)
    is_new[1:] = (rows[1:] != rows[:-1]).any(1)
    starts, none = is_new.nonzero()[:, 0], order.new_empty(0)
    inverse = torch.empty_like(order).scatter_(0, order, is_new.cumsum(0) - 1) if return_inverse else none
    counts = starts.diff(append=starts.new_full((1,), len(rows))) if return_counts else none.clone()
    if dim is None:
        return slices[order[starts]], inverse.view(self.shape) if return_inverse else inverse, counts
    return self.index_select(dim, order[starts]), inverse, counts


@composes(aten._unique2.default)
def _unique_values(self: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False) -> Any:
    return _unique(self, None, True, return_inverse, return_counts)


@composes(aten._unique.default)
def _unique_without_counts(self: Tensor, sorted: bool = True, return_inverse: bool = False) -> Any:
    return _unique(self, None, True, return_inverse, False)[:2]


@composes(aten.unique_dim.default)
def _unique_slices(self: Tensor, dim: int, sorted: bool = True, *_: Any, **__: Any) -> Any:
    return _unique(self, dim, True, True, True)


@composes(aten.unique_consecutive.default)
def _runs(self: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None) -> Any:
    return _unique(self, dim, False, return_inverse or dim is not None, return_counts or dim is not None)


@composes(aten.bincount.default)
def _bincount(self: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Any:
    if self.dim() != 1 or self.is_floating_point() or self.dtype == torch.bool or minlength < 0:
        return NotImplemented
    least, most = torch.stack(self.aminmax()).tolist() if self.numel() else (0, -1)
    if least < 0 or most == 2**63 - 1 or weights is not None and weights.shape != self.shape:
        return NotImplemented
    if weights is None or not self.numel():
        weights = torch.ones_like(self, dtype=torch.int64)
    elif weights.dtype != torch.float32:
        weights = weights.double()
    return weights.new_zeros(max(most + 1, minlength)).index_add_(0, self.long(), weights)


@composes(aten.histc.default)
def _histc(self: Tensor, bins: int = 100, low: float = 0, high: float = 0) -> Any:
    """Of integers too, which mixtures of experts count on an accelerator, and which the CPU does not take."""
    if low == high and self.numel():
        low, high = torch.stack(self.aminmax()).tolist()
    if bins <= 0 or not -torch.inf < low <= high < torch.inf:
        return NotImplemented
    values, margin = upcast(self.flatten()) if self.is_floating_point() else self.flatten().long(), int(low == high)
    span = high - low + 2 * margin
    if not self.is_floating_point() and span * bins >= 2**63:
        values = values.double()
    spread = (values - low + margin) * bins
    places = (spread / span if values.is_floating_point() else spread // span).long().clamp(0, bins - 1)
    is_inside = (values >= low - margin) & (values <= high + margin)
    return places.new_zeros(bins).scatter_add_(0, places, is_inside.long()).to(self.dtype)


@composes(aten.histogram.bins_tensor)
def _histogram(self: Tensor, bins: Tensor, *, weight: Tensor | None = None, density: bool = False) -> Any:
    is_like = all(x is None or x.dtype == self.dtype for x in (bins, weight))
    if not is_like or bins.dim() != 1 or len(bins) < 2 or weight is not None and weight.shape != self.shape:
        return NotImplemented
    values, weight = self.flatten(), (torch.ones_like(self) if weight is None else weight).flatten()
    places = (torch.searchsorted(bins.contiguous(), values, right=True) - 1).clamp(0, len(bins) - 2)
    counts = self.new_zeros(len(bins) - 1).index_add_(
        0, places, weight.where((values >= bins[0]) & (values <= bins[-1]), 0)
    )
    return counts / counts.sum() / bins.diff() if density else counts, bins.clone()


@composes(aten.histogram.bin_ct)
def _even_histogram(self: Tensor, bins: int = 100, *, range: list[float] | None = None, **options: Any) -> Any:
    ends = range or (torch.stack(self.aminmax()).tolist() if self.numel() else [0, 1])
    if bins <= 0 or len(ends) != 2 or not -torch.inf < ends[0] <= ends[1] < torch.inf:
        return NotImplemented
    margin = 0.5 * (ends[0] == ends[1])
    edges = torch.linspace(ends[0] - margin, ends[1] + margin, bins + 1, dtype=self.dtype, device=self.device)
    return _histogram(self, edges, **options)
