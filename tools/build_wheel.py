"""The package's build backend: maturin's, with the OpenCL plugin put beside the native module."""

import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import build_sdist as build_sdist
from maturin import get_requires_for_build_editable as get_requires_for_build_editable
from maturin import get_requires_for_build_wheel as get_requires_for_build_wheel

PLUGINS = Path("hosts/python/gemcut/plugins")


def build_plugin() -> None:
    command = "cargo build --release --locked --package gemcut-opencl --message-format json-render-diagnostics"
    messages = subprocess.run(command.split(), check=True, stdout=subprocess.PIPE).stdout.splitlines()
    built = [file for message in map(json.loads, messages) for file in message.get("filenames", [])]
    library = Path(next(file for file in built if file.endswith("/libgemcut_opencl.so")))
    PLUGINS.mkdir(exist_ok=True)
    # A running program may have the old file mapped.
    (PLUGINS / library.name).unlink(missing_ok=True)
    shutil.copy(library, PLUGINS)


def build_wheel(
    wheel_directory: str, config_settings: Mapping[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    build_plugin()
    return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: Mapping[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    build_plugin()
    return maturin.build_editable(wheel_directory, config_settings, metadata_directory)
