"""Times whole models under `torch.compile`. The weights are random.

Each way of running a model has its own process, with cold caches. They warm up side by side, and are timed in turns.

Usage: python tools/compile_costs.py [TEXT]    # the models whose names have that text
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from typing import Any

import device_costs
import gemcut
import torch
import transformers
import turns
from device_costs import Compiler, Step, as_it_is, build, training_step

WARM_UP, ROUNDS = 4, 5
# A round takes about this long, and so many steps at most, which a cache of keys has room for.
SECONDS, MOST_STEPS = 0.2, 100
# The last is what a new vendor's chip gets: `gemcut.device("nvidia:0")` with GEMCUT_PORTABLE=1.
WAYS: dict[str, Compiler] = {
    "eager": as_it_is,
    "aot_eager": partial(torch.compile, backend="aot_eager"),
    "inductor": partial(torch.compile, mode="reduce-overhead"),
    "gemcut": partial(torch.compile, backend="gemcut"),
    "portable": partial(torch.compile, backend="gemcut"),
}


def gpt2(device: str, compiled: Compiler) -> Step:
    model = compiled(build(transformers.AutoModelForCausalLM, "gpt2", {}, device).eval())
    tokens = torch.randint(1000, (8, 512), device=device)
    return torch.no_grad()(lambda: model(tokens, use_cache=False))


def vit(device: str, compiled: Compiler) -> Step:
    model = build(transformers.AutoModelForImageClassification, "vit", {"num_labels": 1000}, device, torch.float32)
    pictures, labels = torch.randn(64, 3, 224, 224, device=device), torch.randint(1000, (64,), device=device)
    return training_step(compiled(model), pictures, labels)


# The last two check that the others' gains carry over.
MODELS = {**device_costs.MODELS, "GPT-2, 8 × 512": gpt2, "ViT-base, a training step on 64 × 224²": vit}


def seconds(step: Step, steps: int) -> float:
    torch.accelerator.synchronize()
    began = time.perf_counter()
    for _ in range(steps):
        torch.compiler.cudagraph_mark_step_begin()
        step()
    torch.accelerator.synchronize()
    return time.perf_counter() - began


def work(name: str, way: str) -> None:
    device = str(gemcut.device("nvidia:0")) if way == "portable" else "cuda"
    torch.manual_seed(0)
    step = MODELS[name](device, WAYS[way])
    warm_up = seconds(step, WARM_UP)
    sample = step()[0].flatten()[:1000].tolist()
    torch.accelerator.reset_peak_memory_stats()
    steps = max(5, min(MOST_STEPS, int(SECONDS * 10 / seconds(step, 10))))
    peak = torch.accelerator.max_memory_allocated() / 2**20
    assert not gemcut.fallbacks(), gemcut.fallbacks()
    print(json.dumps([{"warm_up": warm_up, "mib": peak}, sample]))
    turns.answer({name: lambda: seconds(step, steps) / steps})


def start(stack: ExitStack, name: str, way: str) -> "subprocess.Popen[str]":
    cache = stack.enter_context(tempfile.TemporaryDirectory())
    # The device's C++ is compiled once for an installation, and no graph needs any.
    os.symlink(gemcut._native.cache_dir("shims"), f"{cache}/shims")
    cold = dict.fromkeys(["GEMCUT_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"], cache)
    environment = os.environ | cold | {"CUDA_CACHE_DISABLE": "1", "GEMCUT_PORTABLE": str(int(way == "portable"))}
    command, pipe = [sys.executable, __file__, "--one", name, way], subprocess.PIPE
    return stack.enter_context(subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True))


def measure(name: str) -> dict[str, Any]:
    with ExitStack() as stack:
        workers = {way: start(stack, name, way) for way in WAYS}
        figures, samples = {}, {}
        for way, worker in workers.items():
            figures[way], samples[way] = json.loads(turns.reply(worker))
            turns.reply(worker)
        # The other device draws other weights. bf16 moves a deep model's results by a few hundredths.
        ours, theirs = (torch.tensor(samples[way]) for way in ("gemcut", "eager"))
        if not (error := (ours - theirs).norm() / theirs.norm()) < 0.05:
            sys.exit(f"error: the results of {name} differ from eager's by {error:.1%}")
        times = [[turns.ask(worker, name) for worker in workers.values()] for _ in range(ROUNDS)]
    medians = map(statistics.median, zip(*times, strict=True))
    return {way: {"seconds": median} | figures[way] for way, median in zip(WAYS, medians, strict=True)}


def main() -> None:
    if sys.argv[1:2] == ["--one"]:
        return work(*sys.argv[2:])
    if not (names := [name for name in MODELS if " ".join(sys.argv[1:]) in name]):
        sys.exit(f"error: no model's name has that text; they are {'; '.join(MODELS)}")
    print("| Model | Way | ms a step | Seconds to warm up | Peak MiB |\n|---|---|--:|--:|--:|")
    rows = []
    for name in names:
        rows.append({"group": "compiled", "op": name, "name": ""} | (ways := measure(name)))
        for way, own in ways.items():
            print(
                f"| {name} | {way} | {own['seconds'] * 1e3:.2f} | {own['warm_up']:.1f} | {own['mib']:.0f} |", flush=True
            )
        turns.save_rows("compile.json", f"nvidia:0 is {torch.cuda.get_device_name(0)}", rows)


if __name__ == "__main__":
    main()
