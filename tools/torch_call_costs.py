"""Times what `gemcut.enable()` costs and gains from Python, beside PyTorch in the same process.

Usage: python tools/torch_call_costs.py [cpu|cuda]
"""

import sys
import time
from collections.abc import Callable

import gemcut
import torch

Call = Callable[[], object]


def microseconds(calls: dict[str, Call], device: str) -> dict[str, float]:
    """Each call's best round, from the host's side. They take turns, so that a slow spell cannot fall on one alone."""
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(60):
        for name, call in calls.items():
            began = time.perf_counter()
            for _ in range(100):
                call()
            if device == "cuda":
                torch.cuda.synchronize()
            best[name] = min(best[name], (time.perf_counter() - began) / 100 * 1e6)
    return best


def main() -> None:
    device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
    x = torch.rand(8, 64, device=device)
    row, distances, leaf, part = x[0].clone(), torch.cdist(x, x, 1), x.clone().requires_grad_(), x[1:]
    square, picks = torch.rand(64, 64, device=device), torch.arange(8, device=device)
    small: dict[str, Call] = {
        "cdist, p=1": lambda: torch.cdist(x, x, 1),
        "cdist, p=2": lambda: torch.cdist(x, x),
        "_cdist_backward": lambda: torch.ops.aten._cdist_backward(distances, x, x, 1.0, distances),
        "cdist and backward": lambda: torch.autograd.grad(torch.cdist(leaf, x, 1), leaf, distances),
        "select_scatter": lambda: torch.select_scatter(x, row, 0, 1),
        "randn": lambda: torch.randn(8, 64, device=device),
        "normal_": x.normal_,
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
        "dropout": lambda: torch.dropout(x, 0.1, True),
        "mm": lambda: torch.mm(x, square),
        "addmm": lambda: torch.addmm(row, x, square),
        "declined select_scatter": lambda: torch.select_scatter(part, row, 0, 1),
        "declined normal_": torch.empty(8, 64, dtype=torch.float64, device=device).normal_,
        # Never served, so any change in this row is the measurement's own drift.
        "control: digamma": x.digamma,
    }
    # PyTorch is timed before the first `enable`, while its dispatcher is untouched.
    theirs = microseconds(small, device)
    began = time.perf_counter()
    gemcut.enable()
    print(f"The first enable() took {(time.perf_counter() - began) * 1e3:.0f} ms.\n")
    print("| A call on 8 × 64 | Gemcut, µs | PyTorch, µs | After disable(), µs |\n|---|--:|--:|--:|")
    ours = microseconds({**small, "own": lambda: torch.ops.gemcut.cdist(x, x)}, device)
    with gemcut.use(include=[]):
        disabled = microseconds(small, device)
    for name in small:
        print(f"| {name} | {ours[name]:.1f} | {theirs[name]:.1f} | {disabled[name]:.1f} |")
    print(f"| torch.ops.gemcut.cdist | {ours['own']:.1f} | | |")


if __name__ == "__main__":
    main()
