"""Turns Gemcut's kernels on and off. The setting is the whole process's, so autograd's threads follow it too."""

import contextlib
import difflib
import functools
import importlib
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from gemcut import _fork, _native, _shim, _stats

Names = str | Iterable[str] | None
# A bare "all" is every op.
_ALL_REDUCTION = "torch.all"
# Functions that PyTorch turns into calls of others before any kernel sees them.
_REACHES = {
    **{f"conv{kind}{rank}d": ("convolution",) for kind in ("", "_transpose") for rank in (1, 2, 3)},
    "dropout": ("native_dropout", "native_dropout_backward"),
    "instance_norm": ("batch_norm",),
    "linear": ("addmm", "mm", "bmm", "mv", "dot"),
    "matmul": ("mm", "bmm", "mv", "dot"),
    "max": ("maximum",),
    "min": ("minimum",),
    "norm": ("linalg_vector_norm",),
    "rand": ("uniform_",),
    "randn": ("normal_",),
}


@dataclass(frozen=True)
class _Setting:
    always: frozenset[str] = frozenset()
    by_default: frozenset[str] = frozenset()
    excluded: frozenset[str] = frozenset()
    cpu_route: str | None = None


_lock = _fork.safe_lock()
# What `enable` set, then what each open `use` did, by a key of its own. The last is in force.
_settings: dict[object, _Setting] = {None: _Setting()}


def enable(include: Names = None, exclude: Names = None, route: Mapping[str, str] | None = None) -> None:
    """Serves PyTorch's calls with Gemcut's kernels, replacing any earlier setting.

    include: by default, the calls that the device's heuristics say are no slower than PyTorch's. Else "all",
        or names of ops.
    exclude: names of ops to leave to PyTorch. A name covers all of its overloads.
    route: `{"cpu": "sim:0"}` runs the calls on CPU tensors on that device, copying them there and back if need be.
    """
    setting = _setting(include, exclude, route)
    with _lock:
        _apply(next(reversed(_settings)), setting)


def disable() -> None:
    """Leaves every call to PyTorch."""
    with _lock:
        _apply(next(reversed(_settings)), _Setting())


@contextlib.contextmanager
def use(include: Names = None, exclude: Names = None, route: Mapping[str, str] | None = None) -> Iterator[None]:
    """Like `enable` within a `with` block, after which the earlier setting returns."""
    key = object()
    _apply(key, _setting(include, exclude, route))
    try:
        yield
    finally:
        with _lock:
            del _settings[key]
            _apply(*next(reversed(_settings.items())))


def load_heuristics(file: str | os.PathLike[str]) -> None:
    """Adds a heuristics file, above those that are loaded already."""
    _native.load_heuristics(file)
    # Its `serve` rules may turn overloads on or off.
    with _lock:
        key, setting = next(reversed(_settings.items()))
        if setting.by_default:
            _apply(key, setting)


def _apply(key: object, setting: _Setting) -> None:
    with _lock:
        _native.configure(setting.always, setting.by_default, setting.excluded, setting.cpu_route)
        _shim.watch_route(setting.cpu_route is not None)
        _settings[key] = setting


def _setting(include: Names, exclude: Names, route: Mapping[str, str] | None) -> _Setting:
    if route is not None and (not isinstance(route, Mapping) or set(route) - {"cpu"}):
        raise ValueError(f'`route` must be like {{"cpu": "sim:0"}}, got {route!r}')
    cpu_route = (route or {}).get("cpu")
    _shim.require_torch()
    excluded = frozenset(_overloads("exclude", () if exclude is None else exclude))
    chosen = frozenset(_overloads("include", "all" if include is None else include))
    _shim.replace_aten_kernels(prepare=lambda: importlib.import_module("gemcut._torch_ops.aten").prepare())
    if include is None:
        return _Setting(by_default=chosen, excluded=excluded, cpu_route=cpu_route)
    return _Setting(always=chosen, excluded=excluded, cpu_route=cpu_route)


@functools.cache
def _covers() -> dict[str, set[str]]:
    """The overloads that each name stands for."""
    covers: dict[str, set[str]] = {"all": set()}
    for overload, function, ops in _native.overloads():
        base = overload.partition(".")[0]
        function = function.removesuffix(".default")
        for name in (overload, base, base.removesuffix("_"), function, function.rpartition(".")[2], *ops[:1]):
            covers.setdefault(_ALL_REDUCTION if name == "all" else name, set()).add(overload)
        covers["all"].add(overload)
    for name, others in _REACHES.items():
        covers.setdefault(name, set()).update(*(covers[other] for other in others))
    return covers


@functools.cache
def _of_own_device() -> set[str]:
    return {name for overload in _stats.registered_ops() for name in (overload, overload.partition(".")[0])}


def _overloads(argument: str, names: str | Iterable[str]) -> set[str]:
    import torch

    covers = _covers()
    found: set[str] = set()
    unserved: list[str] = []
    for name in [names] if isinstance(names, str) else names:
        if not isinstance(name, str):
            raise TypeError(f"`{argument}` must hold names of ops, got {name!r}")
        name = _ALL_REDUCTION if name == "all.default" else name.removesuffix(".default")
        base, _, variant = name.partition(".")
        packet = None if name in covers else getattr(torch.ops.aten, base, None)
        is_aten = isinstance(packet, torch._ops.OpOverloadPacket) and (not variant or variant in packet.overloads())
        if name in covers:
            found |= covers[name]
        elif name in _of_own_device():
            unserved.append(name)
        elif not is_aten:
            hint = "".join(f" (did you mean {near!r}?)" for near in difflib.get_close_matches(name, covers, n=1))
            raise ValueError(f"`{argument}` names {name!r}, which is no op{hint}")
        else:
            raise ValueError(
                f"`{argument}` names {name!r}, which Gemcut does not serve. It may serve the ops that PyTorch makes it "
                "of: gemcut.stats() shows those after a call"
            )
    if unserved and argument == "include" and found != covers["all"]:
        message = f"Gemcut runs {', '.join(map(repr, unserved))} only on gemcut.device(...), and not in PyTorch's place"
        warnings.warn(message, stacklevel=4)
    return found
