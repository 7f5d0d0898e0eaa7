"""Several processes, through torch.distributed. Importing this gives DTensor its rules for `cdist` and `knn`."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from gemcut._torch_ops import sharding

__all__ = ["knn"]

sharding.register()


class _SumGradient(torch.autograd.Function):
    """For a tensor that every rank has, and uses for its own share of the work."""

    @staticmethod
    def forward(ctx: Any, shared: Tensor, group: dist.ProcessGroup | None) -> Tensor:
        ctx.group = group
        return shared.view_as(shared)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        total = grads[0].clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total, group=ctx.group)
        return total, None


def knn(
    queries: Tensor, points: Tensor, k: int, p: float = 2.0, *, group: dist.ProcessGroup | None = None
) -> tuple[Tensor, Tensor]:
    """The distances and indices of each query's `k` nearest among the `points` of every rank.

    Each rank passes the same queries and its own points, which may be none, and gets the same answer. An index counts
    through the ranks' points in order. Only `k` candidates a query leave each rank. For gradients, every rank
    backpropagates the same loss.
    """
    counts = _point_counts(queries, points, k, group)
    found = torch.ops.gemcut.knn(_SumGradient.apply(queries, group), points, min(k, len(points)), p)
    start, widths = sum(counts[: dist.get_rank(group)]), [min(k, count) for count in counts]
    distances, indices = _join(found[0], widths, group), _join(found[1] + start, widths, group)
    # The candidates are in rank order, so a stable sort gives a tie to the lower index.
    nearest = distances.detach().argsort(dim=1, stable=True)[:, :k]
    return distances.gather(1, nearest), indices.gather(1, nearest)


def _point_counts(queries: Tensor, points: Tensor, k: int, group: dist.ProcessGroup | None) -> list[int]:
    """Every rank raises if one must, since the others would wait for it for ever."""
    is_sound = (
        queries.dim() == points.dim() == 2
        and queries.shape[1] == points.shape[1]
        and (queries.dtype, queries.device) == (points.dtype, points.device)
    )
    kind = [*queries.shape, k, torch.finfo(queries.dtype).bits] if is_sound and queries.is_floating_point() else None
    own = torch.tensor([len(points), *kind] if kind else [-1] * 5, device=queries.device)
    rows = [row.tolist() for row in _gather(own, group)]
    for rank, (count, *theirs) in enumerate(rows):
        if count < 0:
            raise ValueError(f"on rank {rank}, `queries` and `points` are not float matrices of one width and kind")
        if theirs != rows[0][1:]:
            raise ValueError(f"rank {rank} has other `queries` or another `k` than rank 0")
    counts = [row[0] for row in rows]
    if not 0 <= k <= sum(counts):
        raise ValueError(f"`k` must be from 0 to the {sum(counts)} points, got {k}")
    return counts


def _gather(own: Tensor, group: dist.ProcessGroup | None) -> list[Tensor]:
    parts = [torch.empty_like(own) for _ in range(dist.get_world_size(group))]
    dist.all_gather(parts, own, group=group)
    return parts


def _join(own: Tensor, widths: list[int], group: dist.ProcessGroup | None) -> Tensor:
    """Every rank's columns side by side, where gradients reach this rank's."""
    padded = torch.nn.functional.pad(own.detach(), (0, max(widths) - own.shape[1])).contiguous()
    parts = [part[:, :width] for part, width in zip(_gather(padded, group), widths, strict=True)]
    parts[dist.get_rank(group)] = own
    return torch.cat(parts, dim=1)
