"""Compares host-side times with and without Gemcut, in processes that take turns on one core.

Two processes that run the same code can differ by several percent for their whole lives, so each side has several.
"""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

SIDES = ("gemcut", "pytorch")


def answer(timers: dict[str, Callable[[], float]]) -> None:
    """A worker's part: runs each timer that it is asked for."""
    print(json.dumps(list(timers)), flush=True)
    for line in sys.stdin:
        print(timers[line.rstrip("\n")](), flush=True)


def reply(worker: "subprocess.Popen[str]") -> str:
    assert worker.stdout
    return worker.stdout.readline() or sys.exit(f"error: a worker ended with status {worker.wait()}")


def ask(worker: "subprocess.Popen[str]", name: str) -> float:
    print(name, file=worker.stdin, flush=True)
    return float(reply(worker))


def compare(arguments: list[str], processes: int, rounds: int) -> Iterator[tuple[str, float, float]]:
    """Each timer's name and its time on each side: the median, over the processes, of their lower quartiles.

    A worker is Python run with `arguments` and then its side.
    """
    with ExitStack() as stack:
        pipe = subprocess.PIPE
        commands = [[sys.executable, *arguments, side] for side in SIDES * processes]
        workers = [stack.enter_context(subprocess.Popen(each, stdin=pipe, stdout=pipe, text=True)) for each in commands]
        names = [json.loads(reply(worker)) for worker in workers][0]
        for worker in workers:
            os.sched_setaffinity(worker.pid, {max(os.sched_getaffinity(0))})
        for name in names:
            times = [[ask(worker, name) for worker in workers] for _ in range(rounds)]
            quartiles = [statistics.quantiles(own)[0] for own in zip(*times, strict=True)]
            yield name, statistics.median(quartiles[::2]), statistics.median(quartiles[1::2])


def save(file: str, heading: str, rows: list[tuple[str, str, float, float]]) -> None:
    """Writes each group, name and pair of seconds as the benchmark does, for figures.py."""
    sides = [{"gemcut": {"seconds": ours}, "eager": {"seconds": theirs}} for _, _, ours, theirs in rows]
    named = [{"group": row[0], "op": row[1], "name": ""} | own for row, own in zip(rows, sides, strict=True)]
    save_rows(file, heading, named)


def save_rows(file: str, heading: str, rows: list[dict[str, Any]]) -> None:
    Path("gemcut-bench").mkdir(exist_ok=True)
    Path("gemcut-bench", file).write_text(json.dumps({"heading": heading, "rows": rows}), encoding="utf-8")
