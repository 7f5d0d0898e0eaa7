"""Times whole models on a GPU with and without Gemcut, each in a fresh process. The weights are random.

Usage: python tools/model_costs.py
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

import gemcut
import torch
import transformers

LLAMA = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3}
MARK = "generating from token "


def build(kind: str) -> Any:
    auto: Any = transformers.AutoModel if kind == "BERT-base" else transformers.AutoModelForCausalLM
    settings = {} if kind == "BERT-base" else {**LLAMA, "num_hidden_layers": 30, "vocab_size": 49152}
    config = transformers.AutoConfig.for_model("bert" if kind == "BERT-base" else "llama", **settings)
    with torch.device("cuda"):
        return auto.from_config(config, dtype=torch.bfloat16).eval()


def resident_mib() -> float:
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


@torch.no_grad()
def measure(kind: str, task: str) -> dict[str, float]:
    model, tokens = build(kind), torch.randint(1000, (1, 128), device="cuda")

    def seconds() -> float:
        torch.cuda.synchronize()
        began = time.perf_counter()
        model(tokens)
        torch.cuda.synchronize()
        return time.perf_counter() - began

    if task == "pytorch":
        return {"first": seconds(), "eager": statistics.median(seconds() for _ in range(40))}
    began = time.perf_counter()
    gemcut.enable()
    figures = {"first": time.perf_counter() - began + seconds()}
    if task == "cold":
        return figures
    # They take turns, so that a slow spell cannot fall on one alone.
    ours, theirs = [], []
    for _ in range(40):
        ours.append(seconds())
        with gemcut.use(include=[]):
            theirs.append(seconds())
    figures |= {"eager": statistics.median(ours), "disabled": statistics.median(theirs)}
    return figures if kind == "BERT-base" else figures | generate(model, tokens[:, :8])


def generate(model: Any, tokens: torch.Tensor) -> dict[str, float]:
    # PyTorch's cuDNN attention builds and keeps a plan for each new length, which would hide anything of ours.
    torch.backends.cuda.enable_cudnn_sdp(False)
    cache, memory = None, []
    for step in range(256):
        print(f"{MARK}{step}", file=sys.stderr, flush=True)
        output = model(tokens, past_key_values=cache)
        tokens, cache = output.logits[:, -1:].argmax(-1), output.past_key_values
        memory.append(resident_mib())
    return {"growth": memory[-1] - memory[127]}


def main() -> None:
    if len(sys.argv) == 3:
        return print(json.dumps(measure(*sys.argv[1:])))
    print("| 1 × 128 tokens, bf16 | Gemcut, ms | PyTorch, ms | Speed-up | First pass: PyTorch, s | Cold | Warm |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    gemcut.enable()
    shims = gemcut._native.cache_dir("shims")
    for kind in ("BERT-base", "Llama-135M"):
        with tempfile.TemporaryDirectory() as cache:
            os.symlink(shims, f"{cache}/shims")
            environment = {**os.environ, "GEMCUT_CACHE_DIR": cache, "GEMCUT_LOG": "info"}
            runs = [
                subprocess.run([sys.executable, __file__, kind, task], env=environment, capture_output=True, text=True)
                for task in ("pytorch", "cold", "warm")
            ]
        if failed := [run.stderr for run in runs if run.returncode]:
            sys.exit(failed[0][-3000:])
        theirs, cold, warm = (json.loads(run.stdout.splitlines()[-1]) for run in runs)
        # PyTorch is given the better of its own process and its turns in ours.
        peer = min(theirs["eager"], warm["disabled"])
        times = f"{warm['eager'] * 1e3:.2f} | {peer * 1e3:.2f} | {peer / warm['eager']:.2f}×"
        print(f"| {kind} | {times} | {theirs['first']:.2f} | {cold['first']:.2f} | {warm['first']:.2f} |")
    steps = [step for step, log in enumerate(runs[-1].stderr.split(MARK)[1:]) if "compiled" in log]
    print(f"\nGenerating 256 tokens compiled at steps {steps}; the last 128 grew memory by {warm['growth']:.1f} MiB.")


if __name__ == "__main__":
    main()
