"""Which overloads Gemcut can serve, what it has served, and what ran on the CPU instead."""

import functools
from pathlib import Path
from typing import Any

from gemcut import _native, _shim


@functools.cache
def composed() -> frozenset[str]:
    """The overloads that a Gemcut device makes of others, by our compositions or by PyTorch's decompositions."""
    return frozenset(Path(__file__).with_name("composed.txt").read_text(encoding="utf-8").split())


def registered_ops() -> list[str]:
    """The ATen overloads that Gemcut can serve, spelt as in `add.Tensor` and `neg`.

    Some are only for `gemcut.device(...)`, and `enable` leaves those to PyTorch.
    """
    return sorted(composed().union(_shim.aten_overloads()))


def stats(*, why: bool = False, reset: bool = False) -> dict[str, dict[str, Any]]:
    """For each overload, `{"served": n, "declined": n}`, counted while it was on.

    With `why`, each also has `"reasons"`, which counts the declined calls by their reason. A reason starts with
    `invalid:` if PyTorch raises an error for the call, `unsupported:` if Gemcut does not serve it, and `not by
    default:` if the device's heuristics leave it to PyTorch. With `reset`, the counts then start again from zero.
    """
    unused: dict[str, tuple[int, dict[str, int]]] = {name: (0, {}) for name in registered_ops()}
    counts = unused | _native.counts(reset)
    return {
        name: {"served": served, "declined": sum(reasons.values()), **({"reasons": dict(reasons)} if why else {})}
        for name, (served, reasons) in counts.items()
    }


def fallbacks(reset: bool = False) -> dict[str, int]:
    """The overloads that ran on the CPU in place of a Gemcut device, and how often.

    They are those that `gemcut.device(...)` could not run, and those that stayed with PyTorch under a `route`. With
    `reset`, the counts then start again from zero.
    """
    return _native.fallbacks(reset)
