"""Runs a call on the CPU in place of its device: the last resort, which is counted and can be forbidden."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from gemcut import _native
from gemcut._device import TYPE
from gemcut._device.call import Argument, Call, map_tensors, tensors_in

_warned: set[str] = set()
# PyTorch's schemas do not say that these update the running statistics.
_UNDECLARED_WRITES = {"native_batch_norm": ("running_mean", "running_var")}
_UNDECLARED_WRITES["batch_norm_update_stats"] = _UNDECLARED_WRITES["native_batch_norm"]


def is_forbidden() -> bool:
    setting = os.environ.get("GEMCUT_FALLBACK", "").strip().lower() or "warn"
    if setting not in ("warn", "error"):
        raise ValueError(f'gemcut: GEMCUT_FALLBACK must be "warn" or "error", got {setting!r}')
    return setting == "error"


def run_on_cpu(call: Call) -> Any:
    if call.op.is_view:
        raise NotImplementedError(f"gemcut: {call.name} is a view, which a copy on the CPU cannot stand for")
    device = call.device
    # By the id of each tensor on the device. Unlike `cpu()`, `copy_` does not first resolve a conjugate on the device.
    copies = {id(x): torch.empty_like(x, device="cpu").copy_(x) for x in call.tensors()}

    def to_cpu(_: Argument, value: Any) -> Any:
        if isinstance(value, torch.device | torch.Generator):
            return torch.device("cpu") if isinstance(value, torch.device) else None
        return map_tensors(lambda x: copies[id(x)], value)

    # An invalid call raises PyTorch's own error here, and is no fallback.
    with _seeded_from_device(call):
        result = call.mapped(to_cpu).run()
    _report(call)

    undeclared = [call.values.get(name) for name in _UNDECLARED_WRITES.get(call.base, ())]
    written = {id(copies[id(x)]): x for x in [*call.written(), *tensors_in(undeclared)]}
    for x in written.values():
        copy = copies[id(x)]
        (x if x.shape == copy.shape else x.resize_(copy.shape)).copy_(copy)

    def to_device(x: Tensor) -> Tensor:
        return written[id(x)] if id(x) in written else x.to(device)

    return map_tensors(to_device, result)


def _report(call: Call) -> None:
    dtypes = ", ".join(dict.fromkeys(str(x.dtype).removeprefix("torch.") for x in call.tensors()))
    problem = f"gemcut: {torch.get_device_module(TYPE).get_device_name(call.device)} cannot run {call.name}({dtypes})"
    if is_forbidden():
        raise NotImplementedError(f"{problem}, and GEMCUT_FALLBACK=error forbids running it on the CPU")
    _native.add_fallback(call.name)
    if call.name not in _warned:
        _warned.add(call.name)
        warnings.warn(f"{problem}, so it runs on the CPU. gemcut.fallbacks() counts such calls", stacklevel=4)


@contextlib.contextmanager
def _seeded_from_device(call: Call) -> Iterator[None]:
    """A random op follows the device's generator and advances it, and leaves the CPU's as it was."""
    if torch.Tag.nondeterministic_seeded not in call.op.tags:
        yield
        return
    generator = call.values.get("generator") or torch.ops._gemcut_device.default_generator(call.device.index)
    offset = generator.get_offset()
    generator.set_offset(offset + 1)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(hash((generator.initial_seed(), offset)))
        yield
