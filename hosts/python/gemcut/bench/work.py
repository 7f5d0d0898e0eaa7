"""A workload of `gemcut bench`, as the PyTorch code that a user would write."""

import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gemcut._torch_ops.knn import METRICS

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "i64": torch.int64}
# The pairs that torch.cdist is given at once, in place of knn.
CHUNK = 1 << 28


def tensor(spec: dict[str, Any], device: str) -> Tensor:
    shape, offset, values = spec["shape"], int(spec["misaligned"]), spec["values"]
    reach = 1 + sum((size - 1) * stride for size, stride in zip(shape, spec["strides"], strict=True))
    storage = torch.empty(offset + reach, dtype=DTYPES[spec["dtype"]], device=device)
    kind, parameter = next(iter(values.items())) if isinstance(values, dict) else (values, 0)
    storage = (
        storage.random_(parameter) if kind == "below" else storage.uniform_(-1, 1).add_(parameter * (kind == "near"))
    )
    result = storage.as_strided(shape, spec["strides"], offset)
    if kind == "clusters":
        # From a seed of its own, so that both sides are the same points.
        generator = torch.Generator(device).manual_seed(0)
        centres = torch.empty(max(parameter, 1), shape[-1], device=device).uniform_(-1, 1, generator=generator)
        result.uniform_(-1e-3, 1e-3, generator=generator).mul_(parameter > 0)
        result += centres[torch.randint(len(centres), shape[:-1], device=device, generator=generator)]
    return result


def argument(spec: Any, device: str) -> Any:
    if isinstance(spec, dict):
        return tensor(spec, device)
    return DTYPES.get(spec, float(spec) if spec == "inf" else spec) if isinstance(spec, str) else spec


def cdist_with_backward(grad: Tensor, x1: Tensor, x2: Tensor, p: float, _: Tensor) -> tuple[Tensor, ...]:
    return torch.autograd.grad(torch.cdist(x1, x2, p), (x1, x2), grad)


def chunked_knn(queries: Tensor, points: Tensor, k: int, _: float, by_cosine: int) -> Tensor:
    chunks = queries.split(max(CHUNK // len(points), 1))
    if by_cosine:
        units = functional.normalize(points).T
        return 1 - torch.cat([(functional.normalize(chunk) @ units).topk(k).values for chunk in chunks])
    return torch.cat([torch.cdist(chunk, points).topk(k, largest=False).values for chunk in chunks])


def flat_index(queries: Tensor, points: Tensor, k: int, _: float, by_cosine: int) -> Callable[[], Any]:
    """FAISS's search. Building the index, and normalising for it, is not timed."""
    faiss = importlib.import_module("faiss")
    index = (faiss.IndexFlatIP if by_cosine else faiss.IndexFlatL2)(points.shape[1])
    own, others = ((functional.normalize(x) if by_cosine else x).numpy() for x in (queries, points))
    index.add(others)
    return lambda: index.search(own, k)


def cdist_formula(x1: Tensor, x2: Tensor, p: float) -> Tensor:
    gaps = (x1.unsqueeze(-2) - x2.unsqueeze(-3)).abs()
    return gaps.amax(-1) if p == float("inf") else gaps.pow(p).sum(-1).pow(1 / p)


_aten = torch.ops.aten
# Any other op is the function of that name in `torch`.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "argmax": lambda x, dims: x.argmax(dims[0]),
    "attention": lambda query, key, value, mask, is_causal: functional.scaled_dot_product_attention(
        query, key, value, mask, is_causal=is_causal, enable_gqa=query.shape[1] != key.shape[1]
    ),
    "cat": lambda dim, *tensors: torch.cat(tensors, dim),
    "cdist_backward": cdist_with_backward,
    "copy_": lambda _, x: x.contiguous(),
    "dropout": lambda x, p, _: functional.dropout(x, p),
    "embedding_dense_backward": lambda *args: _aten.embedding_dense_backward(*args, -1, False),
    "gelu": functional.gelu,
    "gelu_backward": _aten.gelu_backward,
    "knn": chunked_knn,
    "layer_norm": functional.layer_norm,
    "layer_norm_backward": lambda *args: _aten.native_layer_norm_backward(*args, [True] * 3),
    "log_softmax_backward": lambda *args: _aten._log_softmax_backward_data(*args, args[0].dtype),
    "nll_loss_backward": _aten.nll_loss_backward,
    "nll_loss_forward": functional.nll_loss,
    "rms_norm": functional.rms_norm,
    "softmax_backward": lambda *args: _aten._softmax_backward_data(*args, args[0].dtype),
}


def function_and_arguments(workload: dict[str, Any], peer: str, device: str) -> tuple[Callable[..., Any], list[Any]]:
    op = workload["op"]
    torch.manual_seed(0)
    args = [argument(spec, device) for spec in workload["calls"][-1]["args"]]
    if op == "cdist_backward":
        args[1].requires_grad_(), args[2].requires_grad_()
    if op == "randn":
        return lambda size, _, dtype: torch.randn(size, dtype=dtype, device=device), args
    if (op, peer) == ("knn", "gemcut"):
        return lambda *args: torch.ops.gemcut.knn(*args[:4], METRICS[args[4]])[0], args
    if peer == "faiss":
        return flat_index(*args), []
    # torch.compile passes torch.cdist through, but can fuse its formula.
    if (op, peer) == ("cdist", "compile") and args[2] != 2 and device != "cpu":
        return cdist_formula, args
    return FUNCTIONS.get(op) or getattr(torch, op), args
