"""Times the portable products, attention and convolution, and models on them, beside PyTorch's CUDA.

They run on `gemcut.device("nvidia:0")` with GEMCUT_PORTABLE=1, so they are what a new vendor's chip gets.

Usage: python tools/matrix_costs.py
"""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

import gemcut
import torch
import turns
from device_costs import MODELS, seconds
from torch import Tensor
from torch.nn.functional import conv2d, linear, scaled_dot_product_attention

PROCESSES, ROUNDS = 2, 5
# Rows, columns and depth: a Llama 1B's prefill, a small Llama's step, BERT's, and odd ones.
PRODUCTS = [(8192, 2048, 2048), (8192, 512, 2048), (8192, 8192, 2048), (8192, 2048, 8192), (4096, 960, 960)]
PRODUCTS += [(4096, 2560, 960), (4096, 960, 2560), (4096, 49152, 960), (128, 768, 768), (128, 3072, 768)]
PRODUCTS += [(128, 768, 3072), (4097, 3001, 1000), (1000, 777, 5003)]

Work = tuple[str, str, Callable[[], Tensor]]


def workloads(device: str) -> Iterator[Work]:
    """Each with its group and name."""

    def tensor(*shape: int) -> Tensor:
        # Both sides get the same values, which are as good as random.
        numbers = torch.arange(torch.Size(shape).numel(), device=device) * 2654435761 + len(shape) + shape[0]
        return ((numbers >> 7) * (numbers >> 15) % 2001 / 1000 - 1).bfloat16().view(shape)

    def image(*shape: int) -> Tensor:
        return tensor(*shape).contiguous(memory_format=torch.channels_last)

    def causal(heads: list[Tensor]) -> Tensor:
        query, key, value = heads
        return scaled_dot_product_attention(query, key, value, is_causal=True)

    def with_backward(leaves: list[Tensor]) -> Tensor:
        result = causal(leaves)
        return torch.autograd.grad(result, leaves, leaves[0].detach())[1]

    def product(rows: int, columns: int, depth: int) -> Callable[[], Tensor]:
        return partial(linear, tensor(rows, depth), tensor(columns, depth))

    yield "matrix", "Product, 4096³", product(4096, 4096, 4096)
    yield "matrix", "Linear, 1 × 4096 × 14336", product(1, 14336, 4096)
    yield from (("matrix products", " × ".join(map(str, sizes)), product(*sizes)) for sizes in PRODUCTS)
    for size in (64, 128):
        heads = [tensor(4, 32, 4096, size).roll(shift, 2) for shift in range(3)]
        yield "matrix", f"Causal attention, heads of {size}", partial(causal, heads)
        yield (
            "matrix",
            f"With backward, heads of {size}",
            partial(with_backward, [x.clone().requires_grad_() for x in heads]),
        )
    for batch in (1, 32):
        key, value = (tensor(batch, 8, 8192, 128).roll(shift, 2) for shift in range(2))
        decode = partial(scaled_dot_product_attention, tensor(batch, 32, 1, 128), key, value, enable_gqa=True)
        yield "matrix", f"Decoding attention, batch {batch}", decode
    for channels, side in ((64, 56), (256, 14)):
        convolve = partial(conv2d, image(128, channels, side, side), image(channels, channels, 3, 3), padding=1)
        yield "matrix", f"3 × 3 convolution, {channels} channels", convolve
    yield (
        "matrix",
        "Depthwise 7 × 7",
        partial(conv2d, image(128, 256, 56, 56), tensor(256, 1, 7, 7), padding=3, groups=256),
    )


def device_seconds(call: Callable[[], Tensor], flush: Tensor) -> float:
    pairs = [[torch.Event(flush.device, enable_timing=True) for _ in range(2)] for _ in range(5)]
    for start, end in pairs:
        # This empties the cache, and keeps the GPU busy while the call is queued.
        flush[1].copy_(flush[0])
        start.record()
        call()
        end.record()
    torch.accelerator.synchronize()
    return statistics.median(start.elapsed_time(end) for start, end in pairs) / 1e3


def sample(result: Tensor) -> list[float]:
    return result.flatten()[:: result.numel() // 997 + 1].tolist()


def work(task: str, side: str) -> None:
    device = str(gemcut.device("nvidia:0")) if side == "gemcut" else "cuda"
    if task == "samples":
        return print(json.dumps({name: (group, sample(call())) for group, name, call in workloads(device)}))
    flush = torch.empty(2, 256 << 20, dtype=torch.uint8, device=device)
    timers = {name: partial(device_seconds, call, flush) for _, name, call in workloads(device)}
    turns.answer(timers | {name: partial(seconds, make(device)) for name, make in MODELS.items()})
    assert not gemcut.fallbacks(), gemcut.fallbacks()


def main() -> None:
    if len(sys.argv) == 3:
        return work(*sys.argv[1:])
    os.environ["GEMCUT_PORTABLE"] = "1"
    commands = [[sys.executable, __file__, "samples", side] for side in turns.SIDES]
    workers = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    our_samples, their_samples = (json.loads(worker.communicate()[0]) for worker in workers)
    for name, (_, values) in our_samples.items():
        expected = torch.tensor(their_samples[name][1])
        if not torch.allclose(torch.tensor(values), expected, 0.02, 0.02 * expected.abs().max().item()):
            sys.exit(f"error: {name} is wrong")
    print("| Work | Gemcut, µs | PyTorch, µs | Speed-up |\n|---|--:|--:|--:|")
    rows = []
    for name, ours, theirs in turns.compare([__file__, "turns"], PROCESSES, ROUNDS):
        rows.append((our_samples[name][0] if name in our_samples else "portable models", name, ours, theirs))
        print(f"| {name} | {ours * 1e6:.1f} | {theirs * 1e6:.1f} | {theirs / ours:.2f}× |", flush=True)
    turns.save("matrix.json", f"nvidia:0 is {torch.cuda.get_device_name(0)}", rows)


if __name__ == "__main__":
    main()
