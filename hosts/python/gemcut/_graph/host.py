"""What a graph needs of PyTorch at large: its switches, its devices and their streams."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._C._dynamo import guards

from gemcut import _compile, _native, _shim
from gemcut._device import TYPE

_CPU, _CUDA, _PORT, _OWN = range(4)
_IS_NEWER_THAN_TESTED = _compile.release(torch.__version__) > _compile.NEWEST_TESTED_TORCH


@functools.cache
def place_of(device: torch.device) -> tuple[int, int] | None:
    """Its kind and index as Rust has them, if a backend may share its memory."""
    library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"))
    _native.Segment.use_threads_of(ctypes.cast(library.torch_parallel_for, ctypes.c_void_p).value or 0)
    _shim.share_cuda()
    place = {"cpu": _CPU, "cuda": _CUDA, TYPE: _OWN}.get(device.type)
    if place is None and torch._C._dispatch_key_for_device(device.type) not in _shim.port():
        return None
    return _PORT if place is None else place, device.index or 0


def settings(device: torch.device) -> tuple[bool, ...]:
    """In the order of Rust's `Setting`, and as `shim/settings.h` reads them."""
    on_cpu, on_cuda, matmul = device.type == "cpu", device.type == "cuda", torch.backends.cuda.matmul
    precision = torch._C._get_fp32_precision_getter("mkldnn" if on_cpu else "cuda", "matmul")
    return (
        precision in ("tf32", "bf16"),
        on_cuda and (torch._C._get_sm_carveout_experimental() is not None or torch.cuda.tunable.is_enabled()),
        on_cuda and (matmul.allow_fp16_accumulation or not matmul.allow_fp16_reduced_precision_reduction_split_k),
        on_cuda and not matmul.allow_bf16_reduced_precision_reduction_split_k,
        torch.are_deterministic_algorithms_enabled(),
        _IS_NEWER_THAN_TESTED,
        on_cpu or (on_cuda and torch.backends.cudnn.enabled and torch.backends.cudnn.is_available()),
    )


def allocator(device: torch.device) -> Callable[[Sequence[int], Sequence[int], torch.dtype], torch.Tensor]:
    """From a shape, strides and a dtype. On CUDA it skips the dispatcher, and needs `made_current`."""
    if device.type == "cuda":
        return guards._empty_strided_cuda  # type: ignore[attr-defined, no-any-return]
    return lambda shape, strides, dtype: torch.empty_strided(shape, strides, dtype=dtype, device=device)


def made_current(device: torch.device) -> contextlib.AbstractContextManager[Any]:
    return torch.cuda._DeviceGuard(device.index) if device.type == "cuda" else contextlib.nullcontext()


def current_stream(device: torch.device) -> int:
    if device.type == "cpu":
        return 0
    if device.type == "cuda":
        return torch._C._cuda_getCurrentRawStream(device.index)
    stream: Any = torch.accelerator.current_stream(device.index)
    return int(stream.stream_id if device.type == TYPE else stream.native_handle)
