"""Checks each served call against PyTorch's own kernel."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from gemcut import _fork, _shim

_MISMATCHES_KEPT = 100
# As `Finding` in shim/judge.h.
_UNCHECKED, _MORE_EXACT = 1, 2


@dataclass(frozen=True, kw_only=True)
class Mismatch:
    """A call whose result differs from PyTorch's. Its shapes, strides and dtypes are those of its tensor arguments."""

    op: str
    shapes: list[list[int]]
    strides: list[list[int]]
    dtypes: list[str]
    #: The largest absolute difference; infinite when it is not the values that differ.
    error: float
    problem: str

    def __str__(self) -> str:
        return f"{self.op} differs: {self.problem}; shapes {self.shapes}, strides {self.strides}, dtypes {self.dtypes}"


@dataclass(kw_only=True)
class Report:
    """What `verify` has seen so far."""

    #: The calls that were compared.
    checked: int = 0
    #: The calls that PyTorch itself cannot run.
    unchecked: int = 0
    #: The first hundred that differed only because PyTorch rounds more: in f64 it agrees with Gemcut.
    more_exact: list[Mismatch] = field(default_factory=list)
    #: The first hundred that differed otherwise, in order.
    mismatches: list[Mismatch] = field(default_factory=list)

    @property
    def first(self) -> Mismatch | None:
        """The first call that differed."""
        return self.mismatches[0] if self.mismatches else None

    @property
    def ok(self) -> bool:
        """Whether some call was compared, and none differed."""
        return self.checked > 0 and not self.mismatches

    def __str__(self) -> str:
        if self.checked + self.unchecked == 0:
            return "No call was checked; is Gemcut enabled?"
        lines = [f"Checked {self.checked} calls: " + ("none is wrong" if self.first is None else str(self.first))]
        if self.more_exact:
            lines.append(f"Where PyTorch in f64 agrees with Gemcut, {self.more_exact[0]}")
        if self.unchecked:
            lines.append(f"PyTorch could not run {self.unchecked} more")
        return "\n".join(lines)


_lock = _fork.safe_lock()
_open: dict[object, Report] = {}


@contextlib.contextmanager
def verify() -> Iterator[Report]:
    """Within a `with` block, runs each call that Gemcut serves through PyTorch as well. Gemcut's result is kept."""
    shim, key, report = _shim.load(), object(), Report()
    with _lock:
        _open[key] = report
        shim.gemcut_verify(_record)
    try:
        yield report
    finally:
        with _lock:
            del _open[key]
            if not _open:
                shim.gemcut_verify(None)


def _note(finding: int, mismatch: bytes | None) -> None:
    with _lock:
        for report in _open.values():
            report.checked += finding != _UNCHECKED
            report.unchecked += finding == _UNCHECKED
            kept = report.more_exact if finding == _MORE_EXACT else report.mismatches
            if mismatch is not None and len(kept) < _MISMATCHES_KEPT:
                kept.append(Mismatch(**json.loads(mismatch)))


_record = _shim.Recorder(_note)
