import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
WRITTEN = ["README.md", "docs/performance.md", "docs/speed.svg", "docs/results/h200.json", "docs/results/cpu.json"]
HEADING = json.loads((ROOT / "docs/results/h200.json").read_text())["heading"]


def figures(folder, run=None):
    """Runs the tool on a copy of the docs, and gives the lines that it added to each file."""
    shutil.copytree(ROOT / "docs", folder / "docs")
    shutil.copy(ROOT / "README.md", folder)
    if run:
        (folder / "peers.json").write_text(json.dumps(run))
    command = [sys.executable, ROOT / "tools/figures.py", "--root", folder, *([folder] if run else [])]
    done = subprocess.run(command, capture_output=True, text=True)
    lines = {name: [(root / name).read_text().splitlines() for root in (ROOT, folder)] for name in WRITTEN}
    return done, {name: [line for line in new if line not in old] for name, (old, new) in lines.items() if old != new}


def knn_run(heading=HEADING, gemcut=None):
    times = {"gemcut": gemcut or {"seconds": 0.025}, "eager": {"seconds": 0.5}}
    return {"heading": heading, "rows": [{"group": "distance", "op": "knn", "name": "16384x1000000x128 k=10"} | times]}


def test_the_docs_show_the_saved_results(tmp_path):
    done, changes = figures(tmp_path)
    assert (done.returncode, changes) == (0, {}), done.stderr


def test_a_run_replaces_its_rows_and_nothing_else(tmp_path):
    _, changes = figures(tmp_path, knn_run())
    assert changes["docs/performance.md"] == ["| knn 16384x1000000x128 k=10 | 25 | 20.0× |"]
    assert changes["README.md"] == ["| knn 16384x1000000x128 k=10 | 20.0× |"]
    assert len(changes["docs/results/h200.json"]) == 1 and "docs/speed.svg" in changes


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (knn_run(heading="nvidia:0 is NVIDIA H100"), "the run says 'nvidia:0 is NVIDIA H100'"),
        (knn_run(gemcut={"problem": "the result is wrong"}), "k=10 has no time from gemcut"),
    ],
)
def test_another_card_or_a_failed_row_changes_nothing(tmp_path, run, cause):
    done, changes = figures(tmp_path, run)
    assert (done.returncode, changes) == (1, {}) and cause in done.stderr
