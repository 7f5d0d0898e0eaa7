"""Times the portable products, attention and convolution, and models on them, beside PyTorch's CUDA.

They run on `gemcut.device("nvidia:0")` with GEMCUT_PORTABLE=1, so they are what a new vendor's chip gets.

Usage: python tools/matrix_costs.py
"""

import os
from collections.abc import Callable, Iterator
from functools import partial

import kernel_costs
import torch
from device_costs import MODELS
from kernel_costs import Work, images, values
from torch import Tensor
from torch.nn.functional import conv2d, linear, scaled_dot_product_attention

# Rows, columns and depth: a Llama 1B's prefill, a small Llama's step, BERT's, and odd ones.
PRODUCTS = [(8192, 2048, 2048), (8192, 512, 2048), (8192, 8192, 2048), (8192, 2048, 8192), (4096, 960, 960)]
PRODUCTS += [(4096, 2560, 960), (4096, 960, 2560), (4096, 49152, 960), (128, 768, 768), (128, 3072, 768)]
PRODUCTS += [(128, 768, 3072), (4097, 3001, 1000), (1000, 777, 5003)]


def workloads(device: str) -> Iterator[Work]:
    tensor, image = partial(values, device), partial(images, device)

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


if __name__ == "__main__":
    os.environ["GEMCUT_PORTABLE"] = "1"
    kernel_costs.main("matrix.json", workloads, MODELS)
