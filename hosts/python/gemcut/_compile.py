"""Compiles and loads the C++ in `shim/`.

PyTorch's C++ interface changes with every build, so it is compiled here and cached for that exact build.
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
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gemcut import _native

SOURCES = Path(__file__).parent / "shim"
NEWEST_TESTED_TORCH = (2, 11)


@dataclass(frozen=True)
class Library:
    name: str
    source: Path
    # Options that rely on PyTorch's private members, which a later release may rename. It can do without them.
    unboxed: Sequence[str] = ()


def release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2])


def load(library: Library) -> ctypes.CDLL:
    try:
        return _load_from(library, _native.cache_dir("shims"))
    except OSError as error:
        print(f"gemcut: the {library.name} cannot be cached: {error}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            return _load_from(library, Path(folder))


def _load_from(library: Library, folder: Path) -> ctypes.CDLL:
    import torch

    options = _options()
    build = [
        torch.__version__,
        torch.version.git_version,
        platform.machine(),
        _native.VERSION,
        library.unboxed,
        options,
    ]
    sources = [source.read_text() for source in (library.source, *sorted(SOURCES.rglob("*.h")))]
    key = hashlib.sha256(repr([build, sources]).encode()).hexdigest()[:32]
    binary, checksum = folder / f"{key}.so", folder / f"{key}.sha256"

    def digest() -> bytes:
        return hashlib.sha256(binary.read_bytes()).digest()

    def is_sound() -> bool:
        return binary.is_file() and checksum.is_file() and checksum.read_bytes() == digest()

    if not is_sound():
        with open(folder / f"{key}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not is_sound():
                _compile(library, options, binary)
                checksum.write_bytes(digest())
    return ctypes.CDLL(str(binary.absolute()))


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
        # As PyTorch's own builds have it. Some of its classes differ without it.
        "-DNDEBUG",
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        f"-DGEMCUT_NEWER_THAN_TESTED={int(release(torch.__version__) > NEWEST_TESTED_TORCH)}",
        *(f"-I{folder}" for folder in _header_folders()),
        *(f"-L{Path(torch.__file__).parent / 'lib'}", "-lc10", "-ltorch_cpu"),
        *([f"-DGEMCUT_{gpu.upper()}", f"-ltorch_{gpu}"] if gpu else []),
    ]


def _compile(library: Library, options: list[str], binary: Path) -> None:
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
        f"gemcut: compiling the {library.name} for this PyTorch build, once; it takes about 25 seconds",
        file=sys.stderr,
        flush=True,
    )
    # Away from the cache, so that a full one is an OSError and not a compiler's failure.
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch) / binary.name
        command = [*compiler, str(library.source), *options, "-o", str(built)]
        run = functools.partial(subprocess.run, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        if (done := run([*command, *library.unboxed])).returncode != 0:
            if not library.unboxed or (done := run(command)).returncode != 0:
                details = f"{shlex.join(command)}\n{done.stderr[-4000:]}"
                raise RuntimeError(f"Gemcut's {library.name} did not compile; it needs g++ 10 or later.\n{details}")
            print("gemcut: unboxed kernels did not compile here, so each call costs a little more", file=sys.stderr)
        # A running process may have the old file mapped. Only the lock's holder writes this one.
        Path(shutil.copy(built, binary.with_suffix(".new"))).replace(binary)
