"""Puts one run of both benchmarks into the H100 tables of docs/performance.md, and draws the README's chart.

The peers' benchmark is long, so it may be run in parts, each into a subfolder; they are read in order of name.
This then prints the figures that the prose quotes, to be put in by hand.
"""

import argparse
import json
import re
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gemcut import _native
from gemcut.bench.__main__ import Row, write

CARD = "H100"
Cells = list[str]


def read_run(folder: Path) -> tuple[dict[str, Any], list[Row]]:
    """The ceilings, and each row of the peers' benchmark with that of `gemcut bench` under `rust`."""
    alone = json.loads((folder / "bench.json").read_text())
    parts = [json.loads(path.read_text()) for path in sorted(folder.rglob("peers.json"))]
    for device in (alone["name"], *(part["heading"] for part in parts)):
        if CARD not in device:
            raise ValueError(f"the page's figures are for an {CARD}, but the run says {device!r}")
    rust = {label(row): row for row in alone["rows"]}
    rows = [row | {"rust": rust.get(label(row), {})} for part in parts for row in part["rows"]]
    for (group, name), count in Counter((row["group"], label(row)) for row in rows).items():
        if count > 1:
            raise ValueError(f"{folder} holds {count} times for {name} in the group {group}")
    for row in rows:
        if absent := [side for side in ("rust", "gemcut", "eager") if "seconds" not in row[side]]:
            raise ValueError(f"{label(row)} has no time from {' or '.join(absent)}")
    return alone, rows


def label(row: Row) -> str:
    return f"{row['op']} {row['name']}"


def gain(row: Row, peer: str = "eager") -> float:
    return float(row[peer]["seconds"] / row["gemcut"]["seconds"])


def over(row: Row, peer: str = "eager") -> str:
    """Empty if the peer was left out, or failed on this row."""
    if "seconds" not in row.get(peer, {}):
        return ""
    ratio = gain(row, peer)
    return f"{ratio:.{2 if ratio < 9.995 else 1 if ratio < 99.95 else 0}f}×"


def microseconds(row: Row, side: str = "gemcut") -> str:
    return f"{row[side]['seconds'] * 1e6:.1f}"


def of_groups(rows: list[Row], *groups: str) -> list[Row]:
    return [row for row in rows if row["group"] in groups]


def by_shape(rows: list[Row], group: str, norms: list[str]) -> Iterator[tuple[str, list[Row]]]:
    named = {row["name"]: row for row in of_groups(rows, group)}
    for shape in dict.fromkeys(name.rpartition(" p=")[0] for name in named):
        yield shape, [named[f"{shape} p={p}"] for p in norms]


def distances(rows: list[Row]) -> Iterator[Cells]:
    for row in of_groups(rows, "distance"):
        times = [f"{row[side]['seconds'] * 1e3:.4g}" for side in ("rust", "gemcut", "eager")]
        yield [f"`{row['op']}`", row["name"], *times, over(row)]


def sweep(rows: list[Row]) -> Iterator[Cells]:
    for shape, norms in by_shape(rows, "sweep", ["1", "2", "10"]):
        yield [shape.partition("x")[0], *(f"{over(row)} ({over(row, 'compile')})".removesuffix(" ()") for row in norms)]


def uneven(rows: list[Row]) -> Iterator[Cells]:
    for shape, norms in by_shape(rows, "uneven", ["1", "2", "2.7"]):
        yield [shape, microseconds(norms[0]), *map(over, norms)]


def memory_bound(rows: list[Row]) -> Iterator[Cells]:
    named = {(row["op"], row["name"]): row for row in of_groups(rows, "memory", "products")}
    for op, shape in [(op, name.removeprefix("f32")) for op, name in named if name.startswith("f32")]:
        # randn has no input to be named after.
        cells = [f"`{op}`", shape.strip() or "2^26"]
        for row in (named[op, dtype + shape] for dtype in ("f32", "bf16")):
            cells += [microseconds(row), *(over(row, peer) for peer in ("eager", "compile", "flaggems"))]
        yield cells


# Each table is found by how its header starts.
TABLES = {
    "| Op | Workload | From Rust, ms |": distances,
    "| Rows, rows and features |": sweep,
    "| `cdist` on awkward shapes |": uneven,
    "| Op | Workload | f32, µs |": memory_bound,
}


def with_table(page: str, header: str, table: list[Cells]) -> str:
    found = re.search(rf"^{re.escape(header)}.*\n.*\n((?:\|.*\n)+)", page, re.MULTILINE)
    if not found:
        raise ValueError(f"the page has no table that starts with {header!r}")
    if len(table) < (count := found[1].count("\n")):
        raise ValueError(f"the run has {len(table)} of the {count} rows under {header!r}; run both benchmarks whole")
    lines = ["|" + "".join(f" {cell} |" if cell else " |" for cell in cells) + "\n" for cells in table]
    return page[: found.start(1)] + "".join(lines) + page[found.end(1) :]


def chart(rows: list[Row]) -> str:
    shown = of_groups(rows, "distance") + [row for row in of_groups(rows, "memory") if row["name"].startswith("bf16")]
    bars = [{"label": label(row), "values": [gain(row)]} for row in shown]
    title = f"Times faster than PyTorch eager on an {CARD}"
    return _native.chart(json.dumps({"title": title, "unit": "×", "baseline": 1, "series": ["Gemcut"], "rows": bars}))


def quoted(ceilings: dict[str, Any], rows: list[Row]) -> Iterator[str]:
    copy, fill = (ceilings[f"{name}_bytes_per_second"] / 1e12 for name in ("copy", "fill"))
    yield f"Copy {copy:.2f} TB/s, fill {fill:.2f} TB/s, an empty launch {ceilings['launch_seconds'] * 1e6:.1f} µs"
    left_out = re.compile(r"clone .*|softmax .* dim=0|cat .* dim=1")
    for group in ("memory", "awkward", "training"):
        own = [row for row in of_groups(rows, group) if group != "memory" or not left_out.fullmatch(label(row))]
        yield f"{group}: geometric mean {statistics.geometric_mean(map(gain, own)):.2f}× over {len(own)} rows"
        yield from (f"  behind: {label(row)} {over(row)}" for row in own if gain(row) < 1)
    yield "Furthest from their ceilings:"
    for row in sorted(rows, key=lambda row: row["rust"]["of_ceiling"])[:5]:
        share, ceiling = row["rust"]["of_ceiling"], row["rust"]["ceiling"]
        yield f"  {label(row)}: {microseconds(row, 'rust')} µs, {share:.0%} of {ceiling}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", type=Path, default=Path("gemcut-bench"), help="the benchmarks' folder")
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[1] / "docs", metavar="FOLDER")
    options = parser.parse_args()
    ceilings, rows = read_run(options.run)
    page = (options.docs / "performance.md").read_text(encoding="utf-8")
    for header, table in TABLES.items():
        page = with_table(page, header, list(table(rows)))
    summary = "\n".join(quoted(ceilings, rows))
    for name, text in {"performance.md": page.removesuffix("\n"), "speed.svg": chart(rows)}.items():
        write(options.docs / name, text)
    print(summary)


if __name__ == "__main__":
    try:
        main()
    except KeyError as error:
        sys.exit(f"error: the run lacks {error}; run both benchmarks whole")
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
