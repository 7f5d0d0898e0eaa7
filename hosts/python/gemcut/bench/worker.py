"""Times one peer. It reads workloads on standard input, and writes a line when it is ready and one for each."""

import contextlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import gemcut
from gemcut.bench.work import chunked_knn, function_and_arguments

FEWEST_RUNS, MOST_RUNS, SECONDS = 5, 50, 0.25


def seconds_once(call: Callable[[], object], flush: Tensor | None) -> float:
    if flush is None:
        began = time.perf_counter()
        call()
        return time.perf_counter() - began
    start, end = torch.Event("cuda", enable_timing=True), torch.Event("cuda", enable_timing=True)
    # This empties the cache, and keeps the GPU busy while the call is queued.
    flush[1].copy_(flush[0])
    start.record()
    call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3


def median_seconds(call: Callable[[], object], flush: Tensor | None) -> float:
    """As `gemcut bench` times, except that a call of a second or more is timed once."""
    times = [seconds_once(call, flush), seconds_once(call, flush)][1:]
    while times[0] < 1 and (len(times) < FEWEST_RUNS or (len(times) < MOST_RUNS and sum(times) < SECONDS)):
        times.append(seconds_once(call, flush))
    return statistics.median(times)


def first_tensor(result: Any) -> Tensor:
    return result if isinstance(result, Tensor) else first_tensor(result[0])


def check(function: Callable[..., Any], args: list[Any], op: str, route: dict[str, str] | None) -> None:
    """That Gemcut serves the call, and that a part of its result is what PyTorch gives in f64."""
    gemcut.stats(reset=True)
    with gemcut.use(include="all", route=route):
        torch.manual_seed(0)
        ours = first_tensor(function(*args))
    if op != "knn" and not any(counts["served"] for counts in gemcut.stats().values()):
        raise NotImplementedError("Gemcut leaves this call to PyTorch")
    torch.manual_seed(0)
    if op == "dropout":
        theirs = function(*args)
    elif op == "attention":
        ours, theirs = ours[:1], function(*(x[:1].double() for x in args[:3]), *args[3:])
    elif op in ("cdist", "knn"):
        ours, x1, x2 = ours[..., :4, :], args[0][..., :4, :].double(), args[1].double()
        theirs = (
            chunked_knn(x1, x2, *args[2:])
            if op == "knn"
            else torch.cdist(x1, x2, args[2], "donot_use_mm_for_euclid_dist")
        )
    else:
        theirs = first_tensor(
            function(*(x.double() if isinstance(x, Tensor) and x.is_floating_point() else x for x in args))
        )
    share = 1e-4 if ours.dtype == torch.float32 else 1e-2 if ours.is_floating_point() else 0
    if not torch.allclose(ours.double(), theirs.double(), share, share * theirs.double().abs().mean().item()):
        raise ValueError("the result is wrong")


def main() -> None:
    peer, name = sys.argv[1:]
    workloads = json.load(sys.stdin)
    # A peer's own prints must not be taken for results.
    results = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    backend, _, ordinal = name.partition(":")
    device = f"cuda:{ordinal}" if backend in ("nvidia", "amd") else "cpu"
    route = {"cpu": name} if device == "cpu" and name != "cpu" else None
    flush = None
    if device != "cpu":
        torch.cuda.set_device(device)
        flush = torch.empty(2, 128 << 20, dtype=torch.uint8, device=device)
    print("ready", file=results)
    for workload in workloads:
        try:
            if peer == "faiss" and workload["op"] != "knn":
                print("{}", file=results)
                continue
            function, args = function_and_arguments(workload, peer, device)
            context: Any = contextlib.nullcontext()
            if peer == "gemcut":
                check(function, args, workload["op"], route)
                context = gemcut.use(include="all", route=route)
            elif peer == "compile":
                torch.compiler.reset()
                function = torch.compile(lambda *args, function=function: function(*args), dynamic=False)
            elif peer == "flaggems":
                context = __import__("flag_gems").use_gems()
            with context:
                outcome: dict[str, Any] = {"seconds": median_seconds(lambda: function(*args), flush)}  # noqa: B023
        except NotImplementedError as error:
            outcome = {"declined" if peer == "gemcut" else "problem": str(error).strip().partition("\n")[0][:200]}
        except Exception as error:
            outcome = {"problem": str(error).strip().partition("\n")[0][:200]}
        print(json.dumps(outcome), file=results)


if __name__ == "__main__":
    main()
