"""Masks, and reads and writes by indices."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gemcut._device.compositions.registry import aten, composes, is_within, positions, upcast

_Indices = Sequence[Tensor | None]
_COMBINE = {"prod": torch.mul, "amax": torch.maximum, "amin": torch.minimum}


@composes(aten.nonzero.default)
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


@composes(aten.index.Tensor)
def _index(self: Tensor, indices: _Indices) -> Any:
    expanded = _without_masks(self, indices)
    return NotImplemented if expanded is None else aten.index(self, expanded)


@composes(aten._index_put_impl_.default)
def _index_put(self: Tensor, indices: _Indices, values: Tensor, accumulate: bool = False, _: bool = False) -> Any:
    mask = indices[0] if len(indices) == 1 else None
    is_fill = values.dim() == 0 and values.dtype == self.dtype and not accumulate
    if is_fill and mask is not None and mask.dtype == torch.bool and mask.shape == self.shape[: mask.dim()]:
        # It needs no count, and so no wait.
        return self.masked_fill_(mask.view(mask.shape + (1,) * (self.dim() - mask.dim())), values)
    expanded = _without_masks(self, indices)
    return NotImplemented if expanded is None else aten.index_put_(self, expanded, values.clone(), accumulate)


@composes(aten.masked_select.default)
def _masked_select(self: Tensor, mask: Tensor) -> Any:
    if mask.dtype != torch.bool:
        return NotImplemented
    self, mask = torch.broadcast_tensors(*torch.atleast_1d(self, mask))
    return self[mask]


@composes(aten.masked_scatter_.default)
def _masked_scatter(self: Tensor, mask: Tensor, source: Tensor) -> Any:
    if mask.dtype != torch.bool or source.dtype != self.dtype:
        return NotImplemented
    mask = mask.expand(self.shape)
    if 0 in (self.numel(), source.numel()):
        return NotImplemented if mask.any() else self
    taken = mask.flatten().cumsum(0)
    if int(taken[-1]) > source.numel():
        return NotImplemented
    return self.copy_(torch.where(mask, source.flatten()[(taken - 1).clamp_min(0)].view(self.shape), self))


@composes(aten.repeat_interleave.Tensor)
def _repeat_interleave(repeats: Tensor, *, output_size: int | None = None) -> Any:
    if repeats.dim() != 1 or repeats.dtype not in (torch.int32, torch.int64) or not repeats.numel():
        return NotImplemented
    ends = repeats.cumsum(0)
    least, total = torch.stack([repeats.min().long(), ends[-1]]).tolist()
    if least < 0 or output_size not in (None, total):
        return NotImplemented
    return torch.searchsorted(ends, torch.arange(total, device=repeats.device), right=True).to(repeats.dtype)


@composes(aten.put_.default)
def _put(self: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Any:
    if index.dtype != torch.int64 or source.dtype != self.dtype or index.numel() != source.numel():
        return NotImplemented
    if not self.numel() and index.numel():
        return NotImplemented
    flat = self.flatten().index_put((index.flatten(),), source.flatten(), accumulate)
    return self.copy_(flat.view(self.shape))


@composes(aten.gather.default)
def _gather(self: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Any:
    """An empty index may have any shape."""
    return NotImplemented if index.numel() else self.new_empty(index.shape)


@composes(aten.scatter_add.default)
def _scatter_add(self: Tensor, dim: int, index: Tensor, src: Tensor) -> Any:
    return NotImplemented if index.numel() or src.dtype != self.dtype else self.clone()


def _folded(dim: int, index: Tensor, src: Tensor, reduce: str) -> tuple[Tensor, Tensor]:
    """Both in the order of the indices, where the last of equal ones has what all of their values combine to."""
    index, order = index.sort(dim=dim, stable=True)
    src, length = src.gather(dim, order), index.shape[dim]
    for apart in (1 << power for power in range((length - 1).bit_length())):
        later, earlier = ([x.narrow(dim, start, length - apart) for x in (index, src)] for start in (apart, 0))
        later[1].copy_(torch.where(later[0] == earlier[0], _COMBINE[reduce](later[1], earlier[1]), later[1]))
    return index, src


@composes(aten.scatter_reduce.two)
def _scatter_reduce(
    self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Any:
    if reduce not in ("sum", "mean", *_COMBINE) or src.dtype != self.dtype:
        return NotImplemented
    if not index.numel():
        return self.clone()
    table, index, src = torch.atleast_1d(upcast(self), index, upcast(src))
    # It also checks the arguments.
    counts = torch.zeros_like(table, dtype=torch.int32).scatter_add_(
        dim, index, torch.ones_like(src, dtype=torch.int32)
    )
    if reduce in _COMBINE:
        result = table.scatter(dim, *_folded(dim, index, src[tuple(map(slice, index.shape))], reduce))
        result = torch.where(counts > 0, _COMBINE[reduce](result, table), table) if include_self else result
    else:
        result = (table if include_self else table.masked_fill(counts > 0, 0)).scatter_add(dim, index, src)
    if reduce == "mean":
        result = result.div(
            (counts + include_self).clamp_min(1), rounding_mode=None if self.is_floating_point() else "floor"
        )
    return result.to(self.dtype).view(self.shape)


@composes(aten.scatter.reduce, aten.scatter.value_reduce)
def _scatter(self: Tensor, dim: int, index: Tensor, src: Any, *, reduce: str) -> Any:
    src = src if isinstance(src, Tensor) else self.new_full((), src).expand(index.shape)
    return _scatter_reduce(self, dim, index, src, {"add": "sum", "multiply": "prod"}.get(reduce, ""))


@composes(aten.index_reduce.default)
def _index_reduce(
    self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Any:
    shape = list(self.shape or [1])
    if reduce == "sum" or index.dim() > 1 or not -len(shape) <= dim < len(shape):
        return NotImplemented
    shape[dim] = index.numel()
    if list(source.shape or [1]) != shape:
        return NotImplemented
    spread = index.view(-1, *[1] * (len(shape) - 1 - dim % len(shape))).expand(shape)
    return _scatter_reduce(self, dim, spread, source, reduce, include_self=include_self)


_SUM, _MEAN, _MAX = range(3)


@composes(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def _embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = _SUM,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> Any:
    count = offsets.numel() - include_last_offset
    if (
        (weight.dim(), indices.dim(), offsets.dim()) != (2, 1, 1)
        or count < 0
        or not is_within(offsets, len(indices) + 1)
    ):
        return NotImplemented
    if (
        offsets[:1].any()
        or per_sample_weights is not None
        and (mode != _SUM or per_sample_weights.dtype != weight.dtype)
    ):
        return NotImplemented
    # What is in no bag, or is padding, goes to one more.
    owners = torch.searchsorted(offsets.contiguous(), positions(indices, 0).to(offsets.dtype), right=True) - 1
    owners = owners.masked_fill(owners < 0, count)
    bags = owners.masked_fill(indices == padding_idx, count)
    rows, out = upcast(weight.index_select(0, indices)), upcast(weight.new_zeros(count + 1, weight.shape[1]))
    sizes = bags.new_zeros(count + 1).index_add_(0, bags, torch.ones_like(bags))
    chosen = sizes.new_zeros(count + 1)
    if mode == _MAX:
        out = _index_reduce(out, 0, bags, rows, "amax", include_self=False)
        places = torch.where((rows == out[bags]) | rows.isnan(), positions(rows, 0), len(rows))
        first = _index_reduce(torch.full_like(out, len(rows), dtype=torch.int64), 0, bags, places, "amin")
        chosen = torch.cat([indices, indices.new_zeros(1)])[first]
    else:
        out.index_add_(0, bags, rows if per_sample_weights is None else rows * per_sample_weights.unsqueeze(1))
        out = out / sizes.clamp_min(1).unsqueeze(1) if mode == _MEAN else out
    return out[:count].to(weight.dtype), *(x.to(indices.dtype) for x in (owners, sizes[:count], chosen[:count]))


def _of_bags(grad: Tensor, bags: Tensor) -> Tensor:
    """An index that is in no bag has zeros."""
    return torch.nn.functional.pad(grad, (0, 0, 0, 1)).index_select(0, bags)


@composes(aten._embedding_bag_dense_backward.default)
def _embedding_bag_dense_backward(
    grad: Tensor,
    indices: Tensor,
    bags: Tensor,
    sizes: Tensor,
    chosen: Tensor,
    num_weights: int,
    scale_grad_by_freq: bool,
    mode: int,
    per_sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> Tensor:
    out = grad.new_zeros(num_weights, grad.shape[1])
    if mode == _MAX or not len(grad):
        return out.scatter_add_(0, chosen.long(), grad.masked_fill(sizes.unsqueeze(1) == 0, 0)) if len(grad) else out
    rows = _of_bags(upcast(grad) / sizes.clamp_min(1).unsqueeze(1) if mode == _MEAN else upcast(grad), bags)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.unsqueeze(1)
    sums: Tensor = aten.embedding_dense_backward(rows, indices, num_weights, padding_idx, scale_grad_by_freq)
    return sums.to(grad.dtype)


@composes(aten._embedding_bag_backward.default)
def _embedding_bag_backward(grad: Tensor, indices: Tensor, _: Tensor, *rest: Any) -> Any:
    *settings, sparse = rest[:7]
    return NotImplemented if sparse else _embedding_bag_dense_backward(grad, indices, *settings, *rest[7:])


@composes(aten._embedding_bag_per_sample_weights_backward.default)
def _per_sample_weights_backward(
    grad: Tensor, weight: Tensor, indices: Tensor, offsets: Tensor, bags: Tensor, mode: int, padding_idx: int = -1
) -> Tensor:
    if not len(grad):
        return grad.new_zeros(indices.shape)
    dots = (upcast(_of_bags(grad, bags)) * weight.index_select(0, indices)).sum(1)
    return dots.masked_fill(indices == padding_idx, 0).to(grad.dtype)


@composes(aten.embedding_dense_backward.default)
def _embedding_backward(grad: Tensor, indices: Tensor, rows: int, padding_idx: int, scale_grad_by_freq: bool) -> Any:
    if not scale_grad_by_freq:
        return NotImplemented
    counts = indices.new_zeros(rows).index_add_(0, indices.flatten(), torch.ones_like(indices).flatten())
    sums = aten.embedding_dense_backward(upcast(grad), indices, rows, padding_idx, False)
    return (sums / counts.clamp_min(1).unsqueeze(1)).to(grad.dtype)


@composes(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def _searchsorted(sequence: Tensor, values: Any, *, sorter: Tensor | None = None, **options: Any) -> Any:
    if sorter is None or sorter.shape != sequence.shape or sorter.dtype != torch.int64:
        return NotImplemented
    return torch.searchsorted(sequence.gather(-1, sorter), values, **options)


@composes(aten.fractional_max_pool2d_backward.default, aten.fractional_max_pool3d_backward.default)
def _fractional_max_pool_backward(
    grad: Tensor, self: Tensor, kernel: list[int], _: list[int], indices: Tensor
) -> Tensor:
    planes = self.new_zeros(*self.shape[: -len(kernel)], math.prod(self.shape[-len(kernel) :]))
    return planes.scatter_add_(-1, indices.flatten(-len(kernel)), grad.flatten(-len(kernel))).view(self.shape)
