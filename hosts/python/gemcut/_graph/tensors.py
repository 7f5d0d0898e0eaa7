"""What must be true of a real tensor before Rust reads it as plain memory. Dynamo's guards do not say all of it."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor

from gemcut._graph.sizes import Placed, bytes_reached

_storage_address = torch._C._storage_address  # type: ignore[attr-defined]


def _has_storage(x: Any) -> bool:
    return type(x) in (Tensor, torch.nn.Parameter) and torch._C._has_storage(x)


def is_like(x: Any, traced: Placed) -> bool:
    """Whether it is as traced, but for its strides."""
    is_plain = _has_storage(x) and not x.is_neg() and not x._is_zerotensor()
    return is_plain and (x.shape, x.dtype, x.device) == (traced.shape, traced.dtype, traced.device)


def conformed(x: Tensor, traced: Placed) -> Tensor:
    """`x` with the strides and the dtype that were traced, which a real kernel need not give."""
    if is_like(x, traced) and x.stride() == traced.strides:
        return x
    if x.shape != traced.shape:
        raise RuntimeError(f"gemcut: a tensor was traced with the shape {traced.shape}, but has {tuple(x.shape)}")
    copy = torch.empty_strided(traced.shape, traced.strides, dtype=traced.dtype, device=traced.device)
    # Where it is expanded, one element stands for all.
    once = tuple(slice(None, 1 if stride == 0 else None) for stride in traced.strides)
    copy[once].copy_(x[once])
    return copy


def _bytes(x: Tensor) -> range:
    return range(x.data_ptr(), x.data_ptr() + bytes_reached(x.shape, x.stride(), x.dtype))


def overlap(inputs: Sequence[Any], written: Collection[int]) -> bool:
    """Whether an input that is written may share memory with another."""
    storages = [_storage_address(x) if _has_storage(x) else 0 for x in inputs]
    counts = Counter(storages)
    for position in (position for position in written if storages[position] and counts[storages[position]] > 1):
        own = _bytes(inputs[position])
        others = (_bytes(x) for at, x in enumerate(inputs) if at != position and storages[at] == storages[position])
        if any(max(own.start, other.start) < min(own.stop, other.stop) for other in others):
            return True
    return False
