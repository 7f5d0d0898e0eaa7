"""The manual's examples run."""

import re
from pathlib import Path

import gemcut
import pytest

ROOT = Path(__file__).parents[3]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found


@pytest.mark.parametrize("page", ["README.md", "docs/pytorch.md"])
def test_python_examples(page):
    for block in blocks(page, "python"):
        exec(block, {})


def test_heuristics_examples(tmp_path):
    for block in blocks("docs/heuristics.md", "yaml"):
        # For no backend, so that it is checked without changing what the other tests run.
        (tmp_path / "example.yaml").write_text(block.replace("backend: nvidia", "backend: none"))
        gemcut.load_heuristics(tmp_path / "example.yaml")
