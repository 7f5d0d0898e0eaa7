"""`torch.ops.gemcut.knn`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import _SingleLevelFunction

from gemcut._torch_ops.definition import cast_under_autocast, define, rust_kernel

METRICS = ("minkowski", "cosine", "inner_product", "euclidean")
HALVES = (torch.float16, torch.bfloat16)
_kernel = rust_kernel("knn", "(Tensor queries, Tensor points, int k, float p, int metric) -> (Tensor, Tensor)")


def _number(metric: str) -> int:
    if (name := metric.strip().lower()) not in METRICS:
        raise ValueError(f"`metric` must be one of {', '.join(METRICS)}, got {metric!r}")
    return METRICS.index(name)


def _run(queries: Tensor, points: Tensor, k: int, p: float = 2.0, metric: str = METRICS[0]) -> Any:
    return _kernel(queries, points, k, p, _number(metric))


def _fake(queries: Tensor, points: Tensor, k: int, p: float = 2.0, metric: str = METRICS[0]) -> tuple[Tensor, Tensor]:
    _number(metric)
    torch._check(queries.dim() >= 1 and points.dim() >= 2, lambda: "`queries` and `points` have too few dimensions")
    torch._check(queries.shape[-1] == points.shape[-1], lambda: "`points` must have as many features as `queries`")
    shape = (*torch.broadcast_shapes(queries.shape[:-2], points.shape[:-2]), *queries.shape[-2:-1], k)
    return queries.new_empty(shape), queries.new_empty(shape, dtype=torch.int64)


class Knn(_SingleLevelFunction):
    @staticmethod
    def forward(
        ctx: Any,
        run: Callable[[], Any],
        queries: Tensor,
        points: Tensor,
        k: int,
        p: float = 2.0,
        metric: str = METRICS[0],
    ) -> Any:
        (distances, indices), ctx.measure = run(), (p, METRICS[_number(metric)])
        ctx.save_for_backward(queries, points, distances, indices)
        ctx.mark_non_differentiable(indices)
        return distances, indices

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        mask = [int(wanted) for wanted in ctx.needs_input_grad[1:3]]
        sides = torch.ops.gemcut._knn_backward(grads[0], *ctx.saved_tensors, *ctx.measure, mask)
        return None, *(side if wanted else None for side, wanted in zip(sides, mask, strict=True)), None, None, None


def _fake_backward(grad: Tensor, queries: Tensor, points: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    return tuple(
        x.new_empty(x.shape if wanted else (0,)) for x, wanted in zip((queries, points), rest[-1], strict=True)
    )


def _normalise(rows: Tensor) -> Tensor:
    """In place, and gives the lengths. A zero row stays zero, with an infinite length and so no gradient."""
    length = rows.new_ones(())
    # The largest magnitude goes first, so that no square leaves the dtype's range.
    for order in (torch.inf, 2) if rows.shape[-1] else ():
        norm = torch.linalg.vector_norm(rows, order, -1, keepdim=True)
        rows /= norm.masked_fill_(norm == 0, torch.inf)
        length = length * norm
    return length


def _product_gradients(
    grad: Tensor, own: Tensor, others: Tensor, metric: str, mask: list[int]
) -> tuple[Tensor, Tensor]:
    """For each query, and if they are wanted for its neighbours. Those are large, so it overwrites `others`."""
    dtype = torch.promote_types(own.dtype, torch.float32)
    grad, own, others = grad.unsqueeze(-1).to(dtype), own.to(dtype, copy=True), others.to(dtype)
    if metric == "inner_product":
        return grad.mT @ others, torch.mul(grad, own, out=others) if mask[1] else others
    own_length, other_lengths = _normalise(own), _normalise(others)
    cosine = others @ own.mT
    for_own = ((grad * cosine).sum(-2, keepdim=True) * own - grad.mT @ others) / own_length
    return for_own, others.mul_(cosine).sub_(own).mul_(grad).div_(other_lengths) if mask[1] else others


def _backward(
    grad: Tensor,
    queries: Tensor,
    points: Tensor,
    distances: Tensor,
    indices: Tensor,
    p: float,
    metric: str,
    mask: list[int],
) -> tuple[Tensor, Tensor]:
    """One op, since DTensor would apply the indices to each shard of the points as if it were the whole."""
    inner = [1] * (points.dim() - 3 + min(queries.dim(), 2))
    batches = [
        torch.arange(size, device=points.device).view(size, *inner[dim:]) for dim, size in enumerate(points.shape[:-2])
    ]
    # Each query is a batch of one row, against its own neighbours.
    sides = (queries.unsqueeze(-2), points[(*batches, indices)].to(queries.dtype))
    if metric in ("minkowski", "euclidean"):
        own, others = torch.ops.gemcut.cdist_backward(grad.unsqueeze(-2), *sides, p, distances.unsqueeze(-2), mask)
    else:
        own, others = _product_gradients(grad, *sides, metric, mask)
    for_queries, for_points = queries.new_empty(0), points.new_empty(0)
    if mask[0]:
        for_queries = own.sum_to_size(sides[0].shape).squeeze(-2).to(queries.dtype).contiguous()
    if mask[1]:
        # Unlike index_add, this adds in a fixed order on a GPU.
        for_points = others.new_zeros(points.shape).index_put_((*batches, indices), others, accumulate=True)
    return for_queries, for_points.to(points.dtype)


define(
    "_knn_backward",
    "(Tensor grad, Tensor queries, Tensor points, Tensor distances, Tensor indices, float p, str metric, int[] mask)"
    " -> (Tensor, Tensor)",
    _fake_backward,
    kernel=_backward,
)
_SCHEMA = '(Tensor queries, Tensor points, int k, float p=2.0, str metric="minkowski") -> (Tensor, Tensor)'
define("knn", _SCHEMA, _fake, Knn, _run)
cast_under_autocast("knn", lambda queries, *rest: (queries.float() if queries.dtype in HALVES else queries, *rest))
