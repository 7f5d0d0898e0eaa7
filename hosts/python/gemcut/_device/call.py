"""One call that Gemcut's kernels did not take."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from gemcut._device import TYPE

Argument = torch._C.Argument


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map_tensors(function, item) for item in value)
    return function(value) if isinstance(value, Tensor) else value


def is_written(argument: Argument) -> bool:
    return argument.alias_info is not None and argument.alias_info.is_write


@functools.cache
def dtypes_of(device: torch.device) -> set[torch.dtype]:
    """Those that it can compute in."""
    return set(torch.accelerator.get_device_capability(device)["supported_dtypes"])


@dataclass(frozen=True)
class Call:
    op: OpOverload
    # Those that were given, in the schema's order.
    values: dict[str, Any]

    @staticmethod
    def of(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Call":
        return Call(op, {a.name: value for a, value in zip(op._schema.arguments, args, strict=False)} | kwargs)

    @property
    def name(self) -> str:
        """As in `add.Tensor`, or with its namespace if that is not ATen."""
        return str(self.op.name()).removeprefix("aten::")

    @property
    def base(self) -> str:
        return self.name.partition(".")[0]

    def arguments(self) -> Iterator[tuple[Argument, Any]]:
        return ((a, self.values[a.name]) for a in self.op._schema.arguments if a.name in self.values)

    def tensors(self) -> list[Tensor]:
        return list(tensors_in(list(self.values.values())))

    def written(self) -> list[Tensor]:
        return list(tensors_in([value for argument, value in self.arguments() if is_written(argument)]))

    @property
    def device(self) -> torch.device:
        named = [value for value in self.values.values() if isinstance(value, torch.device)]
        found = next((device for device in [x.device for x in self.tensors()] + named if device.type == TYPE), None)
        return (
            torch.device(TYPE, torch.accelerator.current_device_index())
            if found is None or found.index is None
            else found
        )

    def mapped(self, function: Callable[[Argument, Any], Any]) -> "Call":
        return Call(self.op, {argument.name: function(argument, value) for argument, value in self.arguments()})

    def apply(self, function: Callable[..., Any]) -> Any:
        # Those that follow one that was left out go by name.
        leading = takewhile(lambda a: a.name in self.values and not a.kwarg_only, self.op._schema.arguments)
        named = dict(self.values)
        args = [named.pop(argument.name) for argument in leading]
        return function(*args, **named)

    def run(self) -> Any:
        """Dispatches it again."""
        if torch._C._should_allow_numbers_as_tensors(self.base):
            return self.apply(self.op)
        return self.mapped(self._with_tensor_for_number).apply(self.op)

    def _with_tensor_for_number(self, argument: Argument, value: Any) -> Any:
        # PyTorch unwraps the numbers that it had made into tensors, and takes them back for only a few ops.
        if not isinstance(argument.type, torch.TensorType) or not isinstance(value, int | float | complex):
            return value
        other = next(x for a, x in self.arguments() if isinstance(x, Tensor) and a.name not in ("condition", "mask"))
        return torch.scalar_tensor(value, dtype=torch.result_type(other, value), device=other.device)
