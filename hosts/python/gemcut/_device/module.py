"""`torch.gemcut`: what `torch.cuda` is to CUDA tensors. PyTorch itself calls much of it."""

import contextlib
import secrets
from collections.abc import Iterator
from typing import Any

import torch
from torch import Stream, accelerator

from gemcut._device import TYPE, names

Event = torch.Event
current_device, set_device = accelerator.current_device_index, accelerator.set_device_index
current_stream, set_stream, synchronize = accelerator.current_stream, accelerator.set_stream, accelerator.synchronize
empty_cache, mem_get_info, memory_stats = accelerator.empty_cache, accelerator.get_memory_info, accelerator.memory_stats
memory_allocated, max_memory_allocated = accelerator.memory_allocated, accelerator.max_memory_allocated
memory_reserved, max_memory_reserved = accelerator.memory_reserved, accelerator.max_memory_reserved
reset_peak_memory_stats = accelerator.reset_peak_memory_stats
reset_accumulated_memory_stats = accelerator.reset_accumulated_memory_stats

_Device = torch.device | str | int | None
# As in shim/device/api.h.
_MAX_DEVICES = 64
# Activation checkpointing saves the generator's state only if this is set.
_initialized = True


def _index(given: _Device) -> int:
    if isinstance(given, str | torch.device):
        given = torch.device(given)
        if given.type != TYPE:
            raise ValueError(f"expected a gemcut device, got {given}")
        given = given.index
    index = current_device() if given is None or given < 0 else given
    # It refuses an index that has no device.
    current_stream(index)
    return index


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def _lazy_init() -> None:
    """Until it has called this, PyTorch takes the device to be unused, and `synchronize` does nothing."""


def _is_in_bad_fork() -> bool:
    return False


def device_count() -> int:
    return len(names)


def get_device_name(device: _Device = None) -> str:
    """The name that `gemcut.device` takes, such as "nvidia:0"."""
    return names[_index(device)]


def device(device: _Device) -> contextlib.AbstractContextManager[None]:
    return accelerator.device_index(_index(device))


def default_stream(device: _Device = None) -> Stream:
    current = current_stream(_index(device))
    return Stream(stream_id=0, device_index=current.device_index, device_type=current.device_type)


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    with stream or contextlib.nullcontext():
        yield


def get_amp_supported_dtype() -> list[torch.dtype]:
    supported: Any = accelerator.get_device_capability()["supported_dtypes"]
    return [dtype for dtype in (torch.float16, torch.bfloat16) if dtype in supported]


def is_bf16_supported() -> bool:
    return torch.bfloat16 in get_amp_supported_dtype()


def _generator(index: int) -> torch.Generator:
    generator: torch.Generator = torch.ops._gemcut_device.default_generator(index)
    return generator


def manual_seed(seed: int) -> None:
    _generator(current_device()).manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    for index in range(_MAX_DEVICES):
        _generator(index).manual_seed(int(seed))


def seed() -> None:
    manual_seed(secrets.randbits(64))


def seed_all() -> None:
    manual_seed_all(secrets.randbits(64))


def initial_seed() -> int:
    return _generator(current_device()).initial_seed()


def get_rng_state(device: _Device = None) -> torch.Tensor:
    return _generator(_index(device)).get_state()


def set_rng_state(new_state: torch.Tensor, device: _Device = None) -> None:
    _generator(_index(device)).set_state(new_state)


def get_rng_state_all() -> list[torch.Tensor]:
    return [_generator(index).get_state() for index in range(device_count())]


def set_rng_state_all(new_states: list[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
