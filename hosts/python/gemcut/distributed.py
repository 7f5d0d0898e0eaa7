"""Several processes, through torch.distributed. Importing this gives DTensor its rules for `cdist` and `knn`."""

import numbers
import struct
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from gemcut._torch_ops import sharding
from gemcut._torch_ops.knn import HALVES, METRICS

__all__ = ["knn"]

_DTYPES = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
# What each number from `_describe` stands for.
_SHARED = (*["`queries`"] * 3, "`queries.requires_grad`", "`k`", "`p`", "`metric`")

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
    queries: Tensor,
    points: Tensor,
    k: int,
    p: float = 2.0,
    metric: str = "minkowski",
    *,
    group: dist.ProcessGroup | None = None,
) -> tuple[Tensor, Tensor]:
    """The distances and indices of each query's `k` nearest among the `points` of every rank.

    Each rank passes the same queries and its own points, which may be none, and gets the same answer. An index counts
    through the ranks' points in order. Only `k` candidates a query leave each rank. For gradients, every rank
    backpropagates the same loss.
    """
    metric = str(metric).strip().lower()
    counts = _point_counts(_describe(queries, points, k, p, metric), points, k, group)
    shared = _SumGradient.apply(queries, group)  # type: ignore[no-untyped-call]
    found = torch.ops.gemcut.knn(shared, points, min(k, len(points)), p, metric)
    start, widths = sum(counts[: dist.get_rank(group)]), [min(k, count) for count in counts]
    distances, indices = _join(found[0], widths, group), _join(found[1] + start, widths, group)
    # The candidates are in rank order, so of equal distances a stable sort takes the lower index.
    scores = -distances.detach() if metric == "inner_product" else distances.detach()
    nearest = scores.argsort(dim=-1, stable=True)[..., :k]
    return distances.gather(-1, nearest), indices.gather(-1, nearest)


def _describe(queries: Tensor, points: Tensor, k: int, p: float, metric: str) -> list[int] | None:
    """What every rank must agree on, if this rank's arguments are sound."""
    if not (
        queries.dim() >= 1
        and points.dim() == 2
        and (queries.shape[-1], queries.device) == (points.shape[1], points.device)
        and (queries.dtype == points.dtype or queries.dtype == torch.float32 and points.dtype in HALVES)
        and queries.dtype in _DTYPES
        and isinstance(k, numbers.Integral)
        and abs(k) < 2**63
        and isinstance(p, numbers.Real)
        and p >= 0
        and metric in METRICS[: None if p == 2 else 1]
    ):
        return None
    checksum = queries.detach().clone(memory_format=torch.contiguous_format).flatten().view(torch.uint8).sum()
    wants_gradient = queries.requires_grad and torch.is_grad_enabled()
    p_bits = struct.unpack("q", struct.pack("d", p))[0]
    described = [hash(tuple(queries.shape)), _DTYPES.index(queries.dtype), int(checksum), wants_gradient]
    return [*described, k, p_bits, METRICS.index(metric)]


def _point_counts(call: list[int] | None, points: Tensor, k: int, group: dist.ProcessGroup | None) -> list[int]:
    """Every rank raises if one must, since the others would wait for it for ever."""
    if dist.get_rank(group) < 0:
        raise ValueError("this process is not in `group`")
    own = [len(points), *call] if call else [-1] * (1 + len(_SHARED))
    rows = [row.tolist() for row in _gather(torch.tensor(own, dtype=torch.int64, device=points.device), group)]
    for rank, (count, *theirs) in enumerate(rows):
        if count < 0:
            rule = (
                "float queries and a matrix of points that suit each other, an integer `k`, and a known `p` or `metric`"
            )
            raise ValueError(f"on rank {rank}, the arguments are not {rule}")
        for name, value, first in zip(_SHARED, theirs, rows[0][1:], strict=True):
            if value != first:
                raise ValueError(f"ranks 0 and {rank} differ in {name}")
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
    padded = torch.nn.functional.pad(own.detach(), (0, max(widths) - own.shape[-1])).contiguous()
    parts = [part[..., :width] for part, width in zip(_gather(padded, group), widths, strict=True)]
    parts[dist.get_rank(group)] = own
    return torch.cat(parts, dim=-1)
