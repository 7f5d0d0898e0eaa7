"""Imports one module once another has been, so that `import gemcut` need not pay for importing PyTorch."""

import importlib
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


def import_after(trigger: str, follower: str) -> None:
    if sys.modules.get(trigger) is None:
        sys.meta_path.insert(0, _Watcher(trigger, follower))
    else:
        _follow(follower)


def _follow(follower: str) -> None:
    try:
        importlib.import_module(follower)
    except Exception as error:  # Trouble of ours must not fail the import of someone else's package.
        warnings.warn(f"{follower} did not load: {error}", stacklevel=2)


class _Watcher:
    def __init__(self, trigger: str, follower: str) -> None:
        self._trigger, self._follower = trigger, follower

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._trigger:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_then_follow(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == self._trigger and self in sys.meta_path:
                sys.meta_path.remove(self)
                _follow(self._follower)

        # A spec may be asked for without being imported, so the watcher stays until this has run.
        spec.loader.exec_module = execute_then_follow  # type: ignore[method-assign]
        return spec
