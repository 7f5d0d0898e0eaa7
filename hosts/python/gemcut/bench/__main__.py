"""Times Gemcut beside PyTorch eager, torch.compile, FlagGems on a GPU and FAISS on the CPU, each in its own process."""

import argparse
import importlib.util
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from gemcut import _native

PEERS = {"gemcut": "Gemcut", "eager": "PyTorch", "compile": "torch.compile", "flaggems": "FlagGems", "faiss": "FAISS"}
Row = dict[str, Any]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m gemcut.bench", description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", help="the ops to time; by default all")
    parser.add_argument("--device", help="cpu, nvidia:0, amd:0, or a device that shares the host's memory")
    parser.add_argument(
        "--only", metavar="TEXT", help="only the workloads whose group, op or name holds this; A|B is either"
    )
    parser.add_argument("--without", nargs="+", default=[], choices=list(PEERS)[2:], help="peers to leave out")
    parser.add_argument(
        "--out", type=Path, default=Path("gemcut-bench"), metavar="FOLDER", help="for the table, JSON and chart"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    return parser.parse_args()


def listing(options: argparse.Namespace) -> dict[str, Any]:
    flags = [f"--{name}={value}" for name in ("device", "only") if (value := getattr(options, name))]
    command = [sys.executable, "-m", "gemcut", "bench", "--list", *flags, "--", *options.ops]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    return dict(json.loads(done.stdout)) if done.returncode == 0 else sys.exit(done.returncode)


def run_peer(peer: str, device: str, workloads: list[Row]) -> list[Row]:
    """Each workload's `seconds` or `problem`. A peer that dies on one starts again at the next."""
    results: list[Row] = []
    while len(results) < len(workloads):
        command = [sys.executable, "-m", "gemcut.bench.worker", peer, device]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
            assert worker.stdin and worker.stdout
            with worker.stdin:
                json.dump(workloads[len(results) :], worker.stdin)
            if not worker.stdout.readline():
                return results + [{"problem": "it did not start"}] * (len(workloads) - len(results))
            for line in worker.stdout:
                results.append(json.loads(line))
                if sys.stderr.isatty() or len(results) % 20 == 0 or len(results) == len(workloads):
                    print(
                        f"{PEERS[peer]}: {len(results)}/{len(workloads)}",
                        end="\r" if sys.stderr.isatty() else "\n",
                        file=sys.stderr,
                    )
        if len(results) < len(workloads):
            results.append({"problem": f"it died with status {worker.returncode}"})
    return results


def speed_up(row: Row, peer: str) -> float | None:
    """How many times faster than PyTorch eager."""
    theirs, own = row["eager"].get("seconds"), row[peer].get("seconds")
    return theirs / own if theirs and own else None


def as_table(rows: list[Row], peers: list[str]) -> str:
    lines = ["| Op | Workload | " + "".join(f"{PEERS[peer]}, ms | " for peer in peers) + "Speed-up |"]
    lines.append("|---|---|" + "--:|" * (len(peers) + 1))
    for row in rows:
        times = [f"{row[peer]['seconds'] * 1e3:.4g}" if "seconds" in row[peer] else "-" for peer in peers]
        gain = speed_up(row, "gemcut")
        lines.append(f"| `{row['op']}` | {row['name']} | {' | '.join(times)} | {f'{gain:.2f}×' if gain else '-'} |")
    problems = [(row, peer) for row in rows for peer in peers if "problem" in row[peer]]
    return (
        "\n".join(lines)
        + "\n"
        + "".join(f"\n- {PEERS[peer]}, {row['op']} {row['name']}: {row[peer]['problem']}" for row, peer in problems)
    )


def write(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text + "\n", encoding="utf-8")
    draft.replace(path)


def main() -> int:
    options = parse()
    if not importlib.util.find_spec("torch"):
        sys.exit("error: this needs PyTorch; without it, use `gemcut bench`")
    report = listing(options)
    options.out.mkdir(parents=True, exist_ok=True)
    workloads, on_gpu = report.pop("workloads"), not report["shares_host_memory"]
    absent = [] if on_gpu and importlib.util.find_spec("flag_gems") else ["flaggems"]
    has_search = report["device"] == "cpu" and any(workload["op"] == "knn" for workload in workloads)
    absent += [] if has_search and importlib.util.find_spec("faiss") else ["faiss"]
    peers = [peer for peer in PEERS if peer not in options.without + absent]
    results = {peer: run_peer(peer, report["device"], workloads) for peer in peers}
    rows = [
        {key: workload[key] for key in ("group", "op", "name")} | {peer: results[peer][number] for peer in peers}
        for number, workload in enumerate(workloads)
    ]

    charted = [peer for peer in peers if peer != "eager"]
    bars = [
        {"label": f"{row['op']} {row['name']}", "values": [speed_up(row, peer) for peer in charted]} for row in rows
    ]
    title = f"Times faster than PyTorch eager; {report['heading']}"
    chart = {"title": title, "unit": "×", "baseline": 1, "series": [PEERS[peer] for peer in charted], "rows": bars}
    table = f"{report['heading']}\n\n{as_table(rows, peers)}".rstrip()
    as_json = json.dumps(report | {"rows": rows}, indent=1)
    for name, text in {"peers.md": table, "peers.json": as_json, "peers.svg": _native.chart(json.dumps(chart))}.items():
        write(options.out / name, text)
    print(as_json if options.json else f"{table}\n\nThis table, its JSON and a chart are in {options.out}")
    return int(any("problem" in row["gemcut"] for row in rows))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(f"error: {error}")
