"""Compiling the shim, and its cache."""

import subprocess
from pathlib import Path

import pytest
import torch
from conftest import output_of, start_python
from gemcut import _compile


def test_the_shim_is_compiled_once_and_outlasts_a_full_or_damaged_cache(tmp_path):
    script = "import gemcut, torch; gemcut.enable(); print(torch.cdist(torch.ones(1, 4), torch.zeros(1, 4)).item())"
    outputs = [output_of(process) for process in [start_python(script, GEMCUT_CACHE_DIR=tmp_path) for _ in range(3)]]
    assert all(output.endswith("2.0\n") for output in outputs)
    assert sum("compiling the shim" in output for output in outputs) == 1
    assert not any("unboxed" in output for output in outputs)

    (library,) = tmp_path.glob("shims/*.so")
    full_cache = f"""
import errno, shutil, subprocess, gemcut._shim
def copy(source, target, original=shutil.copy):
    if 'full' in str(target.parent.parent.name): raise OSError(errno.ENOSPC, 'No space left')
    return original(source, target)
def compiler(command, **options):
    if 'OVERLOADS' in command[-1]: return subprocess.CompletedProcess(command, 1)
    return subprocess.CompletedProcess(shutil.copyfile({str(library)!r}, command[-1]), 0)
import torch
shutil.copy, subprocess.run = copy, compiler
{script}"""
    output = output_of(start_python(full_cache, GEMCUT_CACHE_DIR=tmp_path / "full"))
    assert "cannot be cached" in output and "unboxed kernels did not compile" in output and output.endswith("2.0\n")

    library.write_bytes(library.read_bytes()[:5000])
    failed = start_python(script, GEMCUT_CACHE_DIR=tmp_path, PATH="", CXX="")
    assert "needs a C++ compiler" in (output := failed.communicate()[0]) and "apt install g++" in output


def test_headers_are_found_where_conda_keeps_them_and_named_when_absent(tmp_path, monkeypatch):
    package = tmp_path / "lib/python3/site-packages/torch"
    (package / "lib").mkdir(parents=True)
    (package / "lib/libc10.so").symlink_to("../../../../libc10.so")
    headers = Path(torch.__file__).parent / "include"
    monkeypatch.setattr(torch, "__file__", str(package / "__init__.py"))
    options, shim = _compile._options(), _compile.Library("shim", _compile.SOURCES / "shim.cpp")
    with pytest.raises(RuntimeError, match="needs PyTorch's C.. headers.*libtorch-dev"):
        _compile._compile(shim, options, tmp_path / "shim.so")

    (tmp_path / "include").symlink_to(headers)
    # The options are the cache's key, and a compiled shim outlasts the headers.
    assert _compile._options() == options
    subprocess.run(["c++", "-M", shim.source, *options], check=True, stdout=subprocess.DEVNULL)
