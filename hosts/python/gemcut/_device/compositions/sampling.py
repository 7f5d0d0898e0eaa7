"""`grid_sample` and fractional max pooling, whose windows come from data."""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gemcut._device.compositions.registry import aten, composes, gradients, upcast

_LINEAR, _NEAREST, _CUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)


def _padded(x: Tensor, size: int, padding: int, align_corners: bool) -> Tensor:
    if padding == _REFLECTION:
        low, span = (0, size - 1) if align_corners else (-0.5, size)
        folded = torch.where(x < low, low - x, x - low) % (2 * span) if span else x * 0
        x = torch.where(folded < span, folded, 2 * span - folded) + low
    # An edge has no gradient.
    return x if padding == _ZEROS else x.where(x > 0, 0).where(~(x >= size - 1), size - 1)


def _taps(x: Tensor, size: int, mode: int, padding: int, align_corners: bool) -> Iterator[tuple[Tensor, Tensor]]:
    """The places along one axis that the coordinates `x` read, with their weights."""
    x = (x + 1) / 2 * (size - 1) if align_corners else ((x + 1) * size - 1) / 2
    x = x if mode == _CUBIC else _padded(x, size, padding, align_corners)
    whole = x.detach().round() if mode == _NEAREST else x.detach().floor()
    fraction = x - whole
    if mode == _CUBIC:
        for tap, apart in zip(range(-1, 3), (1 + fraction, fraction, 1 - fraction, 2 - fraction), strict=True):
            near, far = (1.25 * apart - 2.25) * apart * apart + 1, -0.75 * (apart - 1) * (apart - 2) ** 2
            yield _padded(whole + tap, size, padding, align_corners), near if tap in (0, 1) else far
    else:
        yield from [(whole, torch.ones_like(x))] if mode == _NEAREST else [(whole, 1 - fraction), (whole + 1, fraction)]


def _sample(input: Tensor, grid: Tensor, *, settings: tuple[int, int, bool]) -> Tensor:
    sizes, planes = input.shape[2:], input.flatten(2)
    axes = [list(_taps(x.flatten(1), size, *settings)) for x, size in zip(grid.unbind(-1)[::-1], sizes, strict=True)]
    total = input.new_zeros(*input.shape[:2], math.prod(grid.shape[1:-1]))
    for corner in itertools.product(*axes):
        place, weight, is_inside = (
            total.new_zeros((), dtype=torch.int64),
            total.new_ones(()),
            total.new_ones((), dtype=torch.bool),
        )
        for (x, own), size in zip(corner, sizes, strict=True):
            place, weight, is_inside = (
                place * size + x.long().clamp(0, size - 1),
                weight * own,
                is_inside & (x >= 0) & (x < size),
            )
        values = planes.gather(2, place.unsqueeze(1).expand(total.shape)).where(is_inside.unsqueeze(1), 0)
        total = total + values * weight.where(is_inside, 0).unsqueeze(1)
    return total.view(*input.shape[:2], *grid.shape[1:-1])


def _can_sample(input: Tensor, grid: Tensor, mode: int, padding: int) -> bool:
    fits = input.dim() == grid.dim() == grid.shape[-1] + 2 and len(input) == len(grid) and 0 not in input.shape[2:]
    is_known = mode in range(3 if input.dim() == 4 else 2) and padding in range(3)
    return fits and is_known and input.is_floating_point() and grid.dtype == input.dtype


@composes(aten.grid_sampler_2d.default, aten.grid_sampler_3d.default)
def _grid_sample(input: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Any:
    if not _can_sample(input, grid, mode, padding):
        return NotImplemented
    return _sample(upcast(input), upcast(grid), settings=(mode, padding, align_corners)).to(input.dtype)


@composes(aten.grid_sampler_2d_backward.default, aten.grid_sampler_3d_backward.default)
def _grid_sample_backward(
    grad: Tensor, input: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool, mask: list[bool]
) -> Any:
    if not _can_sample(input, grid, mode, padding):
        return NotImplemented
    for_input, for_grid = gradients(partial(_sample, settings=(mode, padding, align_corners)), grad, input, grid)
    return for_input if mask[0] else None, for_grid


@composes(aten.fractional_max_pool2d.default, aten.fractional_max_pool3d.default)
def _fractional_max_pool(self: Tensor, kernel: list[int], output_size: list[int], samples: Tensor) -> Any:
    rank = len(kernel)
    is_shaped = self.dim() - rank in (1, 2) and len(output_size) == rank and self.is_floating_point()
    sizes, planes = self.shape[-rank:], math.prod(self.shape[:-rank])
    if not is_shaped or samples.shape[1:] != (self.shape[-rank - 1], rank) or samples.numel() < planes * rank:
        return NotImplemented
    if any(
        not 1 <= own <= size + 1 - side or side < 1 for own, size, side in zip(output_size, sizes, kernel, strict=True)
    ):
        return NotImplemented
    # Each window's places at once, so that one pooling takes them all.
    drawn = samples.reshape(-1, rank)[:planes].flip(1) if rank == 2 else samples.reshape(-1, rank)[:planes]
    places = self.new_zeros(planes, dtype=torch.int64)
    for dim, (size, side, count) in enumerate(zip(sizes, kernel, output_size, strict=True)):
        step, sample = (size - side) / max(count - 1, 1), drawn[:, dim : dim + 1]
        starts = ((torch.arange(count, device=self.device).to(self.dtype) + sample) * step).long() - (
            sample * step
        ).long()
        starts[:, -1] = size - side
        taps = (starts.unsqueeze(2) + torch.arange(side, device=self.device)).view(planes, *[1] * dim, count * side)
        places = places.unsqueeze(-1) * size + taps
    windows = self.reshape(planes, math.prod(sizes)).gather(1, places.flatten(1)).view(places.shape)
    values, chosen = (aten.max_pool2d_with_indices if rank == 2 else aten.max_pool3d_with_indices)(
        windows.unsqueeze(1), kernel
    )
    shape = (*self.shape[:-rank], *output_size)
    return values.view(shape), places.flatten(1).gather(1, chosen.flatten(1)).view(shape)
