"""Times norms, pooling, resampling, optimisers, scatters, sorts and losses beside PyTorch's CUDA, in bf16.

Usage: python tools/training_costs.py
"""

from collections.abc import Callable, Iterator
from functools import partial

import kernel_costs
import torch
from kernel_costs import Work, images, integers, values
from torch import Tensor
from torch.nn import functional

# The 150 tensors of a small Llama, with 169 million values.
PARAMETERS = [47185920] + ([960 * 960, 320 * 960] * 2 + [2560 * 960] * 3 + [960] * 5) * 12 + [960] * 5


def layers(device: str) -> Iterator[Work]:
    x = images(device, 128, 256, 56, 56).requires_grad_()
    scales = [values(device, 256, dtype=torch.float32).requires_grad_() for _ in range(2)]
    running, halves = (
        torch.ones(2, 256, device=device),
        [scale.detach().bfloat16().requires_grad_() for scale in scales],
    )
    few = x[:32].detach().requires_grad_()
    forwards: dict[str, tuple[Callable[[], Tensor], list[Tensor]]] = {
        "Batch norm": (
            partial(functional.batch_norm, x, running[0], running[1], scales[0], scales[1], True),
            [x, *scales],
        ),
        "Group norm": (partial(functional.group_norm, x, 32, halves[0], halves[1]), [x, *halves]),
        "Max pooling": (partial(functional.max_pool2d, x, 3, 2, 1), [x]),
        "Bilinear × 2": (partial(functional.interpolate, few, scale_factor=2, mode="bilinear"), [few]),
    }

    def backward(result: Tensor, leaves: list[Tensor], grad: Tensor) -> Tensor:
        return torch.autograd.grad(result, leaves, grad, retain_graph=True)[0]

    for name, (forward, leaves) in forwards.items():
        yield "layers", name, torch.no_grad()(forward)
        result = forward()
        grad = torch.empty_like(result).copy_(values(device, *result.shape).roll(1, 0))
        yield "layers", f"{name}, backward", partial(backward, result, leaves, grad)


def optimiser_step(device: str, **options: bool) -> Callable[[], Tensor]:
    parameters = [values(device, size, dtype=torch.float32) for size in PARAMETERS]
    for parameter in parameters:
        parameter.grad = parameter.roll(1)
    optimiser = torch.optim.AdamW(parameters, **options)  # type: ignore[arg-type]

    def step() -> Tensor:
        optimiser.step()
        return parameters[1]

    return step


def loss_of_a_linear_layer(device: str) -> Callable[[], Tensor]:
    rows, weight = ((values(device, count, 2048) / 8).requires_grad_() for count in (8192, 128256))
    target = integers(device, 8192) % 128256

    def gradient() -> Tensor:
        if device == "cuda":
            loss = functional.cross_entropy(functional.linear(rows, weight), target)
        else:
            loss = torch.ops.gemcut.linear_cross_entropy(rows, weight, target)
        return torch.autograd.grad(loss, (rows, weight))[0]

    return gradient


def workloads(device: str) -> Iterator[Work]:
    yield from layers(device)
    floats = partial(values, device, dtype=torch.float32)
    yield "layers", "AdamW", optimiser_step(device)
    yield "layers", "AdamW, fused", optimiser_step(device, fused=True)
    yield "layers", "linear_cross_entropy, with backward", loss_of_a_linear_layer(device)
    index = integers(device, 4_000_000) % 200_000
    yield "layers", "index_add", partial(torch.index_add, floats(200_000, 16), 0, index, floats(4_000_000, 16))
    keys = (integers(device, 1 << 24) % 16_777_213).float() / (1 << 24)
    yield "layers", "sort of 2^24", lambda: keys.sort().values
    yield "layers", "cumsum of 2^24", partial(keys.cumsum, 0)
    # One weight in each row is all but sure to be drawn, so that the two sides' answers can be compared.
    weights = floats(64, 128256).abs().scatter_(1, integers(device, 64, 1) % 128256, 1e15)
    yield "layers", "multinomial", partial(weights.multinomial, 1)


if __name__ == "__main__":
    kernel_costs.main("training.json", workloads, {})
