"""Locks that a forked child can still take."""

import os
import threading
from contextlib import AbstractContextManager


def safe_lock() -> AbstractContextManager[bool]:
    """A re-entrant lock for which `fork` waits. No thread may take one of these while it holds another."""
    lock = threading.RLock()
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock
