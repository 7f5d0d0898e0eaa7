"""A trace's values, once its symbols are numbers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sympy
import torch

from gemcut._graph.trace import Opaque, Size, Unplannable, View


class Placed(NamedTuple):
    """A `View` whose sizes are known."""

    buffer: int
    offset: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device: torch.device


def bytes_reached(shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> int:
    reach = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    return 0 if 0 in shape else reach * dtype.itemsize


class Sizes:
    def __init__(self, symbols: dict[Size, Any]) -> None:
        self._symbols = {symbol: sympy.sympify(value) for symbol, value in symbols.items()}
        self._known: dict[Any, Any] = {}

    def of(self, value: Any) -> Any:
        """`value`, with a number for each expression and a `Placed` for each `View`."""
        if isinstance(value, View | sympy.Basic):
            if value not in self._known:
                self._known[value] = self._placed(value) if isinstance(value, View) else self._number(value)
            return self._known[value]
        if isinstance(value, list | tuple):
            items = [self.of(item) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if isinstance(value, slice):
            return slice(self.of(value.start), self.of(value.stop), self.of(value.step))
        return {key: self.of(item) for key, item in value.items()} if isinstance(value, dict) else value

    def _placed(self, view: View) -> Placed:
        shape, strides = self.of(view.shape), self.of(view.strides)
        return Placed(view.buffer, self.of(view.offset), view.dtype, shape, strides, view.device)

    def _number(self, expression: sympy.Basic) -> int | float | bool:
        value = sympy.sympify(expression.xreplace(self._symbols))
        if value.free_symbols:
            raise Unplannable(f"the inputs do not give {expression}")
        if value in (sympy.true, sympy.false):
            return bool(value)
        return int(value) if value.is_Integer else float(value)


def tensors_in(value: Any) -> list[Placed | Opaque]:
    if isinstance(value, Placed | Opaque):
        return [value]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return [found for item in items for found in tensors_in(item)]
