import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
# Each row's group, op and name, and its microseconds from Rust, through PyTorch, eager and compiled.
TIMES = [
    ("distance", "cdist", "9x9x9 p=2 in 4 clusters", 6100, 6250, 2500, None),
    ("sweep", "cdist", "32x32x32 p=1", 4, 5, 6, 4),
    ("sweep", "cdist", "32x32x32 p=2", 4, 5, 61.5, None),
    ("sweep", "cdist", "32x32x32 p=10", 4, 5, 1000, 49.99),
    ("uneven", "cdist", "20 of 9x11x17 p=1", 30, 40, 80, None),
    ("uneven", "cdist", "20 of 9x11x17 p=2", 30, 40, 120, None),
    ("uneven", "cdist", "20 of 9x11x17 p=2.7", 30, 40, 160, None),
    ("memory", "sum", "f32 8x8 dim=0", 90, 100, 200, 90),
    ("memory", "sum", "bf16 8x8 dim=0", 40, 50, 400, None),
    ("memory", "clone", "f32 8x8", 90, 100, 100, None),
    ("memory", "clone", "bf16 8x8", 40, 50, 50, None),
    ("awkward", "gelu", "f32 3x3", 9, 10, 9, None),
    ("training", "pow", "f32 3x3", 9, 10, 30, None),
]


def figures(folder, times=TIMES, card="NVIDIA H100"):
    """Runs the tool on the real page, cut to one row in each table."""
    page = re.sub(r"(\|--.*\n\|.*\n)(\|.*\n)+", r"\1", (ROOT / "docs/performance.md").read_text())
    (folder / "performance.md").write_text(page)
    alone = {"name": card, "copy_bytes_per_second": 2e12, "fill_bytes_per_second": 3e12, "launch_seconds": 3e-6}
    alone["rows"], rows = [], []
    for group, op, name, *each in times:
        rust, *sides = [{"seconds": time / 1e6} if time else {"problem": "it failed"} for time in each]
        alone["rows"].append({"op": op, "name": name, "ceiling": "copy", "of_ceiling": 1 / each[0]} | rust)
        peers = dict(zip(("gemcut", "eager", "compile"), sides, strict=True))
        rows.append({"group": group, "op": op, "name": name} | peers)
    (folder / "bench.json").write_text(json.dumps(alone))
    for name, part in {"a": rows[:2], "b": rows[2:]}.items():
        (folder / name).mkdir()
        (folder / name / "peers.json").write_text(json.dumps({"heading": f"nvidia:0 is {card}", "rows": part}))
    command = [sys.executable, ROOT / "tools/figures.py", folder, "--docs", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    return done, page, (folder / "performance.md").read_text()


def test_a_run_replaces_its_tables_and_nothing_else(tmp_path):
    done, before, after = figures(tmp_path)
    assert [line for line in after.splitlines() if line not in before.splitlines()] == [
        "| `cdist` | 9x9x9 p=2 in 4 clusters | 6.1 | 6.25 | 2.5 | 0.40× |",
        "| 32 | 1.20× (0.80×) | 12.3× | 200× (10.0×) |",
        "| 20 of 9x11x17 | 40.0 | 2.00× | 3.00× | 4.00× |",
        "| `sum` | 8x8 dim=0 | 100.0 | 2.00× | 0.90× | | 50.0 | 8.00× | | |",
        "| `clone` | 8x8 | 100.0 | 1.00× | | | 50.0 | 1.00× | | |",
    ], done.stderr
    assert after.count("\n") == before.count("\n") + 1
    assert "0.40×" in (tmp_path / "speed.svg").read_text()
    assert "memory: geometric mean 4.00× over 2 rows" in done.stdout and "behind: gelu f32 3x3 0.90×" in done.stdout
    assert "ceilings:\n  cdist 9x9x9 p=2 in 4 clusters: 6100.0 µs" in done.stdout


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"card": "NVIDIA H200"}, "for an H100, but the run says 'NVIDIA H200'"),
        ({"times": TIMES[1:]}, "0 of the 1 rows"),
        ({"times": TIMES[:2] + TIMES[3:]}, "lacks '32x32x32 p=2'"),
        ({"times": TIMES + TIMES[:1]}, "holds 2 times for cdist 9x9x9"),
        ({"times": [*TIMES, ("awkward", "tril", "f32 3x3", 9, None, 9, 9)]}, "tril f32 3x3 has no time from gemcut"),
    ],
)
def test_another_card_or_part_of_a_run_changes_nothing(tmp_path, change, cause):
    done, before, after = figures(tmp_path, **change)
    assert done.returncode == 1 and cause in done.stderr
    assert after == before and not (tmp_path / "speed.svg").exists()
