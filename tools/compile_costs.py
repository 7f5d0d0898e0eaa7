"""Times whole models under `torch.compile`, each way in a new process with cold caches. The weights are random.

Usage: python tools/compile_costs.py [WAY ...]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial

import gemcut
import torch
from device_costs import MODELS, Compiler, Step, as_it_is

WARM_UP, STEPS, ROUNDS = 4, 10, 7
# The last is what a new vendor's chip gets: `gemcut.device("nvidia:0")` with GEMCUT_PORTABLE=1.
WAYS: dict[str, Compiler] = {
    "eager": as_it_is,
    "aot_eager": partial(torch.compile, backend="aot_eager"),
    "inductor": partial(torch.compile, mode="reduce-overhead"),
    "gemcut": partial(torch.compile, backend="gemcut"),
    "portable": partial(torch.compile, backend="gemcut"),
}


def seconds(step: Step, steps: int) -> float:
    torch.accelerator.synchronize()
    began = time.perf_counter()
    for _ in range(steps):
        torch.compiler.cudagraph_mark_step_begin()
        step()
    torch.accelerator.synchronize()
    return time.perf_counter() - began


def work(name: str, way: str) -> None:
    step = MODELS[name](str(gemcut.device("nvidia:0")) if way == "portable" else "cuda", WAYS[way])
    warm_up = seconds(step, WARM_UP)
    torch.accelerator.reset_peak_memory_stats()
    each = statistics.median(seconds(step, STEPS) for _ in range(ROUNDS)) / STEPS
    assert not gemcut.fallbacks(), gemcut.fallbacks()
    print(json.dumps([each * 1e3, warm_up, torch.accelerator.max_memory_allocated() / 2**20]))


def measure(name: str, way: str) -> list[float]:
    with tempfile.TemporaryDirectory() as cache:
        # The device's C++ is compiled once for an installation, and no graph needs any.
        os.symlink(gemcut._native.cache_dir("shims"), f"{cache}/shims")
        cold = dict.fromkeys(["GEMCUT_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"], cache)
        environment = os.environ | cold | {"CUDA_CACHE_DISABLE": "1", "GEMCUT_PORTABLE": str(int(way == "portable"))}
        command = [sys.executable, __file__, "--one", name, way]
        return list(json.loads(subprocess.check_output(command, env=environment).splitlines()[-1]))


def main() -> None:
    if sys.argv[1:2] == ["--one"]:
        return work(*sys.argv[2:])
    if unknown := set(sys.argv[1:]) - set(WAYS):
        sys.exit(f"error: there is no way called {min(unknown)}; choose from {', '.join(WAYS)}")
    print("| Model | Way | ms a step | Seconds to warm up | Peak MiB |\n|---|---|--:|--:|--:|")
    for name in MODELS:
        for way in sys.argv[1:] or WAYS:
            print("| {} | {} | {:.2f} | {:.1f} | {:.0f} |".format(name, way, *measure(name, way)), flush=True)


if __name__ == "__main__":
    main()
