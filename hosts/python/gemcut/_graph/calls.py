"""Describes a step for Rust, as `shim/describe.h` does an eager call, or says why it is PyTorch's."""

import functools
from typing import Any

import torch
from torch._ops import OpOverload

from gemcut import _native
from gemcut._graph.sizes import Placed
from gemcut._graph.trace import DTYPES, aten

_NUMBERS = {dtype: number for number, dtype in enumerate(DTYPES)}
_MEMORY_FORMATS = (torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d)
_ATTENTION = ("flash_attention", "flash_attention_for_cpu", "cudnn_attention", "efficient_attention")
_ATTENTION_NAMES = {f"aten::_scaled_dot_product_{name}" for name in _ATTENTION}
_overloads = functools.cache(_native.graph_overloads)


class Declined(Exception):
    """Why a step is left to PyTorch."""


def add(graph: _native.Graph, device: torch.device, step: tuple[Any, Any, Any], outputs: list[Any]) -> None:
    """`outputs` has a `None` for each result that nothing uses."""
    target, args, kwargs = step
    if not isinstance(target, OpOverload):
        raise Declined("it is not an op")
    values = dict(zip(_arguments(target), args, strict=False)) | kwargs
    target, values, outputs = _as_eager(target, values, outputs)
    entry = _overloads().get(target.name().replace("gemcut::", "_gemcut_kernels::"))
    if entry is None:
        raise Declined("Gemcut has no such op")
    call = _Call(device)
    described = [call.describe(name, values.get(name, default)) for name, default in _arguments(target).items()]
    results = [None if output is None else call.tensor(output) for output in outputs]
    if reason := graph.call(entry, described, call.items or [], call.text, call.memory_format, results):
        raise Declined(reason)


@functools.cache
def _arguments(op: OpOverload) -> dict[str, Any]:
    return {argument.name: argument.default_value for argument in op._schema.arguments}


def _as_eager(op: OpOverload, values: dict[str, Any], outputs: list[Any]) -> tuple[OpOverload, dict[str, Any], Any]:
    """Tracing records some calls by overloads that eager ones never reach."""
    if op is aten.copy.default:
        return aten.copy_.default, values, outputs
    if op is aten.lift_fresh_copy.default:
        return aten.clone.default, values, outputs
    if op is aten._native_batch_norm_legit_functional.default or op is aten._native_batch_norm_legit.no_stats:
        return aten.native_batch_norm.default, values, outputs
    if op is aten._native_batch_norm_legit_no_training.default:
        return aten.native_batch_norm.default, values | {"training": False}, outputs
    # A backward pass would need the statistics of PyTorch's own kernel.
    if op.name() in _ATTENTION_NAMES and all(output is None for output in outputs[1:]):
        # This one's causal mask ends at the bottom right, where that of the others starts at the top left.
        is_flash = op is aten._scaled_dot_product_flash_attention.default
        if is_flash and values.get("is_causal") and values["query"].shape[2] != values["key"].shape[2]:
            raise Declined("its causal mask is aligned to the last key")
        mask = values.get("attn_bias", values.get("attn_mask"))
        return aten.scaled_dot_product_attention.default, values | {"attn_mask": mask, "enable_gqa": True}, outputs[:1]
    return op, values, outputs


class _Call:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.items: list[Any] | None = None
        self.text: str | None = None
        self.memory_format: int | None = None

    def tensor(self, x: Any) -> Any:
        if not isinstance(x, Placed):
            raise Declined("a tensor's layout or dtype is not one of Gemcut's")
        if x.device != self.device:
            raise Declined("a tensor is on another device")
        return x.buffer, x.offset, _NUMBERS[x.dtype], x.shape, x.strides

    def describe(self, name: str, value: Any) -> Any:
        if value is None or name in ("device", "layout"):
            return None
        if name == "pin_memory":
            if value:
                raise Declined("pinned memory is asked for")
        elif name == "memory_format":
            self.memory_format = value if isinstance(value, int) else _MEMORY_FORMATS.index(value)
        elif isinstance(value, str):
            self.text = value
        elif name.endswith("dtype") and value in DTYPES:
            return DTYPES[value]
        elif isinstance(value, int | float) and not name.endswith("dtype"):
            if isinstance(value, int) and not -(2**63) <= value < 2**63:
                raise Declined("a number is too large")
            return value
        elif isinstance(value, Placed) or not isinstance(value, list | tuple):
            return self.tensor(value)
        elif all(isinstance(item, int) for item in value):
            return [int(item) for item in value]
        elif self.items is None:
            self.items = [None if item is None else self.tensor(item) for item in value]
        else:
            raise Declined("it has several lists of tensors")
        return None
