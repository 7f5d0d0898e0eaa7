"""Defines an op of `torch.ops.gemcut` around the kernel that Rust has for it.

`torch.library.register_autograd` fails under torch.func, and drops forward-mode tangents without a word. So each op's
derivative is a single-level Function, which works as a built-in op's does, and having no `jvp` refuses forward mode.
Its `forward` is given a function that runs the op, and then the op's arguments less any trailing defaults.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._C import _AutoDispatchBelowAutograd as _BelowAutograd
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from gemcut import _shim

_BACKENDS = ("CPU", "CUDA", "XPU", "PrivateUse1")
# The shim gives the second library its kernels at first use, when no other thread can be calling them.
library, _kernels = torch.library.Library("gemcut", "DEF"), torch.library.Library("_gemcut_kernels", "DEF")


class NoDerivative(_SingleLevelFunction):
    """For an op that is itself a gradient."""

    @staticmethod
    def forward(ctx: Any, run: Callable[[], Any], *args: Any) -> Any:
        return run()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        raise NotImplementedError("an op of torch.ops.gemcut has no second derivative")


def rust_kernel(name: str, schema: str) -> Callable[..., Any]:
    _kernels.define(name + schema)
    kernel = getattr(torch.ops._gemcut_kernels, name).default

    def run(*args: Any, **outputs: Tensor) -> Any:
        _shim.add_own_kernels()
        return kernel(*args, **outputs)

    return run


def cast_under_autocast(name: str, cast: Callable[..., tuple[Any, ...]]) -> None:
    """Under autocast, the op's arguments first go through `cast`."""
    op, keys = getattr(torch.ops.gemcut, name).default, [f"Autocast{backend}" for backend in _BACKENDS]
    every = functools.reduce(operator.or_, (torch._C.DispatchKeySet(getattr(torch.DispatchKey, key)) for key in keys))

    def run(*args: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(every):
            return op(*cast(*args))

    for key in keys:
        library.impl(name, run, key)


def define(
    name: str,
    schema: str,
    fake: Callable[..., Any],
    function: Any = NoDerivative,
    kernel: Callable[..., Any] | None = None,
) -> None:
    library.define(name + schema, tags=[torch.Tag.pt2_compliant_tag])
    op, run = getattr(torch.ops.gemcut, name).default, kernel or rust_kernel(name, schema)

    def with_autograd(*args: Any) -> Any:
        records, has_tangents = torch.is_grad_enabled(), forward_ad._is_fwd_grad_enabled()

        def below_autograd() -> Any:
            # An outer torch.func transform still needs the modes that a Function turns off.
            with torch.set_grad_enabled(records), forward_ad._set_fwd_grad_enabled(has_tangents), _BelowAutograd():
                return op(*args)

        if forward_ad._current_level < 0 and not (records and torch._C._any_requires_grad(*args)):
            with _BelowAutograd():
                return op(*args)
        with enable_single_level_autograd_function():
            return function.apply(below_autograd, *args)

    for key, implementation in [*((backend, run) for backend in _BACKENDS), ("Autograd", with_autograd)]:
        library.impl(name, implementation, key)
    torch.library.register_fake(op, fake, lib=library)
