"""Checks each served call against PyTorch's own kernel."""

import contextlib
import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

from gemcut import _shim

_MISMATCHES_KEPT = 100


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

    #: The calls that were compared. One that PyTorch itself cannot run is not.
    checked: int = 0
    #: The first hundred that differed, in order.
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
        if self.first is not None:
            return f"{self.checked} calls were checked, and the first to differ is this: {self.first}"
        return f"{self.checked} calls agree with PyTorch" if self.ok else "No call was checked; is Gemcut enabled?"


_lock = threading.Lock()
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


def _note(mismatch: bytes | None) -> None:
    with _lock:
        for report in _open.values():
            report.checked += 1
            if mismatch is not None and len(report.mismatches) < _MISMATCHES_KEPT:
                report.mismatches.append(Mismatch(**json.loads(mismatch)))


_record = _shim.Recorder(_note)
