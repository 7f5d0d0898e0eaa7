"""Fast, exact tensor ops on any vendor's chip.

`gemcut.device(name)` is a PyTorch device, `gemcut.enable()` puts the ops under PyTorch's own devices, and `gemcut.ops`
runs them on any DLPack array.
"""

from gemcut import _import_hook, ops
from gemcut._device import device
from gemcut._explain import explain
from gemcut._native import VERSION as __version__
from gemcut._native import devices, load_plugin
from gemcut._record import record
from gemcut._stats import fallbacks, registered_ops, stats
from gemcut._switch import disable, enable, load_heuristics, use
from gemcut._verify import Mismatch, Report, verify

__all__ = [
    "Mismatch",
    "Report",
    "__version__",
    "device",
    "devices",
    "disable",
    "enable",
    "explain",
    "fallbacks",
    "load_heuristics",
    "load_plugin",
    "ops",
    "record",
    "registered_ops",
    "stats",
    "use",
    "verify",
]

_import_hook.import_after("torch", "gemcut._torch_ops")
