"""Times what a small call costs from Python with `gemcut.enable()`, beside processes that have never enabled it.

Usage: python tools/torch_call_costs.py [cpu|cuda]
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import gemcut
import torch
import turns

PROCESSES, ROUNDS, CALLS = 7, 11, 100


def small_calls(device: str) -> dict[str, Callable[[], object]]:
    x, square = torch.rand(8, 64, device=device), torch.rand(64, 64, device=device)
    row, distances, picks = x[0].clone(), torch.cdist(x, x, 1), torch.arange(8, device=device)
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
    }


def unserved_calls(device: str) -> dict[str, Callable[[], object]]:
    x = torch.rand(8, 64, device=device)
    row, part = x[0].clone(), x[1:]
    complex_row, double, number = row.to(torch.complex64), x.double(), torch.tensor(2.0)
    return {
        "declined for its dtype: neg": complex_row.neg,
        "declined for its dtype: normal_": double.normal_,
        "declined for its layout: select_scatter": lambda: torch.select_scatter(part, row, 0, 1),
        "declined for its out=: add": lambda: torch.add(x, x, out=double),
        "declined for its empty out=: add": lambda: torch.add(x, x, out=x.new_empty(0)),
        "declined for its devices: mul": lambda: x * number,
        "declined twice: rand, then uniform_": lambda: torch.rand(8, 64, dtype=torch.float64, device=device),
        "excluded: exp": x.exp,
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
    if device != "cpu":
        torch.accelerator.synchronize()
    return seconds / CALLS * 1e6


def main() -> None:
    device, task = (sys.argv[1:] + ["", ""])[:2]
    device = device or "cpu"
    if task:
        calls = small_calls(device) | unserved_calls(device)
        began = time.perf_counter()
        if task != "pytorch":
            gemcut.enable(exclude=["exp"])
        if task == "enable":
            return print(f"{(time.perf_counter() - began) * 1e3:.0f}")
        return turns.answer({name: partial(microseconds, call, device) for name, call in calls.items()})
    gemcut.enable()
    milliseconds = subprocess.check_output([sys.executable, __file__, device, "enable"], text=True).strip()
    print(f"With the shim cached, the first enable() took {milliseconds} ms.\n")
    print("| A call on 8 × 64 | Gemcut, µs | PyTorch, µs |\n|---|--:|--:|")
    rows = []
    for name, ours, theirs in turns.compare([__file__, device], PROCESSES, ROUNDS):
        print(f"| {name} | {ours:.2f} | {theirs:.2f} |", flush=True)
        kind = name.split()[0].rstrip(":")
        rows.append((kind if kind in ("declined", "excluded", "control") else "calls", name, ours / 1e6, theirs / 1e6))
    if device == "cuda":
        turns.save("calls.json", f"nvidia:0 is {torch.cuda.get_device_name(0)}", rows)


if __name__ == "__main__":
    main()
