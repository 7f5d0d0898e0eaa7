"""Times what a small call costs from Python with `gemcut.enable()`, beside a process that has never enabled it.

Usage: python tools/torch_call_costs.py [cpu|cuda]
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import gemcut
import torch

ROUNDS, CALLS = 41, 100


def small_calls(device: str) -> dict[str, Callable[[], object]]:
    x, square = torch.rand(8, 64, device=device), torch.rand(64, 64, device=device)
    row, distances, picks, part = x[0].clone(), torch.cdist(x, x, 1), torch.arange(8, device=device), x[1:]
    complex_row = row.to(torch.complex64)
    return {
        "cdist, p=1": lambda: torch.cdist(x, x, 1),
        "cdist, p=2": lambda: torch.cdist(x, x),
        "_cdist_backward": lambda: torch.ops.aten._cdist_backward(distances, x, x, 1.0, distances),
        "select_scatter": lambda: torch.select_scatter(x, row, 0, 1),
        "randn": lambda: torch.randn(8, 64, device=device),
        "dropout": lambda: torch.dropout(x, 0.1, True),
        "add": lambda: x + x,
        "add a number": lambda: x + 1,
        "neg": x.neg,
        "cast": x.half,
        "zeros": lambda: torch.zeros(8, 64, device=device),
        "cat": lambda: torch.cat((x, x)),
        "sum": lambda: x.sum(1),
        "argmax": lambda: x.argmax(1),
        "softmax": lambda: x.softmax(1),
        "layer_norm": lambda: torch.nn.functional.layer_norm(x, (64,), row, row),
        "cumsum": lambda: x.cumsum(1),
        "topk": lambda: x.topk(4),
        "sort": x.sort,
        "embedding": lambda: torch.embedding(x, picks),
        "index": lambda: x[picks],
        "mm": lambda: torch.mm(x, square),
        "addmm": lambda: torch.addmm(row, x, square),
        "declined for its dtype: neg": complex_row.neg,
        "declined for its dtype: normal_": torch.empty(8, 64, dtype=torch.float64, device=device).normal_,
        "declined for its layout: select_scatter": lambda: torch.select_scatter(part, row, 0, 1),
        # Never served, so any difference in this row is the measurement's own.
        "control: digamma": x.digamma,
    }


def microseconds(call: Callable[[], object], device: str) -> float:
    """From the host's side. The device keeps up, and is waited for outside the time."""
    for _ in range(CALLS // 5):
        call()
    began = time.perf_counter()
    for _ in range(CALLS):
        call()
    seconds = time.perf_counter() - began
    if device == "cuda":
        torch.cuda.synchronize()
    return seconds / CALLS * 1e6


def main() -> None:
    device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
    if sys.argv[2:] == ["peer"]:
        calls = small_calls(device)
        for line in sys.stdin:
            print(microseconds(calls[line.rstrip("\n")], device), flush=True)
        return
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, __file__, device, "peer"], stdin=pipe, stdout=pipe, text=True) as peer:
        calls = small_calls(device)

        def theirs(name: str) -> float:
            assert peer.stdout
            print(name, file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        theirs("neg")
        began = time.perf_counter()
        gemcut.enable()
        print(f"The first enable() took {(time.perf_counter() - began) * 1e3:.0f} ms.\n")
        # The two take turns on one core, so that a slow spell cannot fall on one alone.
        for process in (0, peer.pid):
            os.sched_setaffinity(process, {max(os.sched_getaffinity(0))})
        print("| A call on 8 × 64 | Gemcut, µs | PyTorch, µs |\n|---|--:|--:|")
        for name, call in calls.items():
            rounds = [(microseconds(call, device), theirs(name)) for _ in range(ROUNDS)]
            own, other = (statistics.quantiles(times)[0] for times in zip(*rounds, strict=True))
            print(f"| {name} | {own:.2f} | {other:.2f} |", flush=True)


if __name__ == "__main__":
    main()
