"""Seeded programs of views, broadcasts, reductions and writes in place, which Dynamo can trace."""

import math
import random

import torch
from torch.nn import functional

SHAPES = [(2, 3, 8), (6, 8), (8,), (3, 1), (1, 8), (4, 2, 6), (8, 8), (), (1, 16), (5, 7)]


def factors(chance, count):
    shape = []
    for _ in range(chance.randrange(3)):
        shape.append(chance.choice([size for size in range(1, count + 1) if count % size == 0]))
        count //= shape[-1]
    return (*shape, count)


def statement(chance, x, y, shape):
    """An expression of the variables `x`, which has `shape`, and `y`. It may be invalid for them."""
    rank = max(len(shape), 1)
    dim = chance.choice([rank - 1, chance.randrange(rank)])
    size, keep = (shape or (1,))[dim], chance.random() < 0.6
    start = chance.randrange(size)
    kinds = {
        5: [f"{x} + {y}", f"{x} * {y}", f"{x} - 0.5 * {y}", f"torch.maximum({x}, {y})", f"{y} / ({x} * {x} + 1)"],
        3: [
            *(f"{x}.{name}()" for name in ("neg", "tanh", "relu", "clone", "contiguous", "double().float")),
            f"{x} * 0.75",
            f"functional.silu({x})",
            f"torch.where({x} > 0.3, {x}, {y})",
            f"torch.ones_like({x})",
        ],
        4: [
            f"{x}.permute({chance.sample(range(len(shape)), len(shape))})",
            f"{x}.reshape({factors(chance, math.prod(shape))})",
            f"{x}.narrow({dim}, {start}, {chance.randint(1, size - start)})",
            f"{x}[..., {chance.randrange(2)}::2]",
            f"{x}.select({dim}, {start})",
            f"{x}.unsqueeze({dim})",
            f"{x}.expand(2, *{x}.shape)",
            f"{x}.chunk(2, {dim})[-1]",
            f"{x}.diagonal()",
            f"{x}.unfold({dim}, 2, 1)",
        ],
        2.5: [
            *(f"{x}.{name}({dim}, {keep})" for name in ("sum", "mean", "amax")),
            *(f"{x} - {x}.{name}({dim}, True)" for name in ("mean", "amax")),
            f"{x}.mean()",
            f"{x}.softmax({dim})",
            f"{x}.log_softmax({dim})",
            f"functional.layer_norm({x}, {shape[dim:]}, eps=0.1)",
            f"functional.rms_norm({x}, {shape[dim:]}, eps=0.1)",
        ],
        2: [
            f"torch.cat([{x}, -{x}], {dim})",
            f"torch.cat({x}.chunk(2, {dim})[::-1], {dim})",
            f"torch.stack([{x}, {y}], {dim})",
            f"{x} + torch.arange({(shape or (1,))[-1]}, device={x}.device) % 3",
            f"{x} @ {y}.mT",
            f"functional.linear({x}.reshape(-1, {x}.shape[-1])[:1], {y})",
            f"{x}.cumsum({dim})",
            f"{x}.roll(1, {dim})",
        ],
        1.5: [
            f"{x}.add_({y}.clone())",
            f"{x}.mul_(0.5)",
            f"{x}.copy_({y} * 0.5)",
            f"{x}.select({dim}, {start}).zero_()",
        ],
    }
    return chance.choice(chance.choices(list(kinds.values()), list(kinds))[0])


def inputs(seed, device, aliased):
    """If `aliased`, some are the very same tensor, or other views of it."""
    chance, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    shapes = [chance.choice(SHAPES)] * 2 + chance.choices(SHAPES, k=2)
    bases = [torch.randn(math.prod(shape) + 4, generator=generator).to(device) for shape in shapes]
    bases[1] = bases[0] if aliased else bases[1]
    starts = [chance.choice([0, 0, 1, 4]) for _ in shapes]
    tensors = [
        base[at : at + math.prod(shape)].view(shape) for base, at, shape in zip(bases, starts, shapes, strict=True)
    ]
    return [tensors[0], tensors[0 if aliased and starts[0] == starts[1] else 1], *tensors[2:]]


def program(seed, length, writes=True):
    """Its source, and the function."""
    chance, names, lines = random.Random(seed), {"torch": torch, "functional": functional}, []
    values = {f"v{number}": x for number, x in enumerate(inputs(seed, "cpu", False))}
    while len(lines) < length:
        x = chance.choice(list(values)[-3:] if chance.random() < 0.7 else list(values))
        text = statement(chance, x, chance.choice(list(values)), tuple(values[x].shape))
        # PyTorch refuses to trace a write into a tensor that may overlap itself.
        if "_(" in text and (not writes or torch._debug_has_internal_overlap(values[x]) != 0):
            continue
        if "unfold" in text and writes:
            continue
        try:
            value = eval(text, names | values)
        except (RuntimeError, IndexError):
            continue
        if 0 < value.numel() <= 1024 and value.dim() <= 5 and value.abs().max() < 30:
            lines.append(f"    v{len(values)} = {text}")
            values[f"v{len(values)}"] = value
    results = [*chance.sample(list(values)[4:], 3), list(values)[-1]]
    source = "\n".join(["def run(v0, v1, v2, v3):", *lines, f"    return {', '.join(results)}"])
    exec(source, names)
    return source, names["run"]
