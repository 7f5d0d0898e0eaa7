"""Times `gemcut.device("nvidia:0")` beside PyTorch's own CUDA, each in its own processes. The weights are random.

Usage: python tools/device_costs.py
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import gemcut
import torch
import transformers
import turns
from torch_call_costs import microseconds, small_calls

PROCESSES, ROUNDS = 2, 11
LLAMA_1B = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16, "vocab_size": 128256}
LLAMA_1B |= {"num_attention_heads": 32, "num_key_value_heads": 8}
SMALL_LLAMA = {"hidden_size": 960, "intermediate_size": 2560, "num_hidden_layers": 12, "vocab_size": 49152}
SMALL_LLAMA |= {"num_attention_heads": 15, "num_key_value_heads": 5}

# It gives the model's results, or the loss.
Step = Callable[[], Any]
Compiler = Callable[[Any], Any]


def as_it_is(model: Any) -> Any:
    return model


def build(auto: Any, kind: str, settings: dict[str, int], device: str, dtype: torch.dtype = torch.bfloat16) -> Any:
    with torch.device(device):
        config = transformers.AutoConfig.for_model(kind, tie_word_embeddings=True, **settings)
        return auto.from_config(config, dtype=dtype)


def bert(device: str, compiled: Compiler = as_it_is) -> Step:
    model = compiled(build(transformers.AutoModel, "bert", {}, device).eval())
    tokens = torch.randint(1000, (1, 128), device=device)
    return torch.no_grad()(lambda: model(tokens))


def decoding(device: str, compiled: Compiler = as_it_is) -> Step:
    model = build(transformers.AutoModelForCausalLM, "llama", LLAMA_1B, device).eval()
    cache, tokens = transformers.StaticCache(model.config, 1024), torch.randint(1000, (1, 128), device=device)

    @torch.no_grad()
    def step(model: Any, tokens: torch.Tensor) -> Any:
        logits = model(tokens, past_key_values=cache, logits_to_keep=1).logits
        return logits, logits.argmax(-1)

    step(model, tokens)
    return partial(step, compiled(model), tokens[:, :1].clone())


def prefill(device: str, compiled: Compiler = as_it_is) -> Step:
    model = compiled(build(transformers.AutoModelForCausalLM, "llama", LLAMA_1B, device).eval())
    tokens = torch.randint(1000, (4, 2048), device=device)
    return torch.no_grad()(lambda: model(tokens, logits_to_keep=1))


def training_step(model: Any, inputs: torch.Tensor, labels: torch.Tensor) -> Step:
    optimiser = torch.optim.AdamW(model.parameters())

    def step() -> Any:
        with torch.autocast(inputs.device.type, torch.bfloat16):
            loss = model(inputs, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        return (loss.detach(),)

    return step


def training(device: str, compiled: Compiler = as_it_is) -> Step:
    model = build(transformers.AutoModelForCausalLM, "llama", SMALL_LLAMA, device, torch.float32)
    tokens = torch.randint(49152, (4, 1024), device=device)
    return training_step(compiled(model), tokens, tokens)


def resnet(device: str, compiled: Compiler = as_it_is) -> Step:
    model = build(transformers.AutoModelForImageClassification, "resnet", {"num_labels": 1000}, device, torch.float32)
    pictures = torch.randn(64, 3, 224, 224, device=device).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(1000, (64,), device=device)
    return training_step(compiled(model.to(memory_format=torch.channels_last)), pictures, labels)


MODELS = {
    "BERT-base, 1 × 128": bert,
    "Llama 1B, one token": decoding,
    "Llama 1B, prefill of 4 × 2048": prefill,
    "Small Llama, a training step on 4 × 1024": training,
    "ResNet-50, a training step on 64 × 224²": resnet,
}


def seconds(step: Step) -> float:
    """Of the second of two steps. The first pays for another process having had the core and the GPU."""
    for _ in range(2):
        torch.accelerator.synchronize()
        began = time.perf_counter()
        step()
    torch.accelerator.synchronize()
    return time.perf_counter() - began


def peak_mib(make: Callable[[str], Step], device: str) -> list[float]:
    """Allocated, and reserved."""
    torch.accelerator.empty_cache()
    torch.accelerator.reset_peak_memory_stats()
    seconds(make(device))
    return [torch.accelerator.max_memory_allocated() / 2**20, torch.accelerator.max_memory_reserved() / 2**20]


def work(task: str, side: str) -> None:
    device = str(gemcut.device("nvidia:0")) if side == "gemcut" else "cuda"
    if task == "memory":
        print(json.dumps({name: peak_mib(make, device) for name, make in MODELS.items()}))
    else:
        calls = {name: partial(microseconds, call, device) for name, call in small_calls(device).items()}
        turns.answer(calls | {name: partial(seconds, make(device)) for name, make in MODELS.items()})
    assert not gemcut.fallbacks(), gemcut.fallbacks()


def main() -> None:
    if len(sys.argv) == 3:
        return work(*sys.argv[1:])
    workers = [
        subprocess.Popen([sys.executable, __file__, "memory", side], stdout=subprocess.PIPE) for side in turns.SIDES
    ]
    our_peaks, their_peaks = (json.loads(worker.communicate()[0]) for worker in workers)
    print("| Peak MiB | Allocated | PyTorch | Reserved | PyTorch |\n|---|--:|--:|--:|--:|")
    for name in MODELS:
        pairs = zip(our_peaks[name], their_peaks[name], strict=True)
        print(f"| {name} | " + " | ".join(f"{mib:.0f}" for pair in pairs for mib in pair) + " |")
    print("\n| Work | Gemcut, µs | PyTorch, µs | Speed-up |\n|---|--:|--:|--:|")
    rows = []
    for name, ours, theirs in turns.compare([__file__, "turns"], PROCESSES, ROUNDS):
        group, unit = ("device models", 1.0) if name in MODELS else ("device calls", 1e-6)
        rows.append((group, name, ours * unit, theirs * unit))
        print(f"| {name} | {ours * unit * 1e6:.2f} | {theirs * unit * 1e6:.2f} | {theirs / ours:.2f}× |", flush=True)
    turns.save("device.json", f"nvidia:0 is {torch.cuda.get_device_name(0)}", rows)


if __name__ == "__main__":
    main()
