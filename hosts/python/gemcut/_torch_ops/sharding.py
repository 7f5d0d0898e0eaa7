"""DTensor's rules for distances. Each lists the ways to split a call, as its outputs' and its arguments' placements."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.distributed.tensor._op_schema import RuntimeSchemaInfo
from torch.distributed.tensor.experimental import register_sharding

_Ways = list[tuple[list[Placement], list[Placement | None]]]


class _Split(NamedTuple):
    distances: Placement
    x1: Placement
    x2: Placement


def _splits(x1: Any, x2: Any) -> Iterator[_Split]:
    """Not at all, by the rows of either side, or by a batch dimension. A distance needs all of its features."""
    rank = max(x1.ndim, x2.ndim)
    yield _Split(Replicate(), Replicate(), Replicate())
    yield _Split(Shard(rank - 2), Shard(x1.ndim - 2), Replicate())
    yield _Split(Shard(rank - 1), Replicate(), Shard(x2.ndim - 2))
    for dim in range(rank - 2):
        own = [(dim - rank + x.ndim, x.shape) for x in (x1, x2)]
        sides = [Shard(at) if at >= 0 and shape[at] != 1 else Replicate() for at, shape in own]
        if any(side.is_shard() for side in sides):
            yield _Split(Shard(dim), *sides)


def _forward(x1: Any, x2: Any, *numbers: Any) -> _Ways:
    return [([split.distances], [split.x1, split.x2, *[None] * len(numbers)]) for split in _splits(x1, x2)]


def _backward(grad: Any, x1: Any, x2: Any, p: float, distances: Any, mask: list[int]) -> _Ways:
    def gradient(split: _Split, side: Placement, wanted: int) -> Placement:
        # A side that is replicated gets a share of its gradient from each rank.
        return Replicate() if not wanted else Partial() if side != split.distances and side.is_replicate() else side

    return [
        (
            [gradient(split, split.x1, mask[0]), gradient(split, split.x2, mask[1])],
            [split.distances, split.x1, split.x2, None, split.distances, None],
        )
        for split in _splits(x1, x2)
    ]


def _aten_backward(grad: Any, x1: Any, x2: Any, p: float, distances: Any) -> _Ways:
    """It gives the gradient of `x1` alone, with the distances' batch dimensions."""
    by_columns = Shard(distances.ndim - 1)
    return [
        (
            [Partial() if split.distances == by_columns else split.distances],
            [split.distances, split.x1, split.x2, None, split.distances],
        )
        for split in _splits(x1, x2)
    ]


def _query_placements(queries: Any, points: Any) -> list[Placement]:
    """Their first dimension can be split if all of it shares the points."""
    return [Replicate(), Shard(0)] if queries.ndim > points.ndim or queries.ndim == points.ndim == 2 else [Replicate()]


def _knn(queries: Any, points: Any, *rest: Any) -> _Ways:
    return [([rows, rows], [rows, Replicate(), *[None] * len(rest)]) for rows in _query_placements(queries, points)]


def _knn_backward(*args: Any) -> _Ways:
    replicated, (wants_queries, wants_points) = Replicate(), args[-1]
    return [
        (
            [rows if wants_queries else replicated, total if wants_points else replicated],
            [rows, rows, replicated, rows, rows, None, None, None],
        )
        for rows, total in zip(_query_placements(*args[1:3]), (replicated, Partial()), strict=False)
    ]


def register() -> None:
    aten, ours, propagator = torch.ops.aten, torch.ops.gemcut, DTensor._op_dispatcher.sharding_propagator
    rules: dict[Any, Callable[..., _Ways]] = {
        ours.cdist.default: _forward,
        ours.cdist_backward.default: _backward,
        ours.knn.default: _knn,
        ours._knn_backward.default: _knn_backward,
        aten._cdist_forward.default: _forward,
        aten._euclidean_dist.default: _forward,
        aten._cdist_backward.default: _aten_backward,
    }
    for op, rule in rules.items():
        register_sharding(op)(rule)
        # By default a cached choice ignores a list such as the mask.
        propagator.op_to_schema_info[op] = RuntimeSchemaInfo(static_argnum=2, needs_pytree=True)
