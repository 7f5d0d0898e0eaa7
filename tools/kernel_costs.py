"""Checks and times calls on `gemcut.device("nvidia:0")` beside PyTorch's CUDA, for the scripts that list them."""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import gemcut
import torch
import turns
from device_costs import Step, seconds
from torch import Tensor

PROCESSES, ROUNDS = 2, 5

# A group, a name and a call.
Work = tuple[str, str, Callable[[], Tensor]]
Workloads = Callable[[str], Iterator[Work]]
Models = Mapping[str, Callable[[str], Step]]


def integers(device: str, *shape: int) -> Tensor:
    """Both sides get the same values, which are as good as random."""
    numbers = torch.arange(torch.Size(shape).numel(), device=device) * 2654435761 + len(shape) + shape[0]
    return ((numbers >> 7) * (numbers >> 15)).view(shape)


def values(device: str, *shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return (integers(device, *shape) % 2001 / 1000 - 1).to(dtype)


def images(device: str, *shape: int) -> Tensor:
    return values(device, *shape).contiguous(memory_format=torch.channels_last)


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


def work(workloads: Workloads, models: Models, task: str, side: str) -> None:
    device = str(gemcut.device("nvidia:0")) if side == "gemcut" else "cuda"
    if task == "samples":
        return print(json.dumps({name: (group, sample(call())) for group, name, call in workloads(device)}))
    flush = torch.empty(2, 256 << 20, dtype=torch.uint8, device=device)
    timers = {name: partial(device_seconds, call, flush) for _, name, call in workloads(device)}
    turns.answer(timers | {name: partial(seconds, make(device)) for name, make in models.items()})
    assert not gemcut.fallbacks(), gemcut.fallbacks()


def main(file: str, workloads: Workloads, models: Models) -> None:
    """The script that calls it is started again as each worker."""
    if len(sys.argv) == 3:
        return work(workloads, models, *sys.argv[1:])
    commands = [[sys.executable, sys.argv[0], "samples", side] for side in turns.SIDES]
    workers = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    our_samples, their_samples = (json.loads(worker.communicate()[0]) for worker in workers)
    for name, (_, found) in our_samples.items():
        expected = torch.tensor(their_samples[name][1])
        if not torch.allclose(torch.tensor(found), expected, 0.02, 0.02 * expected.abs().max().item()):
            sys.exit(f"error: {name} is wrong")
    print("| Work | Gemcut, µs | PyTorch, µs | Speed-up |\n|---|--:|--:|--:|")
    rows = []
    for name, ours, theirs in turns.compare([sys.argv[0], "turns"], PROCESSES, ROUNDS):
        rows.append((our_samples[name][0] if name in our_samples else "portable models", name, ours, theirs))
        print(f"| {name} | {ours * 1e6:.1f} | {theirs * 1e6:.1f} | {theirs / ours:.2f}× |", flush=True)
    turns.save(file, f"nvidia:0 is {torch.cuda.get_device_name(0)}", rows)
