"""Making, copying and comparing whole tensors."""

from typing import Any

import torch
from torch import Tensor

from gemcut._device.compositions.registry import aten, composes


@composes(aten.arange.start_out)
def _arange(start: Any, end: Any, step: Any = 1, *, out: Tensor) -> Any:
    start, end, step = (int(x) if isinstance(x, bool) else x for x in (start, end, step))
    values = torch.arange(start, end, step, dtype=out.dtype, device=out.device)
    return (out if out.numel() == len(values) else out.resize_(len(values))).copy_(values.view(out.shape))


@composes(aten.logspace.out)
def _logspace(start: Any, end: Any, steps: int, base: float = 10, *, out: Tensor) -> Any:
    if not out.is_floating_point() or steps < 0:
        return NotImplemented
    values = torch._refs.logspace(start, end, steps, base, dtype=out.dtype, device=out.device)
    return (out if out.numel() == steps else out.resize_(steps)).copy_(values.view(out.shape))


@composes(aten.linspace.out)
def _linspace(start: Any, end: Any, steps: int, *, out: Tensor) -> Any:
    """PyTorch's decomposition rounds the ends of a range of integers otherwise than its kernels do."""
    if not out.is_floating_point() or steps < 0:
        return NotImplemented
    values = torch._refs.linspace(start, end, steps, dtype=out.dtype, device=out.device)
    return (out if out.numel() == steps else out.resize_(steps)).copy_(values.view(out.shape))


@composes(aten._efficientzerotensor.default)
def _zeros(size: list[int], **options: Any) -> Tensor:
    return torch.zeros(size, **options)


@composes(aten._lazy_clone.default)
def _lazy_clone(self: Tensor) -> Tensor:
    """PyTorch would make the copy later on whichever device is current."""
    return self.clone()


@composes(aten.equal.default)
def _equal(self: Tensor, other: Tensor) -> bool:
    return self.shape == other.shape and bool(self.eq(other).all())


@composes(aten._assert_async.default, aten._assert_async.msg)
def _assert(self: Tensor, message: str = "Expected Tensor with single nonzero value, but got zero") -> None:
    if not self:
        raise RuntimeError(message)
