"""Times what `gemcut.enable()` costs and gains from Python, beside PyTorch in the same process.

Usage: python tools/torch_call_costs.py [cpu|cuda]
"""

import sys
import time
from collections.abc import Callable

import gemcut
import torch
from gemcut.bench.worker import median_seconds

Call = Callable[[], object]


def microseconds(calls: dict[str, Call], device: str) -> dict[str, float]:
    """Each call's best round, from the host's side. They take turns, so that a slow spell cannot fall on one alone."""
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(100):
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
    small: dict[str, Call] = {
        "cdist, p=1": lambda: torch.cdist(x, x, 1),
        "cdist, p=2": lambda: torch.cdist(x, x),
        "_cdist_backward": lambda: torch.ops.aten._cdist_backward(distances, x, x, 1.0, distances),
        "cdist and backward": lambda: torch.autograd.grad(torch.cdist(leaf, x, 1), leaf, distances),
        "select_scatter": lambda: torch.select_scatter(x, row, 0, 1),
        "randn": lambda: torch.randn(8, 64, device=device),
        "normal_": x.normal_,
        "declined select_scatter": lambda: torch.select_scatter(part, row, 0, 1),
        "declined normal_": torch.empty(8, 64, dtype=torch.float64, device=device).normal_,
        # Never served, so any change in this row is the measurement's own drift.
        "control: uniform_": torch.empty(8, 64, device=device).uniform_,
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
    print(f"| torch.ops.gemcut.cdist | {ours['own']:.1f} | | |\n")

    def cdist(rows: int, features: int, p: float, dtype: torch.dtype = torch.float32) -> tuple[str, Call]:
        x1, x2 = (torch.rand(rows, features, dtype=dtype, device=device) for _ in range(2))
        return f"cdist {rows}x{rows}x{features} p={p} {str(dtype)[6:]}", lambda: torch.cdist(x1, x2, p)

    table = torch.rand(16384, 4096, device=device)
    column = table[:, 0].clone()
    large: list[tuple[str, Call]] = [
        ("select_scatter 16384x4096 dim=1", lambda: torch.select_scatter(table, column, 1, 1))
    ]
    # At p=2, the sizes are the largest that are served by default.
    if device == "cuda":
        large += [("randn 2^26", lambda: torch.randn(1 << 26, device=device)), cdist(4096, 4096, 1)]
        large += [cdist(8192, 128, 2), cdist(512, 1024, 2), cdist(64, 65536, 2)]
        large += [
            cdist(*size, 2, dtype) for size in [(8192, 8), (256, 512)] for dtype in (torch.float64, torch.bfloat16)
        ]
    else:
        large += [cdist(1024, 256, 1), cdist(2048, 8, 2), cdist(64, 256, 2), cdist(64, 256, 2, torch.float64)]
    flush = torch.empty(2, 128 << 20, dtype=torch.uint8, device=device) if device == "cuda" else None
    print("| Through PyTorch | Gemcut, ms | PyTorch, ms | Speed-up |\n|---|--:|--:|--:|")
    for name, call in large:
        served = median_seconds(call, flush)
        with gemcut.use(include=[]):
            peer = median_seconds(call, flush)
        print(f"| {name} | {served * 1e3:.4g} | {peer * 1e3:.4g} | {peer / served:.2f}× |")


if __name__ == "__main__":
    main()
