"""Finds what an attention mask hides, where a graph computes it from positions alone."""

import enum
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.fx import Node

from gemcut._graph.trace import aten

# Longer chains of ops are no masks that a model would write.
_MAX_OPS = 64
_BATCH, _HEAD, _QUERY, _KEY = sympy.symbols("batch head query key", integer=True, nonnegative=True, cls=sympy.Dummy)
_COPIES = (aten.expand, aten.clone, aten.alias, aten.detach, aten._to_copy)
_RESHAPES = (aten.unsqueeze, aten.squeeze, aten.view, aten._unsafe_view)
_FILLS = {aten.ones: 1, aten.new_ones: 1, aten.ones_like: 1, aten.zeros: 0, aten.new_zeros: 0, aten.zeros_like: 0}
_LOGIC = {aten.bitwise_and: sympy.And, aten.bitwise_not: sympy.Not, aten.logical_not: sympy.Not}
_POINTWISE: dict[Any, Callable[..., Any]] = {
    aten.add: operator.add,
    aten.sub: operator.sub,
    aten.le: sympy.Le,
    aten.lt: sympy.Lt,
    aten.ge: sympy.Ge,
    aten.gt: sympy.Gt,
    **_LOGIC,
    aten.where: lambda condition, chosen, otherwise: sympy.Piecewise((chosen, condition), (otherwise, True)),
    aten.masked_fill: lambda otherwise, condition, chosen: sympy.Piecewise((chosen, condition), (otherwise, True)),
}


class Pattern(enum.Enum):
    NONE = "It hides no key"
    CAUSAL = "It hides the keys after each query"
    OTHER = "It may hide any"


class _Unknown(Exception):
    pass


def pattern_of(mask: Node, hidden: float) -> Pattern:
    """A mask that is added has `hidden` where it hides a key."""
    try:
        seen = _Formula(hidden).of(mask, [_BATCH, _HEAD, _QUERY, _KEY])
    except _Unknown:
        return Pattern.OTHER
    if isinstance(seen, sympy.Piecewise) and len(seen.args) == 2:
        (first, condition), (second, _) = seen.args
        seen = {(0, -sympy.oo): condition, (-sympy.oo, 0): ~condition}.get((first, second))
    if seen is sympy.true or seen is sympy.S.Zero:
        return Pattern.NONE
    if isinstance(seen, sympy.Le | sympy.Lt | sympy.Ge | sympy.Gt):
        margin = seen.gts - seen.lts - int(isinstance(seen, sympy.Lt | sympy.Gt))
        return Pattern.CAUSAL if margin == _QUERY - _KEY else Pattern.OTHER
    return Pattern.OTHER


def _number(value: Any) -> Any:
    value = value.meta.get("val") if isinstance(value, Node) else value
    if isinstance(value, torch.SymInt):
        return value.node.expr
    if not (isinstance(value, int) or (isinstance(value, float) and value == 0)):
        raise _Unknown
    return sympy.sympify(int(value) if isinstance(value, float) else value)


def _sizes(x: Tensor) -> list[Any]:
    return [_number(size) for size in x.shape]


def _is_exact(x: Node, op: Any) -> bool:
    """Floats are only chosen among, and logic is only on truth values."""
    dtypes = {own.meta["val"].dtype for own in x.all_input_nodes if isinstance(own.meta.get("val"), Tensor)}
    is_choice = op in (aten.where, aten.masked_fill)
    return is_choice or dtypes == {torch.bool if op in _LOGIC else torch.int64}


class _Formula:
    def __init__(self, hidden: float) -> None:
        self._hidden, self._ops = hidden, 0

    def of(self, x: Any, index: list[Any]) -> Any:
        """The element of `x` at `index`, to which it broadcasts. An integer is an i64, and a float is 0 or -inf."""
        if not isinstance(x, Node) or not isinstance(example := x.meta.get("val"), Tensor):
            return -sympy.oo if x == self._hidden else _number(x)
        self._ops += 1
        if self._ops > _MAX_OPS or example.dim() > len(index):
            raise _Unknown
        index = [
            0 if size == 1 else at
            for size, at in zip(_sizes(example), index[len(index) - example.dim() :], strict=True)
        ]
        value = sympy.sympify(self._computed(x, getattr(x.target, "overloadpacket", None), index))
        if example.dtype == torch.bool:
            return self._as_bool(value)
        values = [piece.expr for piece in value.args] if isinstance(value, sympy.Piecewise) else [value]
        if not (value.is_integer if example.dtype == torch.int64 else set(values) <= {0, -sympy.oo}):
            raise _Unknown
        return value

    def _computed(self, x: Node, op: Any, index: list[Any]) -> Any:
        args: Any = x.args
        if op in _FILLS:
            return _FILLS[op]
        if op in (aten.scalar_tensor, aten.full, aten.full_like):
            return self.of(args[-1], index)
        if op is aten.arange:
            start, step = (0, 1) if len(args) == 1 else (args[0], [*args, 1][2])
            return _number(start) + _number(step) * index[0]
        if op in _POINTWISE and not x.kwargs and _is_exact(x, op):
            try:
                return _POINTWISE[op](*(self.of(arg, index) for arg in args))
            # SymPy mixes no numbers with truth values.
            except TypeError:
                raise _Unknown from None
        if op in _COPIES and args[0].meta["val"].dtype == x.meta["val"].dtype:
            return self.of(args[0], index)
        if op in _RESHAPES and args[0].meta["val"].dtype == x.meta["val"].dtype:
            before, after = _sizes(args[0].meta["val"]), _sizes(x.meta["val"])
            moving = iter([at for size, at in zip(after, index, strict=True) if size != 1])
            if [size for size in before if size != 1] == [size for size in after if size != 1]:
                return self.of(args[0], [0 if size == 1 else next(moving) for size in before])
        if op is aten.slice and list(args[2:3]) in ([], [None], [0]) and list(args[4:]) in ([], [1]):
            return self.of(args[0], index)
        if op in (aten.tril, aten.triu):
            keeps = (sympy.Le if op is aten.tril else sympy.Ge)(index[-1] - index[-2], _number([*args, 0][1]))
            value = self.of(args[0], index)
            return value & keeps if x.meta["val"].dtype == torch.bool else sympy.Piecewise((value, keeps), (0, True))
        raise _Unknown

    @staticmethod
    def _as_bool(value: Any) -> Any:
        if value.is_Number:
            return sympy.sympify(value != 0)
        if not isinstance(value, sympy.logic.boolalg.Boolean):
            raise _Unknown
        return value
