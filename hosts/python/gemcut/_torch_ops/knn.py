"""`torch.ops.gemcut.knn`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import _SingleLevelFunction

from gemcut._torch_ops.definition import define, library


def _fake(queries: Tensor, points: Tensor, k: int, p: float = 2.0) -> tuple[Tensor, Tensor]:
    torch._check(
        queries.dim() == points.dim() == 2, lambda: "`queries` and `points` must have the shape [rows, features]"
    )
    torch._check(queries.shape[1] == points.shape[1], lambda: "`points` must have as many features as `queries`")
    return queries.new_empty(queries.shape[0], k), queries.new_empty(queries.shape[0], k, dtype=torch.int64)


class Knn(_SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, run: Callable[[], Any], queries: Tensor, points: Tensor, k: int, p: float = 2.0) -> Any:
        (distances, indices), ctx.p = run(), p
        ctx.save_for_backward(queries, points, distances, indices)
        ctx.mark_non_differentiable(indices)
        return distances, indices

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        mask = [int(wanted) for wanted in ctx.needs_input_grad[1:3]]
        sides = torch.ops.gemcut._knn_backward(grads[0], *ctx.saved_tensors, ctx.p, mask)
        return None, *(side if wanted else None for side, wanted in zip(sides, mask, strict=True)), None, None


def _fake_backward(grad: Tensor, queries: Tensor, points: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    return tuple(
        x.new_empty(x.shape if wanted else (0,)) for x, wanted in zip((queries, points), rest[-1], strict=True)
    )


def _backward(
    grad: Tensor, queries: Tensor, points: Tensor, distances: Tensor, indices: Tensor, p: float, mask: list[int]
) -> tuple[Tensor, Tensor]:
    """One op, since DTensor would apply the indices to each shard of the points as if it were the whole."""
    # Each query is a batch of one row, against its own neighbours.
    sides = (queries.unsqueeze(1), points[indices])
    own, others = torch.ops.gemcut.cdist_backward(grad.unsqueeze(1), *sides, p, distances.unsqueeze(1), mask)
    # Unlike index_add, this adds in a fixed order on a GPU.
    for_points = points.new_zeros(points.shape).index_put_((indices,), others, accumulate=True) if mask[1] else others
    return own.squeeze(1) if mask[0] else own, for_points


define(
    "_knn_backward",
    "(Tensor grad, Tensor queries, Tensor points, Tensor distances, Tensor indices, float p, int[] mask)"
    " -> (Tensor, Tensor)",
    _fake_backward,
    kernel=_backward,
)
define("knn", "(Tensor queries, Tensor points, int k, float p=2.0) -> (Tensor, Tensor)", _fake, Knn)
for _device_type in ("cpu", "cuda"):
    torch.library.register_autocast("gemcut::knn", _device_type, torch.float32, lib=library)
