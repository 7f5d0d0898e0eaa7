"""Notes the shapes of the calls that Gemcut serves, for `gemcut tune --from`."""

import contextlib
import json
import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from gemcut import _native

_recording = threading.Lock()


@contextlib.contextmanager
def record(file: str | os.PathLike[str]) -> Iterator[None]:
    """Writes each distinct call served within a `with` block to `file`, most frequent first, without its data."""
    path = Path(file).absolute()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder")
    if not _recording.acquire(blocking=False):
        raise RuntimeError("gemcut.record is already recording")
    try:
        # Made first, so that a bad path fails before the run and not after it.
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            _native.record(True)
            try:
                yield
            finally:
                calls = sorted(_native.record(False).items(), key=lambda call: -call[1])
                lines = ",\n".join(json.dumps({**json.loads(call), "count": count}) for call, count in calls)
                draft = Path(folder, path.name)
                draft.write_text(f'{{"version": 1, "calls": [\n{lines}\n]}}\n')
                draft.replace(path)
    finally:
        _recording.release()
