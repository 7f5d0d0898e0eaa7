"""Times whole models on a GPU with and without Gemcut. The weights are random.

Usage: python tools/model_costs.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from typing import Any

import gemcut
import torch
import transformers
import turns

LLAMA = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3}
MARK = "generating from token "
PROCESSES, ROUNDS = 5, 11


def build(kind: str) -> Any:
    auto: Any = transformers.AutoModel if kind == "BERT-base" else transformers.AutoModelForCausalLM
    settings = {} if kind == "BERT-base" else {**LLAMA, "num_hidden_layers": 30, "vocab_size": 49152}
    config = transformers.AutoConfig.for_model("bert" if kind == "BERT-base" else "llama", **settings)
    with torch.device("cuda"):
        return auto.from_config(config, dtype=torch.bfloat16).eval()


def resident_mib() -> float:
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def seconds(model: Any, tokens: torch.Tensor) -> float:
    torch.cuda.synchronize()
    began = time.perf_counter()
    model(tokens)
    torch.cuda.synchronize()
    return time.perf_counter() - began


def growth_while_generating(model: Any, tokens: torch.Tensor) -> float:
    # PyTorch's cuDNN attention builds and keeps a plan for each new length, which would hide anything of ours.
    torch.backends.cuda.enable_cudnn_sdp(False)
    cache, memory = None, []
    for step in range(256):
        print(f"{MARK}{step}", file=sys.stderr, flush=True)
        output = model(tokens, past_key_values=cache)
        tokens, cache = output.logits[:, -1:].argmax(-1), output.past_key_values
        memory.append(resident_mib())
    return memory[-1] - memory[127]


def second_pass(model: Any, tokens: torch.Tensor) -> float:
    """The first pays for another process having had the core and the GPU."""
    seconds(model, tokens)
    return seconds(model, tokens)


@torch.no_grad()
def work(task: str, kind: str, side: str) -> None:
    model, tokens = build(kind), torch.randint(1000, (1, 128), device="cuda")
    if task != "turns":
        print("ready", flush=True)
        sys.stdin.read()
    began = time.perf_counter()
    if side == "gemcut":
        gemcut.enable()
    figures = {"first": time.perf_counter() - began + seconds(model, tokens)}
    if task == "turns":
        return turns.answer({kind: partial(second_pass, model, tokens)})
    if task == "generate":
        figures["growth"] = growth_while_generating(model, tokens[:, :8])
    print(json.dumps(figures))


def one_by_one(kind: str, jobs: list[tuple[str, str]]) -> list[tuple[dict[str, float], str]]:
    """The figures and the log of each task and side. They start together, and share a cache that is empty at first."""
    with tempfile.TemporaryDirectory() as cache:
        os.symlink(gemcut._native.cache_dir("shims"), f"{cache}/shims")
        # NVRTC keeps what it compiles in CUDA's own cache too.
        environment = {**os.environ, "GEMCUT_CACHE_DIR": cache, "GEMCUT_LOG": "info", "CUDA_CACHE_DISABLE": "1"}
        pipe = subprocess.PIPE
        start = partial(subprocess.Popen, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
        workers = [start([sys.executable, __file__, task, kind, side]) for task, side in jobs]
        for worker in workers:
            assert worker.stdout
            worker.stdout.readline()
        outputs = [worker.communicate() for worker in workers]
    if failed := [log for worker, (_, log) in zip(workers, outputs, strict=True) if worker.returncode]:
        sys.exit(failed[0][-3000:])
    return [(json.loads(output.splitlines()[-1]), log) for output, log in outputs]


def main() -> None:
    if len(sys.argv) == 4:
        return work(*sys.argv[1:])
    print("| 1 × 128 tokens, bf16 | Gemcut, ms | PyTorch, ms | Speed-up | First pass: PyTorch, s | Cold | Warm |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    gemcut.enable()
    rows = []
    for kind, task in (("BERT-base", "first"), ("Llama-135M", "generate")):
        [(_, ours, peer)] = turns.compare([__file__, "turns", kind], PROCESSES, ROUNDS)
        rows.append(("models", kind, ours, peer))
        jobs = [(task, "pytorch"), ("first", "gemcut"), (task, "gemcut")]
        (theirs, _), (cold, _), (warm, log) = one_by_one(kind, jobs)
        times = f"{ours * 1e3:.2f} | {peer * 1e3:.2f} | {peer / ours:.2f}×"
        print(f"| {kind} | {times} | {theirs['first']:.2f} | {cold['first']:.2f} | {warm['first']:.2f} |", flush=True)
    turns.save("models.json", f"nvidia:0 is {torch.cuda.get_device_name(0)}", rows)
    steps = [step for step, lines in enumerate(log.split(MARK)[1:]) if "compiled" in lines]
    print(f"\nGenerating 256 tokens compiled at steps {steps}.")
    print(f"The last 128 grew memory by {warm['growth']:.1f} MiB, and by {theirs['growth']:.1f} MiB without Gemcut.")


if __name__ == "__main__":
    main()
