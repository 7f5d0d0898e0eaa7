"""Saves a benchmark's rows in docs/results, and writes every table of figures, and the charts, from what is saved."""

import argparse
import json
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gemcut import _native
from gemcut.bench.__main__ import Row, write

Table = Iterator[list[str]]
RUN_FILES = ("peers.json", "calls.json", "models.json", "device.json", "matrix.json", "training.json", "compile.json")
DISTANCES = [
    *(f"cdist 4096x4096x4096 p={p}" for p in ("1", "10", "2.7", "2", "2 in 4 clusters")),
    *(f"cdist 4096x4096x4096 p=2 in {count} clusters" for count in (40, 128)),
    "cdist 4096x4096x384 p=2 in 8 clusters",
    "cdist 8192x8192x8192 p=2",
    "cdist 1x500000x768 p=2",
    "cdist 16384x16384x3 p=2",
    "cdist_backward 1024x1024x1024 p=1 with forward",
    "knn 16384x1000000x128 k=10",
    "knn 4096x200000x768 k=10 cosine",
    "knn 1x500000x768 k=10",
]
MEMORY_BOUND = [
    *(f"{op} bf16 16384x4096" for op in ("add", "gelu", "layer_norm", "rms_norm", "embedding")),
    *(f"{op} bf16 16384x4096 dim=1" for op in ("softmax", "sum", "cumsum")),
    "copy_ bf16 8192x8192 transposed",
]
ON_THE_CPU = [
    "cdist 1024x1024x256 p=1",
    "cdist 1024x1024x256 p=2",
    "knn 512x50000x64 k=10",
    "knn 1000x50000x384 k=10 cosine",
    "knn 1x200000x128 k=10",
    "argmax f32 1024x4096 dim=1",
    "sum f32 1024x4096 dim=1",
]
GROUPS = {
    "memory": "Memory-bound ops",
    "awkward": "Awkward layouts",
    "training": "Training kernels",
    "uneven": "Uneven distances",
    "random": "Distances at p=2, of random shapes",
    "calls": "Small calls",
    "declined": "Declined calls",
}


def label(row: Row) -> str:
    return f"{row['op']} {row['name']}".strip()


def gain(row: Row, peer: str = "eager") -> float:
    return float(row[peer]["seconds"] / row["gemcut"]["seconds"])


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 9.995 else 1 if ratio < 99.95 else 0}f}×"


def over(row: Row, peer: str = "eager") -> str:
    return times(gain(row, peer)) if "seconds" in row.get(peer, {}) else "-"


def duration(row: Row, per_second: float) -> str:
    return f"{row['gemcut']['seconds'] * per_second:.3g}"


def named(rows: list[Row], labels: list[str]) -> list[Row]:
    by_label = {label(row): row for row in rows}
    return [by_label[name] for name in labels]


def in_group(rows: list[Row], group: str) -> list[Row]:
    return [row for row in rows if row["group"] == group]


def in_milliseconds(rows: list[Row]) -> Table:
    yield ["Workload", "ms", "Speed-up"]
    yield from ([label(row), duration(row, 1e3), over(row)] for row in rows)


def on_the_cpu(rows: list[Row]) -> Table:
    yield ["Workload", "ms", "Speed-up", "Over FAISS"]
    yield from ([label(row), duration(row, 1e3), over(row), over(row, "faiss")] for row in named(rows, ON_THE_CPU))


def memory_bound(rows: list[Row]) -> Table:
    yield ["Workload", "µs", "Over eager", "Over torch.compile", "Over FlagGems"]
    for row in named(rows, MEMORY_BOUND):
        name = label(row).replace(" bf16", "").replace(" 16384x4096", "")
        yield [name, duration(row, 1e6), *(over(row, peer) for peer in ("eager", "compile", "flaggems"))]


def groups(rows: list[Row]) -> Table:
    yield ["Group", "Rows", "Median speed-up", "Worst"]
    for group, name in GROUPS.items():
        gains = [gain(row) for row in in_group(rows, group)]
        yield [name, str(len(gains)), times(statistics.median(gains)), times(min(gains))]


def on_the_device(rows: list[Row]) -> Table:
    calls = sorted(in_group(rows, "device calls"), key=gain)
    yield from in_milliseconds(in_group(rows, "device models"))
    yield [f"Median of {len(calls)} small calls", duration(calls[len(calls) // 2], 1e3), over(calls[len(calls) // 2])]
    yield ["The worst of those", duration(calls[0], 1e3), over(calls[0])]


def on_matrix_units(rows: list[Row]) -> Table:
    yield from in_milliseconds(in_group(rows, "matrix"))
    gains = [gain(row) for row in in_group(rows, "matrix products")]
    yield [f"Geometric mean of {len(gains)} other products", "-", times(statistics.geometric_mean(gains))]
    yield ["The worst of those", "-", times(min(gains))]
    yield from ([label(row), duration(row, 1e3), over(row)] for row in in_group(rows, "portable models"))


def compiled(rows: list[Row]) -> Table:
    yield ["Model", "ms", "Over eager", "Over Inductor", "Portable, over eager", "Warm-up, s", "Peak, of eager's"]
    for row in in_group(rows, "compiled"):
        ours, eager = row["gemcut"], row["eager"]
        gains = over(row), over(row, "inductor"), times(eager["seconds"] / row["portable"]["seconds"])
        warm_up = f"{ours['warm_up'] - row['aot_eager']['warm_up']:+.1f}"
        yield [label(row), duration(row, 1e3), *gains, warm_up, f"{ours['mib'] / eager['mib']:.0%}"]


def headlines(rows: list[Row]) -> Table:
    yield ["On an H200", "Speed-up"]
    yield from ([label(row), over(row)] for row in named(rows, [DISTANCES[i] for i in (0, 3, 4, 12)]))
    yield ["Memory-bound ops, median", times(statistics.median(map(gain, in_group(rows, "memory"))))]
    yield from ([f"Eager {label(row)}", over(row)] for row in in_group(rows, "models"))


# Each table follows a comment with its name, and reads the saved result of one device.
TABLES: dict[str, tuple[str, Callable[[list[Row]], Table]]] = {
    "distances": ("h200", lambda rows: in_milliseconds(named(rows, DISTANCES))),
    "memory-bound": ("h200", memory_bound),
    "groups": ("h200", groups),
    "models": ("h200", lambda rows: in_milliseconds(in_group(rows, "models"))),
    "device": ("h100", on_the_device),
    "matrix": ("h100", on_matrix_units),
    "compiled": ("h200", compiled),
    "layers": ("h100", lambda rows: in_milliseconds(in_group(rows, "layers"))),
    "cpu": ("cpu", on_the_cpu),
    "headlines": ("h200", headlines),
}


def with_tables(page: str, results: dict[str, Any]) -> str:
    def table(found: re.Match[str]) -> str:
        device, cells = TABLES[found[2]]
        header, *rows = cells(results[device]["rows"])
        head, *body = (f"| {' | '.join(row)} |\n" for row in (header, *rows))
        return "".join([found[1], head, "|---|", "--:|" * (len(header) - 1), "\n", *body])

    return re.sub(r"(<!-- figures: (\S+) -->\n)(?:\|.*\n)*", table, page)


def chart(title: str, rows: list[Row], series: dict[str, str]) -> str:
    """`series` has each side's name in the legend."""
    bars = [
        {"label": label(row), "values": [row["eager"]["seconds"] / row[side]["seconds"] for side in series]}
        for row in rows
    ]
    fields = {"title": title, "unit": "×", "baseline": 1, "series": list(series.values()), "rows": bars}
    return _native.chart(json.dumps(fields))


def merge(results: dict[str, Any], run: dict[str, Any]) -> None:
    """A row replaces the saved one whole, so that it is only ever compared with peers from its own run."""
    saved = next((result for result in results.values() if result["heading"] == run["heading"]), None)
    if not saved:
        known = " and ".join(repr(result["heading"]) for result in results.values())
        raise ValueError(f"the run says {run['heading']!r}, but the saved results are for {known}")
    rows = {(row["group"], label(row)): row for row in saved["rows"]}
    for row in run["rows"]:
        if absent := [
            side for side in ("gemcut", "eager") if "seconds" not in row[side] and "declined" not in row[side]
        ]:
            raise ValueError(f"{label(row)} has no time from {' or '.join(absent)}")
        if "seconds" in row["gemcut"]:
            rows[row["group"], label(row)] = row
    saved["rows"] = list(rows.values())


def as_json(result: dict[str, Any]) -> str:
    """A row to a line, so that a change shows which were timed again."""
    rows = ",\n".join(map(json.dumps, result["rows"]))
    return f'{{"heading": {json.dumps(result["heading"])}, "rows": [\n{rows}\n]}}'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, metavar="FOLDER", help="where a benchmark wrote its JSON")
    parser.add_argument("--root", type=Path, default=Path(__file__).parents[1], help="the repository")
    options = parser.parse_args()
    docs = options.root / "docs"
    results = {path.stem: json.loads(path.read_bytes()) for path in (docs / "results").glob("*.json")}
    for folder in options.runs:
        if not (paths := [folder / name for name in RUN_FILES if (folder / name).exists()]):
            raise ValueError(f"{folder} has none of {', '.join(RUN_FILES)}")
        for path in paths:
            merge(results, json.loads(path.read_bytes()))
    texts = {docs / "results" / f"{device}.json": as_json(result) for device, result in results.items()}
    for page in (*(docs / f"{name}.md" for name in ("performance", "compile", "layers")), options.root / "README.md"):
        texts[page] = with_tables(page.read_text(encoding="utf-8"), results).removesuffix("\n")
    ops, models = (
        named(results["h200"]["rows"], DISTANCES + MEMORY_BOUND),
        in_group(results["h200"]["rows"], "compiled"),
    )
    texts[docs / "speed.svg"] = chart("Times faster than PyTorch eager on an H200", ops, {"gemcut": "Gemcut"})
    ways = {"gemcut": "Gemcut", "portable": "Gemcut, portable", "inductor": "Inductor"}
    texts[docs / "compile.svg"] = chart("Compiled models: times faster than eager on an H200", models, ways)
    for path, text in texts.items():
        write(path, text)


if __name__ == "__main__":
    try:
        main()
    except KeyError as error:
        sys.exit(f"error: the results lack {error}")
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
