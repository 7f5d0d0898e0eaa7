"""Loads `shim/shim.cpp`, and has it put Gemcut's kernels into PyTorch's dispatcher."""

import ctypes
import functools
from collections.abc import Callable

from gemcut import _compile, _fork, _native

Recorder = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p)

_OLDEST_TORCH = (2, 10)
_DLPACK_CUDA, _DLPACK_ROCM = 2, 10
_lock = _fork.safe_lock()
# The namespaces that have our kernels, each with a dispatch key.
_installed: set[tuple[str, str]] = set()


def require_torch() -> None:
    try:
        import torch
    except ImportError as error:
        raise ImportError("this needs PyTorch 2.10 or later; without it, use gemcut.ops") from error
    if _compile.release(torch.__version__) < _OLDEST_TORCH:
        raise ImportError(f"Gemcut needs PyTorch 2.10 or later, but this is {torch.__version__}")


def replace_aten_kernels(prepare: Callable[[], None]) -> None:
    """`prepare` runs once, just before the kernels are registered."""
    with _lock:
        if ("aten", "CPU") not in _installed:
            load()
            prepare()
        for key in ("CPU", "CUDA", *port()):
            install("aten", key)


def add_own_kernels() -> None:
    if ("_gemcut_kernels", "CUDA") not in _installed:
        for key in (*port(), "CPU", "CUDA"):
            install("_gemcut_kernels", key)


def share_cuda() -> None:
    import torch

    _native.share_cuda(_DLPACK_ROCM if torch.version.hip else _DLPACK_CUDA)


def port() -> list[str]:
    """The dispatch key of a vendor's port of PyTorch, if there is one and a backend shares its memory."""
    import torch

    accelerator = torch.accelerator.current_accelerator()
    if accelerator is None or accelerator.type in ("cuda", "gemcut"):
        return []
    key = torch._C._dispatch_key_for_device(accelerator.type)
    return [key] if _native.share_port(key) else []


def install(namespace: str, key: str, on_own_device: bool = False) -> None:
    """Registering is unsafe while other threads dispatch, so it happens once, and after that only flags change."""
    with _lock:
        if (namespace, key) in _installed:
            return
        shim, (serve, entries) = load(), _native.entry_points()
        for name, entry, is_own_only in entries:
            is_wanted = name.startswith(f"{namespace}::") and (on_own_device or not is_own_only)
            if is_wanted and (problem := shim.gemcut_install(name.encode(), key.encode(), serve, entry)):
                raise RuntimeError(f"Gemcut could not register {name}: {problem.decode()}")
        _installed.add((namespace, key))


def watch_route(is_routed: bool) -> None:
    """While CPU tensors are routed to a device, the ops that stay with PyTorch count as fallbacks."""
    if _installed:
        load().gemcut_watch_route(_native.fallback_counter() if is_routed else None)


def aten_overloads() -> list[str]:
    """All that the shim may be given, those of Gemcut's own device too."""
    return [name.removeprefix("aten::") for name, _, _ in _native.entry_points()[1] if name.startswith("aten::")]


def load() -> ctypes.CDLL:
    with _lock:
        return _load()


@functools.cache
def _load() -> ctypes.CDLL:
    require_torch()
    # This gives each overload a kernel that skips boxing, which costs little beside a call on whole lists.
    single = [name for name in aten_overloads() if not name.startswith(("_foreach_", "_fused_adam", "_fused_sgd"))]
    unboxed = "-DGEMCUT_OVERLOADS=" + ",".join(name.replace(".", "_") for name in single)
    shim = _compile.load(_compile.Library("shim", _compile.SOURCES / "shim.cpp", [unboxed]))
    shim.gemcut_install.argtypes = [ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_void_p]
    shim.gemcut_install.restype = ctypes.c_char_p
    for function in (shim.gemcut_verify, shim.gemcut_own_device, shim.gemcut_watch_route):
        function.argtypes = [ctypes.c_void_p]
    share_cuda()
    return shim
