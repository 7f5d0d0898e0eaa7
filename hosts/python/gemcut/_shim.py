"""Compiles and loads `shim.cpp`, which puts Gemcut into PyTorch's dispatcher.

PyTorch's C++ interface changes with every build, so the shim is compiled here and cached for that exact build.
"""

import ctypes
import fcntl
import functools
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from gemcut import _fork, _native

Recorder = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p)

_SOURCES = Path(__file__).parent / "shim"
_OLDEST_TORCH, _NEWEST_TESTED_TORCH = (2, 10), (2, 11)
_lock = _fork.safe_lock()
_installed: set[str] = set()


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2])


def require_torch() -> None:
    try:
        import torch
    except ImportError as error:
        raise ImportError("this needs PyTorch 2.10 or later; without it, use gemcut.ops") from error
    if _release(torch.__version__) < _OLDEST_TORCH:
        raise ImportError(f"Gemcut needs PyTorch 2.10 or later, but this is {torch.__version__}")


def replace_aten_kernels(prepare: Callable[[], None]) -> None:
    """`prepare` runs once, just before the kernels are registered."""
    _install("aten", prepare)


def add_own_kernels() -> None:
    _install("_gemcut_kernels")


def _install(namespace: str, prepare: Callable[[], None] = lambda: None) -> None:
    """Registering is unsafe while other threads dispatch, so it happens once, and after that only flags change."""
    if namespace in _installed:
        return
    import torch

    with _lock:
        if namespace in _installed:
            return
        shim = load()
        prepare()
        serve, entries = _native.entry_points(torch.version.hip is not None)
        for name, entry in entries:
            if name.startswith(f"{namespace}::") and (problem := shim.gemcut_install(name.encode(), serve, entry)):
                raise RuntimeError(f"Gemcut could not register {name}: {problem.decode()}")
        _installed.add(namespace)


def load() -> ctypes.CDLL:
    with _lock:
        return _load()


@functools.cache
def _load() -> ctypes.CDLL:
    require_torch()
    try:
        shim = _load_from(_native.cache_dir("shims"))
    except OSError as error:
        print(f"gemcut: the shim cannot be cached: {error}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            shim = _load_from(Path(folder))
    shim.gemcut_install.argtypes = [ctypes.c_char_p, ctypes.c_void_p, ctypes.c_void_p]
    shim.gemcut_install.restype = ctypes.c_char_p
    shim.gemcut_verify.argtypes = [ctypes.c_void_p]
    return shim


def _load_from(folder: Path) -> ctypes.CDLL:
    import torch

    options = _options()
    build = [torch.__version__, torch.version.git_version, platform.machine(), _native.VERSION, _unboxed(), *options]
    sources = [source.read_text() for source in sorted(_SOURCES.iterdir())]
    key = hashlib.sha256(repr([build, sources]).encode()).hexdigest()[:32]
    library, checksum = folder / f"{key}.so", folder / f"{key}.sha256"

    def digest() -> bytes:
        return hashlib.sha256(library.read_bytes()).digest()

    def is_sound() -> bool:
        return library.is_file() and checksum.is_file() and checksum.read_bytes() == digest()

    if not is_sound():
        with open(folder / f"{key}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not is_sound():
                _compile(options, library)
                checksum.write_bytes(digest())
    return ctypes.CDLL(str(library.absolute()))


def _header_folders() -> list[Path]:
    """A wheel holds PyTorch's headers. conda's package only links to its libraries, and the headers are with those."""
    import torch

    root = Path(torch.__file__).parent
    library = root / "lib/libc10.so"
    return [root / "include", *([library.resolve().parents[1] / "include"] if library.is_symlink() else [])]


def _options() -> list[str]:
    import torch

    gpu = "hip" if torch.version.hip else "cuda" if torch.version.cuda else None
    return [
        *("-std=c++20", "-O2", "-shared", "-fPIC", "-w", "-fvisibility=hidden", "-s"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        f"-DGEMCUT_NEWER_THAN_TESTED={int(_release(torch.__version__) > _NEWEST_TESTED_TORCH)}",
        *(f"-I{folder}" for folder in _header_folders()),
        *(f"-L{Path(torch.__file__).parent / 'lib'}", "-lc10", "-ltorch_cpu"),
        *([f"-DGEMCUT_{gpu.upper()}", f"-ltorch_{gpu}"] if gpu else []),
    ]


def _unboxed() -> str:
    """The option that gives each overload a kernel which skips boxing."""
    return "-DGEMCUT_OVERLOADS=" + ",".join(name.replace(".", "_") for name, _, _ in _native.overloads())


def _compile(options: list[str], library: Path) -> None:
    named = shlex.split(os.environ.get("CXX", ""))
    compiler = named or [name for name in ("c++", "g++", "clang++") if shutil.which(name)][:1]
    if not compiler or not shutil.which(compiler[0]):
        problem = f"CXX={named[0]} is not one" if named else "found none"
        raise RuntimeError(
            f"Gemcut needs a C++ compiler, once for each PyTorch build, and {problem}. Install g++ 10 or later "
            "(`apt install g++`, `dnf install gcc-c++` or `conda install cxx-compiler`), or set CXX to one."
        )
    folders = _header_folders()
    if not any((folder / "ATen/ATen.h").is_file() for folder in folders):
        raise RuntimeError(
            f"Gemcut needs PyTorch's C++ headers, once for each build, and found none in {folders[0]}. Install them "
            "(`apt install libtorch-dev` beside Debian's python3-torch), or use PyTorch from pip or conda-forge."
        )
    print(
        "gemcut: compiling the shim for this PyTorch build, once; it takes about 25 seconds",
        file=sys.stderr,
        flush=True,
    )
    # Away from the cache, so that a full one is an OSError and not a compiler's failure.
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch) / library.name
        command = [*compiler, str(_SOURCES / "shim.cpp"), *options, "-o", str(built)]
        run = functools.partial(subprocess.run, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        # Unboxed kernels rely on PyTorch's private members, which a later release may rename.
        if run([*command, _unboxed()]).returncode != 0:
            if (done := run(command)).returncode != 0:
                details = f"{shlex.join(command)}\n{done.stderr[-4000:]}"
                raise RuntimeError(f"Gemcut's shim did not compile; it needs g++ 10 or later.\n{details}")
            print("gemcut: unboxed kernels did not compile here, so each call costs a little more", file=sys.stderr)
        # A running process may have the old file mapped. Only the lock's holder writes this one.
        Path(shutil.copy(built, library.with_suffix(".new"))).replace(library)
