"""Runs a call on the CPU in place of its device: the last resort, which is counted and can be forbidden."""

import os
import warnings
from typing import Any

import torch
from torch import Tensor

from gemcut import _fork, _native
from gemcut._device import TYPE
from gemcut._device.call import Argument, Call, map_tensors, tensors_in

_warned: set[str] = set()
_random_lock = _fork.safe_lock()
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
    if torch.Tag.nondeterministic_seeded in call.op.tags:
        generator = call.values.get("generator") or torch.ops._gemcut_device.default_generator(device.index)
        result = _run_seeded(call.mapped(to_cpu), generator)
    else:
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


def _run_seeded(call: Call, generator: torch.Generator) -> Any:
    """A random op follows the device's generator and advances it, and leaves the CPU's as it was."""
    with _random_lock:
        offset = generator.get_offset()
        generator.set_offset(offset + 1)
        seed = hash((generator.initial_seed(), offset))
        if any(argument.name == "generator" for argument in call.op._schema.arguments):
            return Call(call.op, call.values | {"generator": torch.Generator().manual_seed(seed)}).run()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return call.run()
