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
        queries, points, distances, indices = ctx.saved_tensors
        mask = [int(wanted) for wanted in ctx.needs_input_grad[1:3]]
        # Each query is a batch of one row, against its own neighbours.
        sides = (queries.unsqueeze(1), points[indices])
        own, others = torch.ops.gemcut.cdist_backward(
            grads[0].unsqueeze(1), *sides, ctx.p, distances.unsqueeze(1), mask
        )
        # Unlike index_add, this adds in a fixed order on a GPU.
        for_points = torch.zeros_like(points).index_put((indices,), others, accumulate=True) if mask[1] else None
        return None, own.squeeze(1) if mask[0] else None, for_points, None, None


define("knn", "(Tensor queries, Tensor points, int k, float p=2.0) -> (Tensor, Tensor)", _fake, Knn)
for _device_type in ("cpu", "cuda"):
    torch.library.register_autocast("gemcut::knn", _device_type, torch.float32, lib=library)
