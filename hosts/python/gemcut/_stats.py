"""Which overloads Gemcut can serve, and what it has served."""

from typing import Any

from gemcut import _native


def registered_ops() -> list[str]:
    """The ATen overloads that Gemcut can serve, spelt as in `add.Tensor` and `neg`."""
    return sorted(name for name, _, _ in _native.overloads())


def stats(*, why: bool = False, reset: bool = False) -> dict[str, dict[str, Any]]:
    """For each overload, `{"served": n, "declined": n}`, counted while it was on.

    With `why`, each also has `"reasons"`, which counts the declined calls by their reason. A reason starts with
    `invalid:` if PyTorch raises an error for the call, `unsupported:` if Gemcut does not serve it, and `not by
    default:` if the device's heuristics leave it to PyTorch. With `reset`, the counts then start again from zero.
    """
    return {
        name: {"served": served, "declined": sum(reasons.values()), **({"reasons": reasons} if why else {})}
        for name, (served, reasons) in _native.counts(reset).items()
    }
