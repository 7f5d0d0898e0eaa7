"""The table of compositions, and what they share."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._ops import OpOverload

aten = torch.ops.aten
COMPOSITIONS: dict[OpOverload, Callable[..., Any]] = {}
_Function = TypeVar("_Function", bound=Callable[..., Any])


def composes(*ops: OpOverload) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        COMPOSITIONS.update(dict.fromkeys(ops, function))
        return function

    return register


def upcast(x: Tensor) -> Tensor:
    """Half types compute in f32, and round once."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def positions(x: Tensor, dim: int) -> Tensor:
    """Each element's index along `dim`, in a shape that broadcasts to `x`'s."""
    return torch.arange(x.shape[dim], device=x.device).view(-1, *[1] * (x.dim() - 1 - dim % x.dim()))


def is_within(indices: Tensor, end: int) -> bool:
    return bool(((indices >= 0) & (indices < end)).all())


def gradients(function: Callable[..., Tensor], grad: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    """A backward op, from its forward composition. A kernel runs with autograd turned off, so this turns it on."""
    excluded = torch._C._dispatch_tls_local_exclude_set()
    for key in ("AutogradFunctionality", "AutogradOther", "AutogradNestedTensor", "ADInplaceOrView"):
        excluded = excluded.remove(getattr(torch.DispatchKey, key))
    with torch._C._ForceDispatchKeyGuard(torch._C._dispatch_tls_local_include_set(), excluded), torch.enable_grad():
        leaves = [upcast(x).detach().requires_grad_() for x in inputs]
        found = torch.autograd.grad(function(*leaves), leaves, upcast(grad).detach(), materialize_grads=True)
    return tuple(own.to(x.dtype) for own, x in zip(found, inputs, strict=True))
