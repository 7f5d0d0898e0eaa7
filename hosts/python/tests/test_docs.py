"""The manual's examples run."""

import re
import subprocess
import sys
from pathlib import Path

import gemcut
import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

ROOT = Path(__file__).parents[3]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found


@pytest.mark.parametrize("page", ["README.md", "docs/pytorch.md"])
def test_python_examples(page):
    # The others are in ../device_tests.
    for block in [block for block in blocks(page, "python") if "gemcut.device(" not in block]:
        exec(block, {})


def test_command_examples(tmp_path):
    points = np.eye(3, dtype="f4")
    np.save(tmp_path / "a.npy", points)
    np.save(tmp_path / "b.npy", points)
    save_file({"queries": points, "keys": points}, tmp_path / "model.safetensors")
    for line in blocks("docs/command.md", "console")[0].splitlines():
        subprocess.run([sys.executable, "-m", *line.removeprefix("$ ").split()], cwd=tmp_path, check=True)
    assert (np.load(tmp_path / "distances.npy") == 2 - 2 * points).all()


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / file if file else page).read_text(), re.M)
            assert not heading or heading in [found.lower().replace(" ", "-") for found in headings], (page, heading)


def test_the_c_example_builds_with_dlpacks_own_header():
    command = ["g++", "-fsyntax-only", "-Wall", "-Werror", "-xc++", "-Ihosts/c/include", "-"]
    dlpack = Path(torch.__file__).parent / "include/ATen/dlpack.h"
    # The header's own struct, under other names, must match DLPack's.
    own = re.search("#else\n(.*?)#endif", (ROOT / "hosts/c/include/gemcut.h").read_text(), re.S)[1]
    fields = "data device.device_type device.device_id ndim dtype.code dtype.bits dtype.lanes shape strides byte_offset"
    checks = [f"offsetof(own_tensor, {field}) == offsetof(DLTensor, {field})" for field in fields.split()]
    source = f"""#include "{dlpack}"
        #include "examples/c-host/nearest.c"
        {own.replace("gemcut_", "own_")}
        static_assert(sizeof(own_tensor) == sizeof(DLTensor) && {" && ".join(checks)});
        DLTensor *same(gemcut_tensor *tensor) {{ return tensor; }}"""
    subprocess.run(command, input=source, text=True, cwd=ROOT, check=True)


def test_heuristics_examples(tmp_path):
    for block in blocks("docs/heuristics.md", "yaml"):
        # For no backend, so that it is checked without changing what the other tests run.
        (tmp_path / "example.yaml").write_text(re.sub(r"backend: \w+", "backend: none", block))
        gemcut.load_heuristics(tmp_path / "example.yaml")
