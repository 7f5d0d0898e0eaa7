"""The ops on NumPy or any other DLPack array, with no copy and with the GIL released.

A result is an array of the first input's library. `device` names a backend to run on, such as "sim:0", in place of
the one where the arrays are; host arrays are copied to a device with memory of its own, and the results back. The ops
that are not written out here are made from their schemas, which `gemcut ops` lists; a random one takes `seed` and
`offset` in place of its generator.
"""

import functools
import importlib
import inspect
import keyword
import operator
import secrets
import sys
from collections.abc import Callable, Iterable, Sequence
from types import ModuleType
from typing import Any, SupportsIndex, TypeVar

from gemcut import _native

__all__ = ["cdist", "cdist_backward", "randn", "select_scatter"]

_Array = TypeVar("_Array")
_DLPACK_CPU = 1
_LISTS = ("Tensors", "Operands")


def cdist(x1: _Array, x2: Any, p: float = 2.0, *, device: str | None = None) -> _Array:
    """The p-norm distance between each row of `x1`, [..., m, k], and each row of `x2`, [..., n, k], as [..., m, n]."""
    return _call("cdist", [x1, x2, p], device, like=x1)[0]


def cdist_backward(
    grad: _Array, x1: Any, x2: Any, p: float, cdist: Any, *, device: str | None = None
) -> tuple[_Array, _Array]:
    """The gradients for `x1` and `x2`, each in its input's shape, given the distances and their gradient."""
    first, second = _call("cdist_backward", [grad, x1, x2, p, cdist], device, like=grad)
    return first, second


def select_scatter(input: _Array, src: Any, dim: int, index: int, *, device: str | None = None) -> _Array:
    """A copy of `input` in which the slice at `index` along `dim` is `src`."""
    # NumPy gives a scalar, which has no DLPack, where other libraries give a 0-d array.
    if not hasattr(src, "__dlpack__") and hasattr(src, "__array__") and getattr(src, "ndim", None) == 0:
        src = src.__array__()
    return _call("select_scatter", [input, src, dim, index], device, like=input)[0]


def randn(
    size: SupportsIndex | Iterable[int],
    *,
    seed: int | None = None,
    offset: int = 0,
    dtype: object = "f32",
    device: str | None = None,
) -> Any:
    """Standard normal values from counter `offset` of `seed`'s stream. A draw of n values uses ceil(n / 4) counters.

    With no seed, a fresh one is taken. The result is a NumPy array where it can be, and else an object for any
    library's `from_dlpack`.
    """
    return _from_schema("randn")(size, dtype=dtype, seed=seed, offset=offset, device=device)


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("_") or name not in _native.schemas():
        raise AttributeError(f"gemcut.ops has no op {name!r}")
    return _from_schema(name)


def __dir__() -> list[str]:
    return sorted(_native.schemas())


@functools.cache
def _from_schema(op: str) -> Callable[..., Any]:
    summary, specs = _native.schemas()[op]
    specs = [(name + "_" * keyword.iskeyword(name), kind, required) for name, kind, required in specs]
    kinds = {name: kind for name, kind, _ in specs}
    lists = [name for name, kind in kinds.items() if kind in _LISTS]
    Parameter = inspect.Parameter
    # A list of tensors is last in a schema. In PyTorch it is first, or follows the input.
    places = {"input": 0, **{name: 1 for name in lists}}
    given = [spec for spec in specs if spec[1] != "Generator"]
    if lists:
        given.sort(key=lambda spec: places.get(spec[0], 2))
    required = max((position + 1 for position, spec in enumerate(given) if spec[2]), default=0)
    defaults = [Parameter.empty] * required + [None] * (len(given) - required)
    keywords = {"seed": None, "offset": 0, "device": None} if "Generator" in kinds.values() else {"device": None}
    signature = inspect.Signature(
        [
            Parameter(spec[0], Parameter.POSITIONAL_OR_KEYWORD, default=d)
            for spec, d in zip(given, defaults, strict=True)
        ]
        + [Parameter(name, Parameter.KEYWORD_ONLY, default=default) for name, default in keywords.items()]
    )

    def run(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs).arguments
        values = [_value(kind, bound.get(name), bound) for name, kind in kinds.items() if name not in lists]
        values += _interleaved({name: bound.get(name) for name in lists})
        like = next((value for value in values if hasattr(value, "__dlpack__")), None)
        results = _call(op, values, bound.get("device"), like)
        return results[0] if len(results) == 1 and not op.startswith("foreach_") else tuple(results)

    run.__name__, run.__qualname__, run.__doc__ = op, op, summary
    run.__signature__ = signature  # type: ignore[attr-defined]
    return run


def _value(kind: str, value: Any, bound: dict[str, Any]) -> Any:
    if kind == "Generator":
        return secrets.randbits(64) if bound.get("seed") is None else bound["seed"], bound.get("offset", 0)
    if kind == "DType" and value is not None:
        return "f64" if value is float else getattr(value, "__name__", str(value)).removeprefix("torch.")
    if kind == "Ints" and value is not None:
        return list(value) if isinstance(value, Iterable) else [operator.index(value)]
    return value


def _interleaved(lists: dict[str, Any]) -> list[Any]:
    """The first of each list, then the second of each. After the first list, a single value stands for every item."""
    first: Any = next(iter(lists.values()), [])
    if not isinstance(first, list | tuple):
        raise TypeError(f"a list of arrays is needed, got {type(first).__name__}")
    for name, items in lists.items():
        if isinstance(items, list | tuple) and len(items) != len(first):
            raise ValueError(f"`{name}` must be as long as the other lists, got {len(items)} items and {len(first)}")
    return [
        items[i] if isinstance(items, list | tuple) else items for i in range(len(first)) for items in lists.values()
    ]


def _as_numpy(result: _native.Array) -> Any:
    if result.dtype == "bf16" or result.__dlpack_device__()[0] != _DLPACK_CPU:
        return result
    try:
        return importlib.import_module("numpy").from_dlpack(result)
    except ImportError:
        return result


def _library_of(array: object) -> ModuleType | None:
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()  # type: ignore[no-any-return]
    packages = (sys.modules.get(kind.__module__.partition(".")[0]) for kind in type(array).__mro__)
    return next((package for package in packages if hasattr(package, "from_dlpack")), None)


def _call(op: str, args: Sequence[object], device: str | None, like: _Array) -> list[_Array]:
    if getattr(getattr(like, "device", None), "type", None) == "gemcut":
        raise TypeError("a tensor on gemcut.device(...) has no DLPack; use PyTorch's ops, or torch.ops.gemcut")
    # PyTorch's DLPack export forgets that a tensor is lazily negated.
    resolved = [arg.resolve_neg() if hasattr(arg, "resolve_neg") else arg for arg in args]
    results: list[Any] = _native.call(op, resolved, device)
    if like is None:
        return [_as_numpy(result) for result in results]
    library = _library_of(like)
    return results if library is None else [library.from_dlpack(result) for result in results]
