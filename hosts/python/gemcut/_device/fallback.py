"""Where a call goes that Gemcut's kernels did not take. It stays on the device if it can, and else runs on the CPU."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch._prims_common.wrappers import _maybe_resize_out

from gemcut import _shim
from gemcut._device import KEY, TYPE
from gemcut._device.call import Argument, Call, dtypes_of, is_written, map_tensors, tensors_in
from gemcut._device.compositions import COMPOSITIONS
from gemcut._device.on_cpu import run_on_cpu

_SERVED = frozenset(_shim.aten_overloads())
# These take lists of lengths or indices from the host.
_TAKES_HOST_TENSORS = frozenset({"index", "index_put", "index_put_", "_index_put_impl_", "_unsafe_index", "_ctc_loss"})

_libraries = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")


class _Composing(threading.local):
    """The calls that this thread is making of others. One that is reached again has no parts on the device."""

    def __init__(self) -> None:
        self.calls: set[str] = set()


_composing = _Composing()


def register() -> None:
    _libraries[0].fallback(_fallback, KEY)
    # The dispatcher prefers PyTorch's kernels for any device, but these call loops that only its own devices have.
    aten = torch.ops.aten
    for_its_own = (
        aten.convolution.default,
        aten.convolution_backward.default,
        aten.conj_physical_.default,
        aten.mode.values,
        aten.native_group_norm.default,
    )
    for op in (*COMPOSITIONS, *for_its_own):
        _libraries[1].impl(op, functools.partial(_fallback, op), KEY)


def _fallback(op: OpOverload, *args: Any, **kwargs: Any) -> Any:
    call = Call.of(op, args, kwargs)
    if call.base == "_copy_from":
        run_on_cpu(Call(torch.ops.aten.copy_.default, {"self": args[1], "src": args[0]}))
        return args[1]
    if _has_host_tensors(call):
        return call.mapped(functools.partial(_moved_to_device, call)).run()
    key = f"{call.name}{map_tensors(lambda x: (x.shape, x.dtype), list(call.values.values()))}"
    if key not in _composing.calls and all(x.dtype in dtypes_of(call.device) for x in call.tensors()):
        _composing.calls.add(key)
        try:
            for way in (_by_composition, _by_functional_overload, _by_decomposition):
                if (result := way(call)) is not NotImplemented:
                    return result
        finally:
            _composing.calls.remove(key)
    return run_on_cpu(call)


def _has_host_tensors(call: Call) -> bool:
    """Raises PyTorch's error for tensors and generators that cannot be used together."""
    device, found = call.device, False
    for argument, value in call.arguments():
        if isinstance(value, torch.Generator) and value.device.type != TYPE:
            raise RuntimeError(f"Expected a '{TYPE}' device type for generator but found '{value.device.type}'")
        is_list_of_indices = call.base in _TAKES_HOST_TENSORS and argument.name.endswith(("indices", "lengths"))
        for x in tensors_in(value):
            if x.device == device:
                continue
            if not x.is_cpu or is_written(argument) or not (x.dim() == 0 or is_list_of_indices):
                raise RuntimeError(
                    f"Expected all tensors to be on the same device, but found at least two devices, {device} and "
                    f"{x.device}! (when checking argument {argument.name} of {call.name})"
                )
            found = True
    return found


def _moved_to_device(call: Call, _: Argument, value: Any) -> Any:
    def move(x: Tensor) -> Tensor:
        # Beside a tensor of floats, a 0-d tensor has no say in the result's dtype.
        is_outranked = x.dim() == 0 and any(other.is_floating_point() and other.dim() for other in call.tensors())
        narrows = x.is_cpu and x.dtype == torch.float64 and x.dtype not in dtypes_of(call.device) and is_outranked
        return x.to(call.device, torch.float32 if narrows else x.dtype)

    return map_tensors(move, value)


def _by_composition(call: Call) -> Any:
    composition = COMPOSITIONS.get(call.op)
    return call.apply(composition) if composition else NotImplemented


@functools.cache
def _functional_overload(op: OpOverload) -> OpOverload | None:
    """The overload with the same inputs that returns new tensors, if `op` writes into `out=`."""

    def inputs(overload: OpOverload) -> list[tuple[str, str]]:
        return [(a.name, str(a.type)) for a in overload._schema.arguments if not a.is_out]

    others = (getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads())
    alike = (other for other in others if not other._schema.is_mutable and inputs(other) == inputs(op))
    return next(alike, None) if op._schema.is_mutable else None


def _by_functional_overload(call: Call) -> Any:
    """For an `out=` that must be resized or converted, that overlaps an input, or whose op has only a decomposition."""
    functional = _functional_overload(call.op)
    if functional is None:
        return NotImplemented
    plain = Call(functional, {argument.name: value for argument, value in call.arguments() if not argument.is_out})
    result = plain.run() if call.name in _SERVED or functional in COMPOSITIONS else _by_decomposition(plain)
    if result is NotImplemented:
        return result
    pairs = list(zip(call.written(), tensors_in(result), strict=True))
    # Any other op may compute in the dtype of `out=`, or refuse it.
    converts = torch.Tag.pointwise in call.op.tags
    for out, result in pairs:
        if out.dtype != result.dtype and not (converts and torch.can_cast(result.dtype, out.dtype)):
            return NotImplemented
        # PyTorch makes some in-place ops of their `out=` overloads, and those must not grow their input.
        if out.shape != result.shape and any(out is x for x in plain.tensors()):
            return NotImplemented
    outs = tuple(_maybe_resize_out(out, result.shape).copy_(result) for out, result in pairs)
    return outs[0] if len(outs) == 1 else outs


def _by_decomposition(call: Call) -> Any:
    decomposition: Callable[..., Any] | None = decomposition_table.get(call.op)
    # What Gemcut's own op declined is most often invalid. The random ones ignore their generator.
    is_unsuited = call.name in _SERVED or torch.Tag.nondeterministic_seeded in call.op.tags
    # Some write `out=` into an upcast copy of it, or resize it when it is an input. `eye` has no other overload here.
    is_unsound = any(argument.is_out for argument, _ in call.arguments()) and call.base != "eye"
    if decomposition is None or is_unsuited or is_unsound:
        return NotImplemented
    try:
        result = call.apply(decomposition)
    except Exception as error:
        if str(error).startswith("gemcut: "):
            raise
        # The CPU's kernel takes more, and has the errors that programs expect.
        return NotImplemented
    if result is NotImplemented or call.op._schema.is_mutable:
        return result
    inputs = {x.untyped_storage() for x in call.tensors()}
    return map_tensors(lambda x: x.clone() if x.untyped_storage() in inputs else x, result)
