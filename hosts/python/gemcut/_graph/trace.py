"""A graph of ATen ops as steps on buffers. A view is no step: it is other sizes and strides on the same buffer."""

import operator
from collections import Counter
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import Tensor
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
# In the order of Rust's.
DTYPES = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.int16: "i16",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.bool: "bool",
}
# In a node's `meta`: a forward pass made its memory, which a backward pass can free.
IS_ACTIVATION = "gemcut_is_activation"
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

# A number, or an expression of the graph's symbols.
Size = Any


class Unplannable(Exception):
    """Why PyTorch must run the whole graph."""


@dataclass(frozen=True, eq=False)
class View:
    buffer: int
    dtype: torch.dtype
    device: torch.device
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    # From the start of the buffer's own tensor, in elements.
    offset: Size = 0


@dataclass(frozen=True, eq=False)
class Opaque:
    """Anything else that a step or the caller gives, such as a sparse tensor. Only PyTorch's steps read it."""

    buffer: int


@dataclass(frozen=True, eq=False)
class Step:
    target: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # A `View`, an `Opaque`, or a list of those and of `None`.
    result: Any
    is_used: list[bool]


def _size(value: Any) -> Size:
    expression = value.node.expr if isinstance(value, _SYMBOLIC) else value
    return int(expression) if isinstance(expression, sympy.Integer) else expression


def _is_plain(x: Any) -> bool:
    is_strided = isinstance(x, Tensor) and x.layout == torch.strided and not x.is_nested
    return is_strided and x.dtype in DTYPES and not (x.is_conj() or x.is_neg() or x._is_zerotensor())


def _repeats(value: Any) -> bool:
    dims = zip(value.shape, value.strides, strict=True) if isinstance(value, View) and 0 not in value.shape else ()
    return any(stride == 0 and size != 1 for size, stride in dims)


def _aliases(target: Any) -> bool:
    return isinstance(target, OpOverload) and (target.is_view or target is aten._unsafe_view.default)


class Trace:
    def __init__(self, module: GraphModule) -> None:
        # Each buffer's own tensor. The inputs come first, and then the constants.
        self.buffers: list[View | Opaque] = []
        self.constants: list[Any] = []
        self.steps: list[Step] = []
        # Where a symbol is found among the inputs: a position, and a tensor's method with its dimension.
        self.symbols: dict[Size, tuple[int, str | None, int]] = {}
        self.written: set[int] = set()
        # The inputs that nothing else is likely to hold.
        self.owned: set[int] = set()
        # The buffers that another may be a view of, in a way that only PyTorch knows.
        self.viewed: set[int] = set()
        self._values: dict[Node, Any] = {}

        nodes = list(module.graph.nodes)
        for node in (node for node in nodes if node.op == "placeholder"):
            self._add_input(node)
        self.inputs = len(self.buffers)
        for node in (node for node in nodes if node.op == "get_attr"):
            self.constants.append(operator.attrgetter(node.target)(module))
            self._values[node] = self._new(self.constants[-1])
        for node in (node for node in nodes if node.op not in ("placeholder", "get_attr", "output")):
            self._values[node] = self._add_step(node)
        self.results = map_arg(nodes[-1].args[0], self._values.__getitem__)
        devices = Counter(own.device for own in self.buffers if isinstance(own, View) and own.device.type != "cpu")
        self.device = devices.most_common(1)[0][0] if devices else torch.device("cpu")

    def _new(self, example: Any) -> View | Opaque:
        self.buffers.append(_view(len(self.buffers), example) if _is_plain(example) else Opaque(len(self.buffers)))
        return self.buffers[-1]

    def _add_input(self, node: Node) -> None:
        position, example = len(self.buffers), node.meta.get("val")
        value = self._values[node] = self._new(example)
        if node.meta.get(IS_ACTIVATION):
            self.owned.add(position)
        found: list[tuple[Size, str | None, int]] = []
        if isinstance(example, _SYMBOLIC):
            self._values[node] = _size(example)
            found = [(_size(example), None, 0)]
        elif isinstance(value, View):
            for name, sizes in (("size", value.shape), ("stride", value.strides)):
                found += [(size, name, dim) for dim, size in enumerate(sizes)]
        for size, method, dim in found:
            if isinstance(size, sympy.Basic) and not size.free_symbols <= self.symbols.keys():
                self.symbols.setdefault(size, (position, method, dim))

    def _add_step(self, node: Node) -> Any:
        target, example = node.target, node.meta.get("val")
        args: Any
        args, kwargs = map_arg((node.args, node.kwargs), self._values.__getitem__)
        if node.op != "call_function":
            raise Unplannable(f"it has a node of the kind {node.op}")
        if node.meta.get("unbacked_bindings") or target is aten._local_scalar_dense.default:
            raise Unplannable("a size or a number depends on the data")
        if isinstance(example, _SYMBOLIC):
            return _size(example)
        if target is operator.getitem and isinstance(args[0], list):
            return args[0][args[1]]
        # `torch.tensor(0.0, device=...)` is traced as a copy from the host, which would wait for the device.
        if target is aten.lift_fresh_copy.default and (number := self._moved_number(node, args[0])) is not None:
            return number
        if target is aten._to_copy.default and isinstance(args[0], int | float) and example is not None:
            target, args, kwargs = (
                aten.full.default,
                (list(example.shape), args[0]),
                {"dtype": example.dtype, "device": example.device},
            )
        if _aliases(target):
            if (views := self._views(node, args[0])) is not None:
                return views
            self.viewed.update(x.buffer for x in tree_leaves(args) if isinstance(x, View | Opaque))
        if isinstance(target, OpOverload) and target._schema.is_mutable:
            if target is not aten.copy_.default or not isinstance(args[0], View) or args[0].buffer >= self.inputs:
                raise Unplannable(f"{target} writes in place, and is no copy into a plain input")
            self.written.add(args[0].buffer)
            self.steps.append(Step(target, args, dict(kwargs), args[0], [True]))
            return args[0]
        result: Any
        if isinstance(example, tuple | list):
            result = [None if item is None else self._new(item) for item in example]
            used = {user.args[1] if user.target is operator.getitem else None for user in node.users}
            is_used = [position in used or None in used for position in range(len(example))]
        else:
            result, is_used = self._new(example), [True]
        # The real kernel may give each element memory of its own, and then no later view's strides would hold.
        if not _aliases(target) and any(map(_repeats, result if isinstance(result, list) else [result])):
            raise Unplannable(f"the result of {target} was traced with a stride of 0")
        self.steps.append(Step(target, args, dict(kwargs), result, is_used))
        return result

    def _moved_number(self, node: Node, constant: Any) -> Any:
        """The value of a 0-d or empty constant on the host that is only ever moved to a device."""
        if not isinstance(constant, View) or constant.shape not in ((), (0,)) or constant.device.type != "cpu":
            return None
        is_moved = all(x.target is aten._to_copy.default and x.meta["val"].dtype == constant.dtype for x in node.users)
        if not is_moved or not 0 <= constant.buffer - self.inputs < len(self.constants):
            return None
        with unset_fake_temporarily():
            return 0 if constant.shape else self.constants[constant.buffer - self.inputs].item()

    def _views(self, node: Node, base: Any) -> View | list[View] | None:
        """What a view op gives, if that is a plain view of the same buffer."""
        target: Any = node.target
        example = node.meta.get("val")
        examples: list[Any] = list(example) if isinstance(example, tuple | list) else [example]
        # One counts from the start of the storage, and the others may copy.
        if "as_strided" in target.name() or target.has_kernel_for_dispatch_key("CompositeImplicitAutograd"):
            return None
        if not isinstance(base, View) or not all(_is_plain(x) and x.dtype == base.dtype for x in examples):
            return None
        if (parent := getattr(node.args[0], "meta", {}).get("val")) is None:
            return None
        start = base.offset - _size(parent.storage_offset())
        views = [_view(base.buffer, x, _size(start + _size(x.storage_offset()))) for x in examples]
        return views if isinstance(example, tuple | list) else views[0]


def _view(buffer: int, x: Tensor, offset: Size = 0) -> View:
    return View(buffer, x.dtype, x.device, tuple(map(_size, x.shape)), tuple(map(_size, x.stride())), offset)
