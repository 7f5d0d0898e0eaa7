"""Runs `gemcut bench`, then times the same work in PyTorch the same way, and prints a Markdown table.

Usage: python tools/compare_torch.py PATH_TO_GEMCUT [arguments of `gemcut bench`]
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}


def torch_call(op: str, work: dict[str, Any], device: str) -> Callable[[], object]:
    def uniform(shape: list[int], dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.empty(shape, dtype=dtype, device=device).uniform_(-1, 1)

    if op == "randn":
        return lambda: torch.randn(work["size"], dtype=DTYPES[work["dtype"]], device=device)
    if op == "select_scatter":
        table = uniform(work["input"], DTYPES[work["dtype"]])
        src = uniform([work["input"][1 - work["dim"]]], table.dtype)
        return lambda: torch.select_scatter(table, src, work["dim"], work["index"])
    x1, x2, p = uniform(work["x1"]), uniform(work["x2"]), float(work["p"])
    if op == "cdist":
        return lambda: torch.cdist(x1, x2, p)
    grad = uniform([*x1.shape[:-1], x2.shape[-2]])
    x1.requires_grad_(), x2.requires_grad_()
    return lambda: torch.autograd.grad(torch.cdist(x1, x2, p), (x1, x2), grad)


def seconds_once(call: Callable[[], object], flush: torch.Tensor | None) -> float:
    if flush is None:
        began = time.perf_counter()
        call()
        return time.perf_counter() - began
    start, end = torch.Event("cuda", enable_timing=True), torch.Event("cuda", enable_timing=True)
    flush[1].copy_(flush[0])
    start.record()
    call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3


def median_seconds(call: Callable[[], object], flush: torch.Tensor | None) -> float:
    call()
    times: list[float] = []
    while len(times) < 5 or (len(times) < 50 and sum(times) < 0.25):
        times.append(seconds_once(call, flush))
    return statistics.median(times)


def main() -> None:
    command = [sys.argv[1], "bench", "--json", *sys.argv[2:]]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    device = "cpu" if report["device"] == "cpu" else f"cuda:{report['device'].split(':')[1]}"
    flush = None if device == "cpu" else torch.empty(2, 128 << 20, dtype=torch.uint8, device=device)
    print({key: value for key, value in report.items() if key != "rows"}, "torch", torch.__version__)
    print("| Op | Workload | Gemcut, ms | PyTorch, ms | Speed-up | Of ceiling |\n|---|---|--:|--:|--:|--:|")
    for row in report["rows"]:
        ours, theirs = row["seconds"], median_seconds(torch_call(row["op"], row["work"], device), flush)
        share = f"{row['of_ceiling']:.0%}" if row["of_ceiling"] else ""
        times = f"{ours * 1e3:.4g} | {theirs * 1e3:.4g} | {theirs / ours:.2f}×"
        print(f"| {row['op']} | {row['name']} | {times} | {share} |", flush=True)


if __name__ == "__main__":
    main()
