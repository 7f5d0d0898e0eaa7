"""Has tracing give a convolution's results the memory format that the device gives them."""

from typing import Any

import torch
from torch._prims_common import suggest_memory_format
from torch._subclasses.fake_impls import op_implementations_dict

from gemcut._device import TYPE

aten = torch.ops.aten


def register() -> None:
    original = op_implementations_dict[aten.convolution.default]

    # PyTorch takes an outside device's results to be row-major.
    def convolution(mode: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
        results, is_forward = original(mode, op, *args, **kwargs), op is aten.convolution.default
        factors = args[:2] if is_forward else args[1:3]
        formats = {suggest_memory_format(x) for x in factors if x.device.type == TYPE} - {torch.contiguous_format}
        if not formats:
            return results
        with mode:
            images = [
                x if x is None else torch.empty_like(x, memory_format=next(iter(formats)))
                for x in ([results] if is_forward else results[:2])
            ]
        return images[0] if is_forward else (*images, results[2])

    op_implementations_dict.update(
        dict.fromkeys((aten.convolution.default, aten.convolution_backward.default), convolution)
    )
